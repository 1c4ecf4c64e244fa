"""Runs compilers side by side. They are other processes, so threads are enough."""

import os
from collections.abc import Callable, Iterable
from multiprocessing.pool import ThreadPool
from typing import TypeVar

from hotpave.toolchain.turns import taking_turns, waiting

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def cores() -> int:
    return len(os.sched_getaffinity(0))


def in_parallel(work: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:

    def job(item: Item) -> Answer:
        with taking_turns():
            return work(item)

    # Unlike an executor's threads, these do not hold up Ctrl-C until their work is done.
    with waiting(), ThreadPool(cores()) as pool:
        return pool.map(job, items, chunksize=1)


def together(*jobs: Callable[[], Answer]) -> list[Answer]:
    return in_parallel(lambda job: job(), jobs)
