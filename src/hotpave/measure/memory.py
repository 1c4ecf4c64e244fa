"""Finds how much memory a workload uses, and what fresh huge pages cost."""

import contextlib
import mmap
import re
import statistics
import threading
import time
from itertools import islice
from pathlib import Path

from hotpave.capture.warden import descendants
from hotpave.measure.runner import Runner, Workload
from hotpave.model.program import Binaries

INTERVAL_SECONDS = 0.002
_REPORTING = Path("/sys/module/page_reporting/parameters/page_reporting_order")
_LARGEST_ORDER, _REPORTED_AFTER_SECONDS = 10, 3
_HUGE_PAGE, _MOST_PAGES, _SAMPLES = 2 << 20, 128, 12
_COLD_SECONDS = 5e-4
"""Several times what it takes to clear a huge page."""


def peak_memory(runner: Runner, workload: Workload, binaries: Binaries) -> tuple[int, str | None]:
    """The most bytes that any one of its processes had resident, without mapped files, and the run's problem.

    The kernel's own figure for a finished child would include the process that started it.
    """
    peaks, done = [0], threading.Event()

    def watch() -> None:
        while not done.wait(INTERVAL_SECONDS):
            warden = runner.workspace.warden
            for process in descendants(warden) if warden else ():
                with contextlib.suppress(OSError):
                    # Until a child has called exec, its memory is its parent's.
                    if _read(process, "cmdline") != _read(warden, "cmdline"):
                        sizes = dict(re.findall(rb"(\w+):\s+(\d+) kB", _read(process, "status")))
                        peaks.append(int(sizes.get(b"VmHWM", 0)) - int(sizes.get(b"RssFile", 0)) << 10)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        problem = runner.run(workload, binaries).problem
    finally:
        done.set()
        watcher.join()
    return max(peaks), problem


def _read(process: int | None, name: str) -> bytes:
    return Path(f"/proc/{process}/{name}").read_bytes()


def cold_seconds_per_byte() -> float:
    """What huge pages cost a run that follows a pause, which runs in quick succession do not show.

    Some virtual machines hand free huge pages to their host after a moment, and get them back in small pieces.
    Small pages mostly come from fragments that stay.
    """
    with contextlib.suppress(OSError):
        if 0 <= int(_REPORTING.read_text()) <= _LARGEST_ORDER:
            for pause in (0, _REPORTED_AFTER_SECONDS):
                time.sleep(pause)
                if len(cold := _cold_pages()) == _SAMPLES:
                    return statistics.median(cold) / _HUGE_PAGE
    return 0


def _cold_pages() -> list[float]:
    """The times of the first few that are slow to get. Those that were freed last come first, and are quick."""
    with mmap.mmap(-1, _MOST_PAGES * _HUGE_PAGE, mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_HUGEPAGE)

        def touch(page: int) -> float:
            began = time.thread_time()
            memory[page * _HUGE_PAGE] = 1
            return time.thread_time() - began

        return list(
            islice((each for each in map(touch, range(_MOST_PAGES)) if each > _COLD_SECONDS), _SAMPLES)
        )
