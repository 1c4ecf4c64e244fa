"""What every command that builds a user's program starts with: a scratch folder and the captured build."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from hotpave.build.base import spelled
from hotpave.build.cold_files import without_cold_files
from hotpave.capture.capture import Capture, capture
from hotpave.capture.scratch import scratch_folder
from hotpave.measure.runner import Runner
from hotpave.model.program import Binaries, Program, Source
from hotpave.model.progress import Progress
from hotpave.model.recipe import Road
from hotpave.passes.driver import unknown
from hotpave.pipeline.steps.stopwatch import Stopwatch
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
    keep: Sequence[str] = ()
    """The functions and files that the user wants left alone."""
    as_built: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each program, the files that had to stay as built for what happened when they were compiled or run."""

    @cached_property
    def programs(self) -> dict[str, Program]:
        """More and more of their files come to stay as built."""
        return {program.name: program for program in self.capture.programs}

    @property
    def originals(self) -> Binaries:
        return {name: program.original for name, program in self.programs.items()}

    @property
    def original_road(self) -> Road:
        return "O3" if self.source.files else "original"

    @property
    def has_files(self) -> bool:
        """Whether anything is left for hotpave to compile."""
        return any(program.taken for program in self.programs.values())

    @cached_property
    def runner(self) -> Runner:
        return Runner(self.capture.workspace, self.scratch)

    def path(self, program: str, purpose: str) -> Path:
        """Where one of the binaries of a program is built."""
        return self.scratch / f"{purpose}-{list(self.programs).index(program)}.bin"

    def keep_files(self, program: str, reasons: Mapping[str, str]) -> None:
        self.as_built.setdefault(program, {}).update(reasons)
        self.programs[program] = self.programs[program].keeping(reasons)

    def leave_cold_files(self, counts: Mapping[str, str]) -> None:
        self.programs.update({name: without_cold_files(p, counts[name]) for name, p in self.programs.items()})


def _keep_named_files(session: Session) -> None:
    """`--keep` takes a function, or a file by the end of its path."""
    programs, names = session.programs, set(session.keep)
    for name, program in programs.items():
        for wanted in session.keep:
            parts = Path(
                os.path.relpath(wanted, session.root) if Path(wanted).is_absolute() else wanted
            ).parts
            if files := [
                f.name for f in program.files if Path(f.name.partition("#")[0]).parts[-len(parts) :] == parts
            ]:
                programs[name] = programs[name].keeping(dict.fromkeys(files, "--keep names it"))
                names.discard(wanted)
    if names:
        functions = {
            function for p in programs.values() for survey in p.surveys for function in survey.functions
        }
        known = set[str]().union(
            *spelled(functions).values(), (f.name for p in programs.values() for f in p.files)
        )
        if missing := sorted(names - known):
            raise unknown("function or file", missing[0], sorted(known))


class _Noting(Progress):
    """What capturing has to say belongs in the report too."""

    def __init__(self, shown: Progress) -> None:
        self._shown = shown
        self.notes: list[str] = []

    def step(self, text: str, seconds: float | None = None) -> None:
        self._shown.step(text, seconds)

    def detail(self, text: str) -> None:
        self._shown.detail(text)

    def watch(self, detail: Callable[[], str]) -> None:
        self._shown.watch(detail)

    def note(self, text: str) -> None:
        self._shown.note(text)
        self.notes.append(text)


@contextmanager
def open_session(
    source: Source,
    root: Path,
    progress: Progress,
    keep: Sequence[str] = (),
    extra_flags: tuple[str, ...] = (),
) -> Iterator[Session]:
    find()
    stopwatch = Stopwatch()
    with scratch_folder(source, root) as scratch:
        noting = _Noting(progress)
        captured = capture(source, root, scratch, noting, extra_flags=extra_flags)
        try:
            session = Session(source, root, scratch, captured, progress, stopwatch, noting.notes, keep=keep)
            _keep_named_files(session)
            yield session
        finally:
            captured.workspace.close()
            cache.trim()
