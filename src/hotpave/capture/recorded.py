"""The compilations and links of a build, as the stand-ins recorded them."""

import json
import os
import zlib
from functools import cached_property
from pathlib import Path

from hotpave.capture import elf
from hotpave.toolchain import flags, standin
from hotpave.toolchain.standins import StandIns


class RecordedCompilation:
    def __init__(self, record: Path) -> None:
        facts: standin.Compilation = json.loads((record / "compilation.json").read_bytes())
        self._record = record
        self.folder = Path(facts["folder"])
        self.source = facts["source"]
        self.path = Path(os.path.normpath(self.folder / self.source))
        self.output = Path(os.path.normpath(self.folder / facts["output"])) if facts["output"] else None
        self.language = facts["language"]
        self.given, self.flags = facts["given"], facts["flags"]
        self.complaints = facts["complaints"]

    @property
    def size(self) -> int:
        return sum(path.stat().st_size for path in self._record.glob("ours"))

    def ours(self) -> bytes:
        """The source as clang preprocessed it."""
        return zlib.decompress((self._record / "ours").read_bytes())

    def theirs(self) -> bytes | None:
        """The source as the build's compiler preprocessed it, if that is another compiler."""
        path = self._record / "theirs"
        return zlib.decompress(path.read_bytes()) if path.exists() else None


class RecordedLink:
    def __init__(self, record: Path) -> None:
        line: standin.LinkLine = json.loads((record / "line.json").read_bytes())
        self.record = record
        self.folder = Path(line["folder"])
        self.linker = line["linker"]
        self.given = line["arguments"]
        self.arguments, output = flags.for_lld(self.given)
        self.output = self.absolute(output)
        self.made = Path(line["output"])
        """The output as the linker left it."""
        self.inputs = {self.absolute(path): Path(kept) for path, kept in line["inputs"].items()}
        """Where the content of each file that it read is kept."""
        self.is_shared = any(word in ("-shared", "--shared", "-Bshareable") for word in self.arguments)
        self.is_partial = any(word in ("-r", "-i", "--relocatable") for word in self.arguments)

    @cached_property
    def linked(self) -> elf.Linked | None:
        return elf.inspect(self.made)

    def absolute(self, path: Path | str) -> Path:
        return Path(os.path.normpath(self.folder / path))

    def is_builds_own(self, path: Path) -> bool:
        """Whether an input belongs to the project, and not to the system."""
        return path in self.inputs and self.inputs[path].is_relative_to(self.record.parent.parent)

    def read_from(self, folder: Path) -> bool:
        return any(path.parent == folder for path in self.inputs)


class Recording:
    """Objects are known by their content, wherever the build has moved or archived them."""

    def __init__(self, tools: StandIns) -> None:
        self.compilations = {
            (record / "object").read_text(): RecordedCompilation(record)
            for record in tools.compilations()
            if (record / "object").exists()
        }
        links = [RecordedLink(record) for record in tools.links()]
        self.links = [link for link in links if not link.is_partial]
        self._partial = {standin.digest_of(link.made.read_bytes()): link for link in links if link.is_partial}

    def compilation_of(self, content: bytes) -> RecordedCompilation | None:
        return self.compilations.get(standin.digest_of(content))

    def partial_link_of(self, content: bytes) -> RecordedLink | None:
        return self._partial.get(standin.digest_of(content))
