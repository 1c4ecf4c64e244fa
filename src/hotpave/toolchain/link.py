"""Replays a program's own link, with other objects in place of its files."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from hotpave.model.program import ADDED, Objects, Program
from hotpave.toolchain.compile import as_file
from hotpave.toolchain.tools import run


def link(program: Program, objects: Objects, output: Path, extra: Sequence[str] = ()) -> str:
    """Links with each file's objects where its own stood, and returns what the linker prints.

    `extra` goes to ld.lld after the program's own arguments. Paths in it must be absolute.
    """
    line, last = program.link, len(program.files) - 1
    words: list[str | Path] = []
    for word in line.words:
        if isinstance(word, str):
            words.append(word)
        else:
            words += objects.get(program.files[word].name, [program.files[word].built])
            words += dict.fromkeys([*objects.get(ADDED, ()), *line.added]) if word == last else ()
    # The line of a large program is longer than a command may be.
    listed = response_file([*words, *extra, "-o", output.absolute()], program.store)
    return run("ld.lld", listed, cwd=line.folder).decode(errors="surrogateescape")


def response_file(words: Iterable[str | Path], store: Path) -> str:
    """The argument that stands for all these."""
    escaped = (str(word).replace("\\", "\\\\").replace('"', '\\"') for word in words)
    text = " ".join(f'"{word}"' for word in escaped)
    return f"@{as_file(os.fsencode(text), store, '.rsp')}"


def by_file(program: Program, pairs: Iterable[tuple[str, Path | bytes]]) -> dict[str, list[Path]]:
    """Groups objects, each given with the name of the file that it is a part of."""
    objects: dict[str, list[Path]] = {}
    for file, code in pairs:
        objects.setdefault(file, []).append(code if isinstance(code, Path) else as_file(code, program.store))
    return objects


def with_arguments(program: Program, arguments: Sequence[str]) -> Program:
    """The program with more arguments in every link of it."""
    return replace(program, link=replace(program.link, words=(*program.link.words, *arguments)))


def extended(program: Program, code: bytes, arguments: Sequence[str] = ()) -> Program:
    """The program with one more object and more arguments in every link of it."""
    line = replace(program.link, added=(*program.link.added, as_file(code, program.store)))
    return with_arguments(replace(program, link=line), arguments)
