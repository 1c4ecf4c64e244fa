"""Where results go. Problems with that are found before the work starts, not after it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hotpave.capture.bundle import Bundle, bundle
from hotpave.capture.install import install, targets
from hotpave.model.errors import HotpaveError
from hotpave.model.files import write_together
from hotpave.model.program import Binaries, Source
from hotpave.pipeline.session import Session


@dataclass(frozen=True)
class Outputs:
    source: Source
    root: Path
    output: Path | None
    install: bool

    def __post_init__(self) -> None:
        if not self.output and not self.install:
            raise HotpaveError("say where the result goes, with -o or --install")
        if not self.output:
            return
        if self.output.exists() and not (self.output.is_dir() if self._is_folder else self.output.is_file()):
            kind = "a folder, for several binaries" if self._is_folder else "a file"
            raise HotpaveError(f"-o has to name {kind}, and {self.output} is not one")
        if any((self.root / file).resolve() == self.output.resolve() for file in self.source.files):
            raise HotpaveError(f"-o would overwrite the source file {self.output}")
        folder = next(parent for parent in self.output.absolute().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise HotpaveError(f"cannot write {self.output}: {folder} is not a writable folder")

    @property
    def _is_folder(self) -> bool:
        return len(self.source.binaries) > 1

    def beside(self, suffix: str) -> Path:
        """The recipe's or the report's path."""
        stem = self.output or self.root / Path(self.source.binaries[0]).name
        return stem.parent / f"{stem.absolute().name}{suffix}"

    def check_tree(self, session: Session) -> None:
        if self.install:
            targets(session.capture, self.root)

    def places(self, session: Session, binaries: Binaries) -> list[Path]:
        """The binaries that `write` makes or replaces."""
        installed = targets(session.capture, self.root).values() if self.install else ()
        own = self._paths(self.output, binaries).values() if self.output else ()
        return [*own, *(path for paths in installed for path in paths)]

    def write(
        self, session: Session, binaries: Binaries, beside: Mapping[Path, str] | None = None
    ) -> list[Path]:
        """What -o names and the files `beside` it are written all or none."""
        results = Bundle({}, {})
        if self.output:
            results = bundle(binaries, self._paths(self.output, binaries), session.scratch)
        write_together({**results.files, **(beside or {})}, executable=results.files)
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
