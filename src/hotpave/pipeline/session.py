"""What every command that builds a user's program starts with: a scratch folder and the captured build."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from hotpave.build.base import prepare, spellings
from hotpave.capture.capture import Capture, capture
from hotpave.capture.scratch import scratch_folder
from hotpave.ir import Module
from hotpave.measure.runner import Runner
from hotpave.model.program import Program, Source
from hotpave.model.progress import Progress
from hotpave.passes.driver import unknown
from hotpave.pipeline.stopwatch import Stopwatch
from hotpave.toolchain import cache, find


@dataclass
class Session:
    source: Source
    root: Path
    scratch: Path
    capture: Capture
    progress: Progress
    stopwatch: Stopwatch
    notes: list[str] = field(default_factory=list)
    bugs: list[str] = field(default_factory=list)

    @property
    def programs(self) -> dict[str, Program]:
        return {program.name: program for program in self.capture.programs}

    @cached_property
    def runner(self) -> Runner:
        return Runner(self.capture.workspace, self.scratch)

    def path(self, program: str, purpose: str) -> Path:
        """Where one of the binaries of a program is built."""
        return self.scratch / f"{purpose}-{list(self.programs).index(program)}.bin"

    def prepared(self, keep: Sequence[str] = ()) -> dict[str, bytes]:
        if keep:
            functions = [f for each in self.capture.programs for f in Module.parse(each.bitcode).definitions]
            known = sorted(set().union(*spellings(functions).values()))
            if missing := [name for name in keep if name not in known]:
                raise unknown("function", missing[0], known)
        return {name: prepare(program.bitcode, keep) for name, program in self.programs.items()}


class _Noting(Progress):
    """What capturing has to say belongs in the report too."""

    def __init__(self, shown: Progress) -> None:
        self._shown = shown
        self.notes: list[str] = []

    def step(self, text: str, seconds: float | None = None) -> None:
        self._shown.step(text, seconds)

    def note(self, text: str) -> None:
        self._shown.note(text)
        self.notes.append(text)


@contextmanager
def open_session(source: Source, root: Path, progress: Progress) -> Iterator[Session]:
    find()
    stopwatch = Stopwatch()
    with scratch_folder(source, root) as scratch:
        noting = _Noting(progress)
        captured = capture(source, root, scratch, noting)
        try:
            yield Session(source, root, scratch, captured, progress, stopwatch, noting.notes)
        finally:
            captured.workspace.close()
            cache.trim()
