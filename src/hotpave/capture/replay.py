"""Turns a recorded link into one module of bitcode, and a link line that takes objects in its place.

lld saved every file that the link read, under its absolute path. The line is replayed among those saved
files, from the twin of its own folder, so relative paths stay as they were. The system's libraries are
taken from the system. No path of the scratch folder stays in the line.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from hotpave import toolchain
from hotpave.capture import archives, elf
from hotpave.capture.checks import refuse_unfit
from hotpave.capture.recorded import RecordedLink
from hotpave.capture.survey import Survey, survey
from hotpave.capture.workspace import Workspace
from hotpave.model.errors import HotpaveError
from hotpave.model.program import Link, Program
from hotpave.toolchain.standin import BITCODE_MAGIC, MERGE_ONLY, OPTIMIZED, magic

# Options whose value is a name, even if a file has it too.
_NAMES = re.compile(
    r"--?(soname|h|rpath|R|dynamic-linker|I|m|z|e|entry|u|undefined|wrap|sysroot|exclude-libs)"
)
_SIDE_OUTPUTS = re.compile(r"--?(Map|dependency-file|out-implib|why-extract|plugin)")
_LTO = re.compile(r"--?(plugin-opt=|lto-|thinlto-).*")
_JOINED = re.compile(r"(--?[\w-]+=|-T|)(.*)", re.DOTALL)


def program_from(name: str, link: RecordedLink, workspace: Workspace, *, keep_lines: bool) -> Program:
    """`keep_lines` says that line tables without other debug information are the user's own wish."""
    inputs = _Inputs(link, workspace)
    arguments = list(inputs.relocated())
    first = next((index for index, argument in enumerate(arguments) if inputs.has_bitcode(argument)), None)
    if first is None:
        raise HotpaveError(
            f"{name} is linked from no C or C++ file that the build compiled. "
            "The build has to honour CC and CXX, or call cc, gcc or clang."
        )
    whole, found = _merge(link, arguments)
    refuse_unfit(name, found, arguments)

    def native(part: list[str]) -> list[str]:
        return [word for word in part if not _LTO.fullmatch(word) and not inputs.is_bitcode(word)]

    before, after = native(arguments[:first]), native(arguments[first:])
    if before.count("--start-lib") > before.count("--end-lib"):
        before, after = [*before, "--end-lib"], ["--start-lib", *after]
    inputs.remove_bitcode_members()
    if link.linked and any("-exclude-libs" in word for word in arguments):
        before.insert(0, _hide_excluded(link, whole))
    if not found.full_debug_information and not keep_lines:
        before.insert(0, "--strip-debug")
    return Program(
        name=name,
        bitcode=whole.read_bytes(),
        link=Link(link.saved("."), tuple(before), tuple(after)),
        triple=found.triple,
        codegen_flags=_codegen_flags(link),
        is_library=link.is_shared,
        unoptimized=found.unoptimized,
    )


def link_optimized(link: RecordedLink, search_path: str | None, workspace: Workspace) -> Path:
    """The same link with -O3, for use inside the workspace."""
    link.set_search_path(None)
    arguments = [*_Inputs(link, workspace).relocated(), *[f"-rpath={search_path}"] * bool(search_path)]
    output = link.record / "optimized"
    toolchain.run("ld.lld", *arguments, *OPTIMIZED, "-o", output, cwd=link.saved("."))
    return output


def _merge(link: RecordedLink, arguments: list[str]) -> tuple[Path, Survey]:
    """The linker cannot see names in inline assembly, and would make them the optimizer's to remove.

    So it would with a function for --wrap that nothing calls yet, although code that is added later may.
    """
    whole = link.record / "whole.bc"
    if not whole.exists():
        toolchain.run("ld.lld", *arguments, *MERGE_ONLY, "-o", whole, cwd=link.saved("."))
    found = survey(whole)
    resolutions = whole.with_name("whole.bc.resolution.txt").read_bytes()
    internalized = re.findall(rb",([^,\n]+),pl?$", resolutions, re.MULTILINE)
    kept = [name for name in internalized if name in found.words_in_assembly or name.startswith(b"__wrap_")]
    if named := [f"--undefined={name.decode()}" for name in kept]:
        toolchain.run("ld.lld", *arguments, *named, *MERGE_ONLY, "-o", whole, cwd=link.saved("."))
    return whole, found


def _hide_excluded(link: RecordedLink, whole: Path) -> str:
    """A version script that hides what --exclude-libs hid, which no longer comes from an archive."""

    def defined(*arguments: str | Path) -> set[bytes]:
        names = toolchain.run("llvm-nm", "--defined-only", "--extern-only", "--just-symbol-name", *arguments)
        return {name.partition(b"@")[0] for name in names.splitlines()}

    hidden = sorted(defined(whole) - defined("--dynamic", link.record / "output"))
    script = "excluded-symbols.map"
    link.saved(script).write_bytes(b"{ local: %b };" % b"".join(b'"%b"; ' % name for name in hidden))
    return f"--version-script={script}"


def _codegen_flags(link: RecordedLink) -> tuple[str, ...]:
    movable = link.is_shared or any(word in ("-pie", "--pie") for word in link.arguments)
    for_llvm = [word.partition("=")[2] for word in link.arguments if word.startswith("-plugin-opt=-")]
    return (f"-relocation-model={'pic' if movable else 'static'}", *for_llvm)


class _Inputs:
    """The files on one link line."""

    def __init__(self, link: RecordedLink, workspace: Workspace) -> None:
        self._link = link
        self._workspace = workspace
        self._scratch = workspace.mirror.parent
        self._libraries: list[Path] = []
        self._temporaries = 0
        self._native_members: dict[Path, list[archives.Member]] = {}
        for path in link.inputs:
            if archives.is_archive(link.saved(path)):
                self._read_archive(link.saved(path), path.parent)

    def _read_archive(self, path: Path, folder: Path) -> None:
        members = list(archives.members(path, lambda name: self._link.saved(folder / name).read_bytes()))
        native = [member for member in members if not member[1].startswith(BITCODE_MAGIC)]
        if magic(str(path)) == archives.THIN[:4]:
            archives.write(path, members)
        if len(native) < len(members):
            self._native_members[path] = native

    def relocated(self) -> Iterator[str]:
        """The line as it reads from the twin of its folder."""
        words = iter(self._link.arguments)
        for word in words:
            option, equals, _ = word.partition("=")
            if _SIDE_OUTPUTS.fullmatch(option):
                if not equals:
                    next(words)
            elif _NAMES.fullmatch(option):
                yield self._as_for_user(word)
                if not equals:
                    yield self._as_for_user(next(words))
            elif word.startswith("-L") or option == "--library-path":
                value = word.removeprefix("--library-path").removeprefix("-L").removeprefix("=")
                yield "-L" + self._library_folder(value or next(words))
            elif word == "-l":
                yield word + next(words)
            else:
                joined = _JOINED.fullmatch(word)
                assert joined
                is_file = self._link.absolute(joined[2]) in self._link.inputs
                yield joined[1] + self._file(joined[2]) if is_file else self._as_for_user(word)

    def _as_for_user(self, word: str) -> str:
        return word.replace(str(self._workspace.mirror), "")

    def _is_ours(self, path: str) -> bool:
        """Whether the saved file has to be used, rather than the one that is at `path` now."""
        actual = self._link.absolute(path)
        saved = self._link.saved(path)
        if not Path(path).is_absolute() or self._workspace.is_private(actual):
            return True
        if actual.is_relative_to(self._scratch) or (saved.exists() and not actual.exists()):
            return True
        mixed = (place for archive in self._native_members for place in (archive, archive.parent))
        return saved in mixed or magic(str(saved)) == BITCODE_MAGIC

    def _from_folder(self, path: str) -> str:
        if Path(path).is_absolute():
            return os.path.relpath(self._link.saved(path), self._link.saved("."))
        # The way to a/../b leads through a.
        for parent in Path(path).parents:
            self._link.saved(parent).mkdir(parents=True, exist_ok=True)
        return path

    def _library_folder(self, path: str) -> str:
        self._libraries.append(self._link.saved(path))
        return self._from_folder(path) if self._is_ours(path) else path

    def _file(self, path: str) -> str:
        if not self._is_ours(path):
            return path
        actual, saved = Path(path), self._link.saved(path)
        temporary = actual.is_absolute() and not self._workspace.is_private(
            self._workspace.users_path(actual)
        )
        if temporary and actual.suffix == ".o":
            self._temporaries += 1
            name = f"temporary-{self._temporaries}.o"
            self._link.saved(name).write_bytes(saved.read_bytes())
            return name
        if actual.is_absolute() and (library := elf.inspect(saved)) and not library.soname:
            # The program will ask for this library by the path that it has on the line.
            stub = ["--input-format=ELF", f"--soname={self._as_for_user(path)}", f"--output-elf={saved}"]
            toolchain.run("llvm-ifs", *stub, "-", stdin=saved.read_bytes())
        return self._from_folder(path)

    def is_bitcode(self, word: str) -> bool:
        return magic(str(self._link.saved(".") / word)) == BITCODE_MAGIC

    def has_bitcode(self, word: str) -> bool:
        if word.startswith("-l"):
            name = word[3:] if word.startswith("-l:") else f"lib{word[2:]}.a"
            return any(folder / name in self._native_members for folder in self._libraries)
        return self.is_bitcode(word) or self._link.saved(word) in self._native_members

    def remove_bitcode_members(self) -> None:
        for archive, native in self._native_members.items():
            archives.write(archive, native)
