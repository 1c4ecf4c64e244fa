"""Lets parallel jobs run Python one at a time, and overlap only while they wait for a compiler.

Every call into LLVM gives up the interpreter's lock. Two threads that both make millions of such calls spend
most of their time handing it back and forth.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

Answer = TypeVar("Answer")

_turn = threading.Lock()
_thread = threading.local()


@contextmanager
def taking_turns() -> Iterator[None]:
    with _turn:
        _thread.has_turn = True
        try:
            yield
        finally:
            _thread.has_turn = False


@contextmanager
def waiting() -> Iterator[None]:
    """Lets another job run meanwhile."""
    if not getattr(_thread, "has_turn", False):
        yield
        return
    _turn.release()
    try:
        yield
    finally:
        _turn.acquire()


class CachedWithoutLock(Generic[Answer]):
    """`cached_property` for what runs a compiler.

    Python 3.11's holds one lock for all instances. A job that waited for its turn with that lock would deadlock
    with the job that has the turn and wants the lock.
    """

    def __init__(self, compute: Callable[[Any], Answer]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type | None = None) -> Answer:
        answer = vars(instance)[self._compute.__name__] = self._compute(instance)
        return answer
