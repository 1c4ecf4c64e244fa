"""Replays a program's own link with other objects in place of its bitcode."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hotpave.model.program import Program
from hotpave.toolchain.compile import as_file
from hotpave.toolchain.tools import run


def link(program: Program, objects: Sequence[Path], output: Path, extra: Sequence[str] = ()) -> str:
    """Links `objects`, in this order, where the first bitcode input stood, and returns what the linker prints.

    `extra` goes to ld.lld after the program's own arguments. Paths in it must be absolute.
    """
    line = program.link
    ours = [path.absolute() for path in objects]
    arguments: list[str | Path] = [*line.before, *ours, *line.after, *extra, "-o", output.absolute()]
    return run("ld.lld", *arguments, cwd=line.folder).decode(errors="replace")


def extended(program: Program, code: bytes, arguments: Sequence[str] = ()) -> Program:
    """The program with one more object and more arguments in every link of it."""
    line = program.link
    after = (as_file(code, line.folder).name, *line.after, *arguments)
    return replace(program, link=replace(line, after=after))
