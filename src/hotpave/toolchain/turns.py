"""Lets parallel jobs run Python one at a time, and overlap only while they wait for a compiler.

Every call into LLVM gives up the interpreter's lock. Two threads that both make millions of such calls spend
most of their time handing it back and forth.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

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
