"""Where results go. Problems with that are found before the work starts, not after it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hotpave.build.finishing import deliverable
from hotpave.capture import elf
from hotpave.capture.bundle import Bundle, bundle
from hotpave.capture.install import install, targets
from hotpave.model.errors import HotpaveError
from hotpave.model.files import write_together
from hotpave.model.program import Binaries, Source
from hotpave.pipeline.steps.overwriting import (
    BESIDE,
    LIBRARY_MARK,
    PROGRAM,
    Tripwire,
    check_output,
    is_among,
    is_named,
    is_occupied,
    is_written_library,
    refusal,
)
from hotpave.pipeline.steps.session import Session


@dataclass(frozen=True)
class Outputs:
    source: Source
    root: Path
    output: Path | None
    install: bool
    inputs: Sequence[Path | None] = ()
    """What the command reads besides the sources."""
    workloads: Sequence[str] = ()
    _tripwires: dict[Path, Tripwire] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if not self.output and not self.install:
            raise HotpaveError("say where the result goes, with -o or --install")
        if not self.output:
            return
        check_writable(self.output, is_folder=self._is_folder)
        for path in filter(Path.is_file, self._named):
            if is_among(
                path, filter(None, [*self.inputs, *(self.root / file for file in self.source.files)])
            ):
                raise refusal(path, "the source or input")
            if path.suffix and is_occupied(path) and not PROGRAM.has(path) and not self._is_built(path):
                raise refusal(path, "something that is not a program,")

    @property
    def _named(self) -> list[Path]:
        """The files that the user has named as outputs."""
        if self.output and self._is_folder:
            return [self.output / Path(name).name for name in self.source.binaries]
        return [self.output] if self.output else []

    def _is_built(self, path: Path) -> bool:
        return is_among(path, (self.root / name for name in self.source.binaries))

    @property
    def _is_folder(self) -> bool:
        return len(self.source.binaries) > 1

    def beside(self, suffix: str) -> Path:
        """The recipe's or the report's path."""
        stem = self.output or self.root / Path(self.source.binaries[0]).name
        return stem.parent / f"{stem.absolute().name}{suffix}"

    def check_beside(self) -> None:
        for suffix, kind in BESIDE.items():
            check_output(self.beside(suffix), kind, self.inputs)

    def check_tree(self, session: Session) -> None:
        """Once the build has run, it is known what it reads and which libraries come along."""
        workspace = session.capture.workspace
        installed = targets(session.capture, self.root) if self.install else {}
        for path in (path for path in self._named if is_occupied(path) and not self._is_built(path)):
            self._watch(session, path)
        built = {name: workspace.places[name][0] for name in session.programs}
        for name, path in self._paths(self.output, built).items() if self.output else ():
            linked = elf.inspect(built[name]) if path not in self._named else None
            for each in (path, path.with_name(Path(linked.soname or path).name)) if linked else ():
                if (
                    is_occupied(each)
                    and not is_written_library(each)
                    and not is_among(each, installed.get(name, ()))
                ):
                    raise HotpaveError(
                        f"the libraries that the result loads are written beside it, and would overwrite {each}; "
                        "give -o a place in another folder, or use --install"
                    )

    def _watch(self, session: Session, path: Path) -> None:
        workspace = session.capture.workspace
        is_copied = workspace.is_private(path.resolve()) and workspace.file(path.resolve()).is_file()
        tripwire = Tripwire(workspace.file(path.resolve())) if is_copied else None
        if tripwire and tripwire.works:
            self._tripwires[path] = tripwire
            # Builds look at programs that they do not use, as when they copy a folder.
            if tripwire.was_read_before and not PROGRAM.has(path):
                raise refusal(path, "the build's input")
        elif not PROGRAM.has(path):
            raise refusal(path, "something that is not a program,")
        elif is_named(path, [*self.workloads, self.source.cflags], self.root):
            raise refusal(path, "a command's input,")

    def check_unread(self) -> None:
        """Once the workloads have run, it is known what they read."""
        while self._tripwires:
            path, tripwire = self._tripwires.popitem()
            if tripwire.was_read:
                raise refusal(path, "a workload's input,")

    def places(self, session: Session, binaries: Binaries) -> list[Path]:
        """The binaries that `write` makes or replaces."""
        installed = targets(session.capture, self.root).values() if self.install else ()
        own = self._paths(self.output, binaries).values() if self.output else ()
        return [*own, *(path for paths in installed for path in paths)]

    def write(
        self, session: Session, binaries: Binaries, beside: Mapping[Path, str] | None = None
    ) -> list[Path]:
        """What -o names and the files `beside` it are written all or none."""
        self.check_unread()
        binaries = {name: deliverable(session.programs[name], binary) for name, binary in binaries.items()}
        results = Bundle({}, {})
        if self.output:
            results = bundle(binaries, self._paths(self.output, binaries), session.scratch)
        files = {
            path: content + LIBRARY_MARK * (path not in self._named)
            for path, content in results.files.items()
        }
        write_together(
            {**files, **(beside or {})},
            executable=[path for path in files if files[path].startswith(elf.MAGIC)],
        )
        results.make_links()
        return [*results.files, *(install(session.capture, self.root, binaries) if self.install else ())]

    def _paths(self, output: Path, binaries: Binaries) -> Mapping[str, Path]:
        """The libraries that came along go next to the program."""
        folder = output if self._is_folder else output.parent
        paths = {name: folder / Path(name).name for name in binaries}
        if not self._is_folder:
            paths[next(iter(binaries))] = output
        if len(set(paths.values())) < len(paths):
            return {name: folder / name.replace("/", "_") for name in binaries}
        return paths


def check_writable(output: Path, *, is_folder: bool = False) -> None:
    if output.exists() and not (output.is_dir() if is_folder else output.is_file()):
        kind = "a folder, for several binaries" if is_folder else "a file"
        raise HotpaveError(f"-o has to name {kind}, and {output} is not one")
    folder = next(parent for parent in output.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise HotpaveError(f"cannot write {output}: {folder} is not a writable folder")
