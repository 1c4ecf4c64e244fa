"""Runs compilers side by side. They are other processes, so threads are enough."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, nullcontext
from multiprocessing.pool import ThreadPool
from typing import TypeVar

from hotpave.model.progress import Progress
from hotpave.toolchain.turns import taking_turns, waiting
from hotpave.toolchain.workers import Workers, cores

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_SECONDS_BETWEEN_COUNTS = 5
_WORTH_PROCESSES = 4 << 20
"""In bytes of input. That is a few seconds of Python, and starting the processes takes one."""

_thread = threading.local()


def in_parallel(work: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:

    def job(item: Item) -> Answer:
        with taking_turns():
            return work(item)

    # Unlike an executor's threads, these do not hold up Ctrl-C until their work is done.
    # One of them is usually waiting for its turn.
    with waiting(), ThreadPool(cores() + 1) as pool:
        return pool.map(job, items, chunksize=1)


def together(*jobs: Callable[[], Answer]) -> list[Answer]:
    return in_parallel(lambda job: job(), jobs)


def for_each_file(
    work: Callable[[Item], Answer], files: Sequence[Item], size: Callable[[Item], int], progress: Progress
) -> list[Answer]:
    """Counts the files as they are done. The largest start first, so that no core is left alone with one."""
    answers: dict[int, Answer] = {}
    shown = time.monotonic()

    def job(index: int) -> None:
        nonlocal shown
        _thread.workers = workers
        answers[index] = work(files[index])
        if time.monotonic() - shown > _SECONDS_BETWEEN_COUNTS:
            shown = time.monotonic()
            progress.detail(f"{len(answers)} of {len(files)} files")

    sizes = list(map(size, files))
    is_large = cores() > 1 and sum(sizes) - max(sizes, default=0) > _WORTH_PROCESSES
    with closing(Workers()) if is_large else nullcontext() as workers:
        in_parallel(job, sorted(range(len(files)), key=lambda index: -sizes[index]))
    return [answers[index] for index in range(len(files))]


def elsewhere(job: Callable[[], Answer]) -> Answer:
    """Runs a part of a file's work that is Python's. In a large program it gets a process of its own."""
    workers: Workers | None = getattr(_thread, "workers", None)
    if not workers:
        return job()
    with waiting():
        return workers.call(job)
