"""Finds how much memory a workload uses."""

import contextlib
import re
import threading
from pathlib import Path

from hotpave.capture.warden import descendants
from hotpave.measure.runner import Runner, Workload
from hotpave.model.program import Binaries

INTERVAL_SECONDS = 0.002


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
