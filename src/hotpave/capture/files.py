"""Captures a program that is given as source files."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hotpave.capture.checks import source_date
from hotpave.capture.recorded import RecordedLink
from hotpave.capture.replay import program_from
from hotpave.capture.workspace import Workspace
from hotpave.model.errors import HotpaveError, last_lines
from hotpave.model.program import Program, Source
from hotpave.toolchain import flags
from hotpave.toolchain.standins import StandIns

NAME = "program"
COMPILED = (*flags.C_SUFFIXES, *flags.CXX_SUFFIXES, ".s", ".S", ".ll", ".bc")


def capture_files(source: Source, workspace: Workspace, scratch: Path, extra_flags: Sequence[str]) -> Program:
    root = workspace.root
    names = [f"./{name}" if name.startswith(("-", "@")) else name for name in dict.fromkeys(source.files)]
    for name in names:
        if not (root / name).is_file():
            raise HotpaveError(f"the source file {name} does not exist")
    options = _split(source.cflags)
    tools = StandIns(scratch / "tools", last=extra_flags, runnable=False)
    env = {**source_date(root / name for name in names), **os.environ}

    def clang(cxx: bool, *arguments: str, failure: str) -> None:
        command = [str(tools.bin / ("clang++" if cxx else "clang")), "-Qunused-arguments", *arguments]
        done = subprocess.run(command, cwd=root, env=env, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode:
            raise HotpaveError(f"{failure}:{last_lines(done.stderr)}")

    def to_object(number: int, name: str) -> str:
        if not name.endswith(COMPILED):
            return name
        output = str(scratch / "tools" / f"{number}.o")
        cxx = name.endswith(flags.CXX_SUFFIXES)
        own = [flag for flag in options if not (mixed and flag.startswith("-std=") and ("++" in flag) != cxx)]
        clang(cxx, *own, "-c", name, "-o", output, failure=f"{name} does not compile")
        return output

    any_cxx = any(name.endswith(flags.CXX_SUFFIXES) for name in names)
    mixed = any_cxx and any(name.endswith(flags.C_SUFFIXES) for name in names)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        objects = list(pool.map(to_object, range(len(names)), names))
    output = str(scratch / "tools" / "whole.bc")
    clang(any_cxx, *objects, *options, "-o", output, failure="the program does not link")
    if not tools.links():
        raise HotpaveError(f"with the flags '{source.cflags}', the compiler links no program")
    workspace.entry = scratch / NAME
    workspace.entry.touch()
    workspace.add_program(NAME, [workspace.entry])
    link = RecordedLink(tools.links()[-1])
    return program_from(NAME, link, workspace, keep_lines=tools.asked_for_lines())


def _split(cflags: str) -> list[str]:
    try:
        return shlex.split(cflags)
    except ValueError as error:
        raise HotpaveError(f"cannot read the flags {cflags}: {str(error).lower()}") from None
