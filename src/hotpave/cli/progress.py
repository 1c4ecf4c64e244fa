"""Progress on stderr: a live line with the time left at a terminal, and plain lines in a log."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from hotpave.model.progress import Progress

_LONGEST_SILENCE = 20


class Reporter(Progress):
    def __init__(self, console: Console) -> None:
        self._console = console
        self._spinner = Spinner("dots")
        self._step = self._detail = ""
        self._end: float | None = None
        self._watched: Callable[[], str] | None = None
        self._began = self._shown = time.monotonic()

    def step(self, text: str, seconds: float | None = None) -> None:
        self._step, self._detail, self._watched, self._began = text, "", None, time.monotonic()
        self._end = time.monotonic() + seconds if seconds else None
        self._log()

    def detail(self, text: str) -> None:
        self._detail = text
        self._log()

    def watch(self, detail: Callable[[], str]) -> None:
        self._watched = detail

    def keep_alive(self, ended: threading.Event) -> None:
        """Shows that a long step is still going on."""
        while not ended.wait(_LONGEST_SILENCE / 4):
            if watched := self._watched:
                self._detail = watched()
            if time.monotonic() - self._shown > _LONGEST_SILENCE:
                self._log(f" ({time.monotonic() - self._began:.0f} s so far)")

    def note(self, text: str) -> None:
        self._console.print(Text(text), soft_wrap=True)

    def _log(self, ending: str = "") -> None:
        self._shown = time.monotonic()
        if not self._console.is_terminal:
            self.note(self._line() + ending)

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
    ended = threading.Event()
    threading.Thread(target=reporter.keep_alive, args=(ended,), daemon=True).start()
    # Drawing seldom keeps this process off the core that is being timed.
    live = Live(reporter, console=console, transient=True, refresh_per_second=2)
    with live if console.is_terminal else nullcontext():
        try:
            yield reporter
        finally:
            ended.set()
