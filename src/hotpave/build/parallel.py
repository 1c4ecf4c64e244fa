"""Runs compilers side by side. They are other processes, so threads are enough."""

import os
from collections.abc import Callable, Iterable
from multiprocessing.pool import ThreadPool
from typing import TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def cores() -> int:
    return len(os.sched_getaffinity(0))


def in_parallel(work: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    # Unlike an executor's threads, these do not hold up Ctrl-C until their work is done.
    with ThreadPool(cores()) as pool:
        return pool.map(work, items, chunksize=1)


def together(*jobs: Callable[[], Answer]) -> list[Answer]:
    return in_parallel(lambda job: job(), jobs)
