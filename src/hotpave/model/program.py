"""What the user asks to have built, and what capturing that build gives."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hotpave.model.record import Record


class Source(Record):
    """Either `files` and `cflags`, or `build` and `binaries`. Paths are relative to the project's folder."""

    files: tuple[str, ...] = ()
    cflags: str = ""
    build: str | None = None
    binaries: tuple[str, ...] = ()
    trees: tuple[str, ...] = ()


@dataclass(frozen=True)
class Link:
    """The program's own link line, cut where its bitcode inputs stood."""

    folder: Path
    before: tuple[str, ...]
    after: tuple[str, ...]


@dataclass(frozen=True)
class Program:
    """One executable or shared library."""

    name: str
    """Its path relative to the project's folder, or "program" when it is built from source files."""
    bitcode: bytes
    """The whole program: merged, internalized and not optimized."""
    link: Link
    triple: str
    codegen_flags: tuple[str, ...]
    """What `llc` needs to honour the build, such as the relocation model."""
    is_library: bool = False
    unoptimized: bool = False
    """Whether every file of it was compiled with -O0."""


Binaries = Mapping[str, Path]
"""A file for each `Program.name`: one candidate for the whole build."""
