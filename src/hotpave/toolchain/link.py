"""Replays a program's own link with other objects in place of its bitcode."""

from collections.abc import Sequence
from pathlib import Path

from hotpave.model.program import Program
from hotpave.toolchain.tools import run


def link(program: Program, objects: Sequence[Path], output: Path, extra: Sequence[str] = ()) -> None:
    """Links `objects`, in this order, where the first bitcode input stood.

    `extra` goes to ld.lld after the program's own arguments. Paths in it must be absolute.
    """
    line = program.link
    ours = [path.absolute() for path in objects]
    run("ld.lld", *line.before, *ours, *line.after, *extra, "-o", output.absolute(), cwd=line.folder)
