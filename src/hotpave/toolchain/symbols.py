"""The symbols of objects, bitcode, archives and linked files."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hotpave.toolchain.tools import run

_FILES_A_CALL = 500


@dataclass(frozen=True)
class Symbols:
    """A dynamic symbol is followed by its version, as in `memcpy@GLIBC_2.14`."""

    defined: set[str] = field(default_factory=set)
    needed: set[str] = field(default_factory=set)
    weak: set[str] = field(default_factory=set)
    """Those of both kinds that a program can do without."""


def symbols_of(path: Path, *options: str) -> Symbols:
    return symbols_of_each([path], *options)[0]


def symbols_of_each(paths: Sequence[Path], *options: str) -> list[Symbols]:
    """The global symbols, unless the options for llvm-nm say otherwise."""
    found = {str(path): Symbols() for path in paths}
    names = list(found)
    for start in range(0, len(names), _FILES_A_CALL):
        asked = (*(options or ["--extern-only"]), "--portability", "--print-file-name")
        for line in os.fsdecode(run("llvm-nm", *asked, *names[start : start + _FILES_A_CALL])).splitlines():
            file, _, entry = line.partition(": ")
            name, kind = entry.rsplit(" ", 3)[:2]
            own = found.get(file) or found[file.rpartition("[")[0]]
            (own.needed if kind in "Uwv" else own.defined).add(name)
            own.weak.update([name] if kind in "wvWVu" else ())
    return [found[str(path)] for path in paths]
