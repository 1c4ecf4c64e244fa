"""Watches through /proc which threads of a running workload are at work."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from hotpave.capture.warden import descendants, is_running, status_of
from hotpave.capture.workspace import Workspace

INTERVAL_SECONDS = 0.1
FEWEST_TICKS = 8

Working = dict[int, dict[Path, int]]
"""For each process, the threads that want a core now, with the clock ticks they have had since the last look."""


@contextlib.contextmanager
def watching(workspace: Workspace, interval: float, look: Callable[[Working], object]) -> Iterator[None]:
    done = threading.Event()

    def watch() -> None:
        ticks: dict[Path, int] = {}
        while not done.wait(interval):
            processes = descendants(warden) if (warden := workspace.warden) else {}
            look({process: threads for process in processes if (threads := _working(process, ticks))})

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def _working(process: int, ticks: dict[Path, int]) -> dict[Path, int]:
    threads = {}
    with contextlib.suppress(OSError, IndexError):
        for thread in Path(f"/proc/{process}/task").iterdir():
            before, ticks[thread] = ticks.get(thread, 0), sum(map(int, status_of(thread)[11:13]))
            if is_running(thread):
                threads[thread] = ticks[thread] - before
    return threads


@dataclass
class Concurrency:
    """The work of all threads against that of the busiest, which other load on the machine slows alike.

    Threads that only take turns do not add up, since just one of them wants a core at any moment.
    """

    all_ticks: int = 0
    busiest_ticks: int = 0
    looks: int = 0
    looks_at_work: int = 0

    def add(self, working: Working) -> None:
        ticks = [each for threads in working.values() for each in threads.values()]
        self.all_ticks += sum(ticks)
        self.busiest_ticks += max(ticks, default=0)
        self.looks += 1
        self.looks_at_work += bool(ticks)

    @property
    def cores_wanted(self) -> float:
        """How many of this machine's cores the workload would keep busy on average, if it had them to itself."""
        at_work = min(self.all_ticks / max(self.busiest_ticks, FEWEST_TICKS), len(os.sched_getaffinity(0)))
        return at_work * self.looks_at_work / max(self.looks, 1)


@contextlib.contextmanager
def watching_threads(workspace: Workspace) -> Iterator[Concurrency]:
    concurrency = Concurrency()
    with watching(workspace, INTERVAL_SECONDS, concurrency.add):
        yield concurrency
