"""Turns a recorded link into a line for lld on which each object of the project stands by itself.

The files that the link read are laid out again under their absolute paths, and the line is replayed from the twin
of its own folder, so relative paths stay as they were. The system's libraries are taken from the system.
"""

import os
import re
import subprocess
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from hotpave import toolchain
from hotpave.capture import archives, elf
from hotpave.capture.recorded import RecordedCompilation, RecordedLink, Recording
from hotpave.capture.workspace import Workspace
from hotpave.toolchain.cache import filter_through
from hotpave.toolchain.link import response_file

# Options whose value is a name, even if a file has it too.
_NAMES = re.compile(r"--?(soname|h|dynamic-linker|I|m|z|e|entry|u|undefined|wrap|sysroot|exclude-libs)")
_SEARCH_PATH = re.compile(r"--?(rpath|R)")
_JOINED = re.compile(r"(--?[\w-]+=|-T|)(.*)", re.DOTALL)
# As GNU ld: a version script may name missing symbols, __start_NAME keeps its section, and what a library
# lacks was for the original link to refuse.
_LIKE_GNU = ("--undefined-version", "-z", "nostart-stop-gc", "--allow-shlib-undefined")
# lld needs no groups.
_GROUPING = ("--start-group", "--end-group", "-(", "-)")
_PLAIN_PARTIAL_OPTION = re.compile(
    r"-(r|i|-relocatable|m|L.*|-eh-frame-hdr|-hash-style=.*|-(no-)?as-needed|X|EL|dynamic-linker|-build-id.*)"
)


@dataclass(frozen=True, eq=False)
class Member:
    """One object of the project in a link."""

    label: str
    """The name that the user knows the object by."""
    path: Path
    compilation: RecordedCompilation | None


@dataclass(eq=False)
class _Library:
    """A static library of the project, whose members the link takes as it needs them."""

    name: str
    members: list[tuple[bytes, Member]] = field(default_factory=list)


class Replay:
    """`words` is the line. With `only`, no object but the members of that static library stands by itself."""

    def __init__(
        self,
        link: RecordedLink,
        recording: Recording,
        workspace: Workspace,
        store: Path,
        only: Path | None = None,
    ) -> None:
        self._link, self._recording, self._workspace, self._store = link, recording, workspace, store
        self._only = only
        self._count = 0
        self._folders: list[Path] = []
        self.folder = self._twin(link.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        for path, kept in link.inputs.items():
            self._twin(path).parent.mkdir(parents=True, exist_ok=True)
            self._twin(path).symlink_to(kept)
        self.libraries: dict[Path, _Library] = {}
        line = [*self._relocated(), *self._own_folders()]
        self.words = [*_LIKE_GNU, *self._with_needed_members(list(self._with_members(line)))]

    def _twin(self, path: Path | str) -> Path:
        return self._store / "inputs" / str(self._link.absolute(path)).lstrip("/")

    def _relocated(self) -> Iterator[str | Path]:
        """The line as it reads from the twin of its folder, with each input as its absolute path."""
        words = iter(self._link.arguments)
        for word in words:
            option, equals, _ = word.partition("=")
            if _SEARCH_PATH.fullmatch(option):
                # The finished file has the last word on it: LD_RUN_PATH sets it too, and builds edit it.
                if not equals:
                    next(words)
            elif _NAMES.fullmatch(option):
                yield from map(self._as_for_user, [word] if equals else [word, next(words)])
            elif word.startswith("-L") or option == "--library-path":
                value = word.removeprefix("--library-path").removeprefix("-L").removeprefix("=") or next(
                    words
                )
                self._folders.append(self._link.absolute(value))
                is_ours = self._is_ours(value) or any(
                    path.parent == self._folders[-1]
                    for path in self._link.inputs
                    if self._link.is_builds_own(path)
                )
                yield "-L" + (self._from_folder(value) if is_ours else value)
            elif word.startswith("-l"):
                yield word if word != "-l" else word + next(words)
            elif self._link.absolute(word) in self._link.inputs and self._holds_objects(word):
                yield self._link.absolute(word)
            else:
                joined = _JOINED.fullmatch(word)
                assert joined
                is_file = self._link.absolute(joined[2]) in self._link.inputs
                yield joined[1] + self._file(joined[2]) if is_file else self._as_for_user(word)

    def _own_folders(self) -> list[str]:
        """GNU ld looks for libraries in folders of its own, and lld does not."""
        folders = () if "-nostdlib" in self._link.arguments else _search_folders(self._link.linker)
        return [f"-L{folder}" for folder in folders]

    def _as_for_user(self, word: str) -> str:
        return word.replace(str(self._workspace.mirror), "")

    def _is_ours(self, path: str) -> bool:
        """Whether the twin has to be used, rather than what is at `path` now."""
        actual = self._link.absolute(path)
        is_private = self._workspace.is_private(self._workspace.users_path(actual))
        return is_private or not Path(path).is_absolute() or self._link.is_builds_own(actual)

    def _holds_objects(self, path: str) -> bool:
        kept = self._link.inputs[self._link.absolute(path)]
        return self._is_ours(path) and (archives.is_archive(kept) or elf.is_object(kept))

    def _from_folder(self, path: str) -> str:
        if Path(path).is_absolute():
            return os.path.relpath(self._twin(path), self.folder)
        # The way to a/../b leads through a.
        for parent in Path(path).parents:
            self._twin(parent).mkdir(parents=True, exist_ok=True)
        return path

    def _file(self, path: str) -> str:
        if not self._is_ours(path):
            return path
        twin = self._twin(path)
        if Path(path).is_absolute() and (library := elf.inspect(twin)) and not library.soname:
            # The program will ask for this library by the path that it has on the line.
            content = twin.read_bytes()
            twin.unlink()
            stub = ["--input-format=ELF", f"--soname={self._as_for_user(path)}", f"--output-elf={twin}"]
            toolchain.run("llvm-ifs", *stub, "-", stdin=content)
        return self._from_folder(path)

    def _static_library(self, word: str) -> Path | None:
        """The project's archive that -lNAME has led to."""
        name = word[3:] if word.startswith("-l:") else f"lib{word[2:]}.a"
        found = next((folder / name for folder in self._folders if folder / name in self._link.inputs), None)
        is_own = found and self._link.is_builds_own(found)
        return found if found and is_own and archives.is_archive(self._link.inputs[found]) else None

    def _with_members(self, line: list[str | Path]) -> Iterator[str | Member | _Library]:
        is_whole, group, whole = False, None, set[Path]()
        for word in line:
            path = (
                word if isinstance(word, Path) else self._static_library(word) if word[:2] == "-l" else None
            )
            if word in ("--start-lib", "--end-lib"):
                yield from [group] if group else ()
                group = _Library("group.a") if word == "--start-lib" else None
            elif not path:
                is_whole = "no-" not in str(word) if str(word).endswith("-whole-archive") else is_whole
                yield str(word)
            elif self._only and self._link.inputs[path] != self._only and not group:
                yield self._from_folder(str(path))
            elif archives.is_archive(self._link.inputs[path]):
                library = self.libraries[path] = self.libraries.get(path) or self._read(path)
                if path not in whole:
                    yield from (member for _, member in library.members) if is_whole else [library]
                whole.update([path] if is_whole else ())
            elif group:
                group.members += ((b"member.o", member) for member in self._object(self._link, path))
            else:
                yield from self._object(self._link, path)

    def _label(self, path: Path) -> str:
        return os.path.relpath(self._workspace.users_path(path), self._workspace.root)

    def _read(self, path: Path) -> _Library:
        inputs = self._link.inputs
        members = archives.members(
            inputs[path], lambda name: inputs[self._link.absolute(path.parent / name)].read_bytes()
        )
        label = self._label(path)
        return _Library(
            path.name,
            [(name, self._member(f"{label}({os.fsdecode(name)})", content)) for name, content in members],
        )

    def _object(self, link: RecordedLink, path: Path) -> list[Member]:
        """An object, or the objects that a plain `ld -r` has made it of."""
        content = link.inputs[path].read_bytes()
        if partial := self._recording.partial_link_of(content):
            parts = [partial.absolute(word) for word in partial.arguments if not word.startswith("-")]
            parts = [part for part in parts if part in partial.inputs]
            options = (word for word in partial.arguments if word.startswith("-"))
            is_plain = all(_PLAIN_PARTIAL_OPTION.fullmatch(word) or "-fix-" in word for word in options)
            if is_plain and all(elf.is_object(partial.inputs[part]) for part in parts):
                return [member for part in parts for member in self._object(partial, part)]
        return [self._member(self._label(path), content)]

    def _member(self, label: str, content: bytes) -> Member:
        self._count += 1
        path = self._store / "built" / f"{self._count}.o"
        path.parent.mkdir(exist_ok=True)
        # A build with clang's LTO leaves bitcode, which would be compiled again in every link.
        native = ("-w", "-O3", "-fPIC", "-c", "-x", "ir", "-", "-o", "-")
        path.write_bytes(filter_through("clang", content, *native) if content[:4] == elf.BITCODE else content)
        return Member(label, path, self._recording.compilation_of(content))

    def _with_needed_members(self, words: list[str | Member | _Library]) -> list[str | Member]:
        """Puts the members that the link takes in the place of their libraries, in the order that it takes them.

        What is left of the libraries comes last, where it cannot win against anything that the original had.
        """
        libraries = dict.fromkeys(word for word in words if isinstance(word, _Library))
        loaded = self._loaded(words) if libraries else []
        offered = {member for library in libraries for _, member in library.members}
        pending, line = deque(loaded), list[str | Member]()
        for word in words:
            if isinstance(word, _Library):
                while pending and pending[0] in offered:
                    line.append(pending.popleft())
            elif word not in _GROUPING:
                line.append(word)
                if pending and pending[0] is word:
                    pending.popleft()
        taken = set(loaded)
        line += (member for member in pending if member in offered)
        for number, library in enumerate(libraries):
            rest = self._store / "built" / f"rest-{number}" / library.name
            rest.parent.mkdir()
            archives.write(rest, [(n, m.path.read_bytes()) for n, m in library.members if m not in taken])
            line.append(str(rest))
        return line

    def _loaded(self, words: list[str | Member | _Library]) -> list[Member]:
        """The objects that the build's own linker loads, in its order. lld would choose others, in another order."""
        members, line = dict[bytes, Member](), list[str | Path]()
        for number, word in enumerate(words):
            if isinstance(word, _Library):
                own = {bytes(member.path): member for _, member in word.members}
                line.append(thin := self._store / "built" / f"thin-{number}.a")
                toolchain.run(
                    "llvm-ar", "qcs", "--thin", thin, response_file(map(os.fsdecode, own), self._store)
                )
                members |= own
            elif isinstance(word, Member):
                line.append(word.path)
                members[bytes(word.path)] = word
            else:
                line.append(word)
        tracing = ("--trace", "--trace", "--strip-all", "-o", self._store / "traced")
        listed = response_file([*line, *tracing], self._store)
        traced = _trace_by_gnu(self._link.linker, listed, self.folder) or toolchain.run(
            "ld.lld", *_LIKE_GNU, listed, cwd=self.folder
        )
        paths = re.findall(rb"%b/\d+\.o" % re.escape(bytes(self._store / "built")), traced)
        return [members[path] for path in dict.fromkeys(paths)]


def _trace_by_gnu(linker: str, arguments: str, folder: Path) -> bytes:
    """Nothing if the linker is another, or cannot do without its plugin."""
    if re.search(r"lld|mold", Path(linker).resolve().name):
        return b""
    done = subprocess.run([linker, arguments], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    return b"" if done.returncode else done.stdout


@cache
def _search_folders(linker: str) -> list[str]:
    script = subprocess.run([linker, "--verbose"], stdin=subprocess.DEVNULL, capture_output=True).stdout
    return re.findall(r'SEARCH_DIR\("=?([^"]+)"\)', os.fsdecode(script))
