"""What the user asks to have built, and what capturing that build gives."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from hotpave.model.record import Record

ADDED = ""
"""In place of a file's name, for the objects that belong to no file of the program."""

_LARGE_BYTES = 24 << 20
_FILE_SUFFIX = re.compile(r"\.llvm\.\w+", re.ASCII)


class Source(Record):
    """Either `files` and `cflags`, or `build` and `binaries`. Paths are relative to the project's folder."""

    files: tuple[str, ...] = ()
    cflags: str = ""
    build: str | None = None
    binaries: tuple[str, ...] = ()
    trees: tuple[str, ...] = ()


class Survey(Record):
    """What the other files, and the steps that concern the whole program, need to know of a file's IR."""

    triple: str
    functions: dict[str, str]
    """The linkage of each function that it defines."""
    origins: dict[str, str]
    """For each inline function, what tells it from another of the same name."""
    defines: frozenset[str]
    """Its symbols that other files see."""
    needs: frozenset[str]
    address_taken: frozenset[str]
    """The functions of other files that it does not only call."""
    words_in_assembly: frozenset[str]
    has_constructors: bool
    has_fast_math: bool
    """Whether any operation is allowed to fuse by a flag of its own."""
    abi: tuple[str, ...]
    """The module flags on which it has to agree with any file that shares code with it."""
    constants: frozenset[int]
    """The large numbers in it."""
    obstacle: str | None


@dataclass(frozen=True)
class File:
    """One object of a link, and the source that it was compiled from, if that is known."""

    name: str
    """The source's path relative to the project's folder, or else the object's. It is unique in its program."""
    tag: str
    """The name as it can stand in a symbol, and unique too."""
    built: Path
    """The object as the build made it."""
    defines: frozenset[str] = frozenset()
    needs: frozenset[str] = frozenset()
    """The symbols of that object."""
    dialect: str | None = None
    """The flags that bear on its inline functions, if they are known."""
    is_optimized: bool = True
    is_by_clang: bool = False
    bitcode: Path | None = None
    """As clang first writes it."""
    survey: Survey | None = None
    disputed: frozenset[str] = frozenset()
    """The headers that it includes and that declare other things to clang than to the build's compiler."""
    kept: str | None = None
    """Why it stays as the build made it."""

    @property
    def suffix(self) -> str:
        """What a local symbol of this file is followed by once other objects use it. ThinLTO adds the same."""
        return f".llvm.{self.tag}"


def plain_name(symbol: str) -> str:
    """A symbol without the suffix of its file."""
    return _FILE_SUFFIX.sub("", symbol)


@dataclass(frozen=True)
class Link:
    """The program's own link line for lld, with the number of a file where that file's object stood."""

    folder: Path
    words: tuple[str | int, ...]
    added: tuple[Path, ...] = ()
    """Objects of hotpave's that every link gets."""

    @property
    def arguments(self) -> list[str]:
        return [word for word in self.words if isinstance(word, str)]


@dataclass(frozen=True)
class Interface:
    """What a linked file asks of the system that runs it, and offers to others."""

    needed: tuple[str, ...] = ()
    soname: str | None = None
    search_path: str | None = None
    versions: frozenset[str] = frozenset()
    """Of the libraries' symbols."""
    unversioned: frozenset[str] = frozenset()
    """The symbols that it needs from wherever they are found."""
    exports: frozenset[str] = frozenset()
    optional: frozenset[str] = frozenset()
    """The exports that nobody can rely on, since each compiler has its own."""
    hardening: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Archive:
    """A static library, as the build made it."""

    built: Path
    members: tuple[tuple[bytes, Path], ...]
    """Each name with its content, which for some is the object of one of the program's files."""


@dataclass(frozen=True, eq=False)
class Program:
    """One executable or shared library. A static library is run through an executable that links it."""

    name: str
    """Its path relative to the project's folder, or "program" when it is built from source files."""
    files: tuple[File, ...]
    link: Link
    original: Path
    """The binary that the user's own build made."""
    store: Path
    """The folder for all that is made of it on the way."""
    triple: str = ""
    codegen_flags: tuple[str, ...] = ()
    """What `llc` needs to honour the build, such as the relocation model."""
    is_library: bool = False
    interface: Interface = field(default_factory=Interface)
    archive: Archive | None = None

    @cached_property
    def taken(self) -> dict[str, File]:
        """The files that hotpave compiles."""
        return {file.name: file for file in self.files if not file.kept}

    @cached_property
    def is_large(self) -> bool:
        """Whether compiling all of it once more would cost more than that is likely to gain."""
        return sum(file.bitcode.stat().st_size for file in self.files if file.bitcode) > _LARGE_BYTES

    @cached_property
    def surveys(self) -> list[Survey]:
        return [file.survey for file in self.files if file.survey]

    @cached_property
    def constants(self) -> frozenset[int]:
        """The large numbers that it contains. Only those may be kept from its training runs."""
        return frozenset[int]().union(*(survey.constants for survey in self.surveys))

    def keeping(self, reasons: Mapping[str, str]) -> "Program":
        """The program with more of its files as built, and with those that have to go the same way."""
        files = [
            f if f.kept or f.name not in reasons else replace(f, kept=reasons[f.name]) for f in self.files
        ]
        program = replace(self, files=tuple(files))
        disputed = {header: file.name for file in files if file.kept for header in sorted(file.disputed)}
        bound = {
            file.name: f"{header} declares other things to clang than to the compiler of {disputed[header]}"
            for file in program.taken.values()
            for header in sorted(file.disputed & disputed.keys())
        }
        return program.keeping(bound) if bound else program


Objects = Mapping[str, Sequence[Path]]
"""What takes the place of each file in a link. A file that is left out is linked as it was built."""

Binaries = Mapping[str, Path]
"""A file for each `Program.name`: one candidate for the whole build."""
