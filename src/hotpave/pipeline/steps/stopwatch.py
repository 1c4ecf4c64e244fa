"""Where hotpave's own time goes. Whatever is not running workloads or tuning is compiling."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from hotpave.model.result import Seconds


class Stopwatch:
    def __init__(self) -> None:
        self._began = time.monotonic()
        self._depth = 0
        self._spent: dict[str, float] = defaultdict(float)

    @contextmanager
    def during(self, activity: Literal["running", "tuning"]) -> Iterator[None]:
        """Of nested activities, the outermost gets the time."""
        began = time.monotonic()
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
            self._spent[activity] += 0 if self._depth else time.monotonic() - began

    def read(self) -> Seconds:
        total, running, tuning = time.monotonic() - self._began, self._spent["running"], self._spent["tuning"]
        return Seconds(compiling=total - running - tuning, running=running, tuning=tuning, total=total)
