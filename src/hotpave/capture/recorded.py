"""A link as the stand-in recorded it: its line, its output, and every file that it read."""

import json
import os
import tarfile
from functools import cached_property
from pathlib import Path

from hotpave.capture import archives, elf
from hotpave.capture.workspace import Workspace


class RecordedLink:
    def __init__(self, record: Path) -> None:
        line = json.loads((record / "line.json").read_bytes())
        self.record = record
        self.folder = Path(line["folder"])
        self.arguments: list[str] = line["arguments"]
        self.output = self.absolute(line["output"])
        self.linked = elf.inspect(record / "output") if (record / "output").exists() else None
        self.is_shared = any(word in ("-shared", "--shared", "-Bshareable") for word in self.arguments)

    def absolute(self, path: Path | str) -> Path:
        return Path(os.path.normpath(self.folder / path))

    def saved(self, path: Path | str) -> Path:
        """Where the copy of one of `inputs` is."""
        return self.record / "inputs" / str(self.absolute(path)).lstrip("/")

    @cached_property
    def inputs(self) -> dict[Path, None]:
        """The files that the link read, in order. The first use unpacks them."""
        paths: dict[Path, None] = {}
        self.saved(".").mkdir(parents=True)
        with tarfile.open(self.record / "inputs.tar") as tar:
            for member in tar:
                path = Path("/", member.name.partition("/")[2])
                if content := tar.extractfile(member):
                    self.saved(path).parent.mkdir(parents=True, exist_ok=True)
                    self.saved(path).write_bytes(content.read())
                    paths[path] = None
        return paths

    def read_from(self, folder: Path) -> bool:
        return any(path.parent == folder for path in self.inputs)

    def set_search_path(self, search_path: str | None) -> None:
        """For a file whose search path was edited after the link, as `cmake --install` does."""
        words, kept = iter(self.arguments), []
        for word in words:
            if word in ("-rpath", "--rpath", "-R"):
                next(words)
            elif not word.startswith(("-rpath=", "--rpath=")):
                kept.append(word)
        self.arguments = kept + [f"-rpath={search_path}"] * bool(search_path)

    def compiled_elsewhere(self, workspace: Workspace) -> list[str]:
        """The project's objects and archives that hold a compiler's machine code, rather than bitcode."""
        names = []
        for path in self.inputs:
            known_as, saved = workspace.users_path(path), self.saved(path)
            is_code = path.suffix == ".o" or archives.is_archive(saved)
            # Compilers sign their objects in this section; assemblers do not.
            if workspace.is_private(known_as) and is_code and b".comment\0" in saved.read_bytes():
                names.append(os.path.relpath(known_as, workspace.root))
        return names
