"""Runs compilers side by side. They are other processes, so threads are enough."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from multiprocessing.pool import ThreadPool
from typing import TypeVar

from hotpave.model.progress import Progress
from hotpave.toolchain.turns import taking_turns, waiting

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_SECONDS_BETWEEN_COUNTS = 5


def cores() -> int:
    return len(os.sched_getaffinity(0))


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
        answers[index] = work(files[index])
        if time.monotonic() - shown > _SECONDS_BETWEEN_COUNTS:
            shown = time.monotonic()
            progress.detail(f"{len(answers)} of {len(files)} files")

    in_parallel(job, sorted(range(len(files)), key=lambda index: -size(files[index])))
    return [answers[index] for index in range(len(files))]
