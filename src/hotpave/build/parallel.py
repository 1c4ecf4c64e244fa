"""Runs compilers side by side. They are other processes, so threads are enough."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def cores() -> int:
    return len(os.sched_getaffinity(0))


def in_parallel(work: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    pool = ThreadPoolExecutor(cores())
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


def together(*jobs: Callable[[], Answer]) -> list[Answer]:
    return in_parallel(lambda job: job(), jobs)
