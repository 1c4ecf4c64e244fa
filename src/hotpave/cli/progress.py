"""Progress on stderr: a live line with the time left at a terminal, and plain lines in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from hotpave.model.progress import Progress


class Reporter(Progress):
    def __init__(self, console: Console) -> None:
        self._console = console
        self._spinner = Spinner("dots")
        self._step = self._detail = ""
        self._end: float | None = None

    def step(self, text: str, seconds: float | None = None) -> None:
        self._step, self._detail = text, ""
        self._end = time.monotonic() + seconds if seconds else None
        self._log()

    def detail(self, text: str) -> None:
        self._detail = text
        self._log()

    def note(self, text: str) -> None:
        self._console.print(Text(text), soft_wrap=True)

    def _log(self) -> None:
        if not self._console.is_terminal:
            self.note(self._line())

    def _line(self) -> str:
        left = round(self._end - time.monotonic()) if self._end else 0
        remaining = f" (about {left // 60}:{left % 60:02} left)" if left > 0 else ""
        return self._step + (f": {self._detail}" if self._detail else "") + remaining

    def __rich__(self) -> Spinner:
        self._spinner.update(text=Text(self._line()))
        return self._spinner


@contextmanager
def reporting() -> Iterator[Progress]:
    console = Console(stderr=True)
    reporter = Reporter(console)
    if console.is_terminal:
        # Drawing seldom keeps this process off the core that is being timed.
        with Live(reporter, console=console, transient=True, refresh_per_second=2):
            yield reporter
    else:
        yield reporter
