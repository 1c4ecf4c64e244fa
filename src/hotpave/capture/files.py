"""Captures a program that is given as source files: clang -O3 builds it, file by file."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from hotpave.capture.assemble import ALL_UNOPTIMIZED, Assembler
from hotpave.capture.prepare import source_date
from hotpave.capture.recorded import Recording
from hotpave.capture.workspace import Workspace
from hotpave.model.errors import HotpaveError, last_lines
from hotpave.model.program import Program, Source
from hotpave.model.progress import Progress
from hotpave.toolchain import find, flags
from hotpave.toolchain.parallel import for_each_file
from hotpave.toolchain.standins import StandIns
from hotpave.toolchain.turns import waiting

NAME = "program"


def capture_files(
    source: Source, workspace: Workspace, scratch: Path, progress: Progress, extra_flags: Sequence[str]
) -> Program:
    root = workspace.root
    names = [f"./{name}" if name.startswith(("-", "@")) else name for name in dict.fromkeys(source.files)]
    for name in names:
        if not (root / name).is_file():
            raise HotpaveError(f"the source file {name} does not exist")
    given = _split(source.cflags)
    options = flags.for_clang(given) + ["-fno-lto"] * (flags.lto_choice(given) == "-fno-lto")
    if kind := flags.instrumentation(options):
        raise HotpaveError(f"{NAME} is built {kind}; give hotpave a release build")
    if "-O0" in options:
        progress.note(ALL_UNOPTIMIZED)
        options.remove("-O0")
    tools = StandIns(scratch / "tools", workspace.began)
    drivers = {
        cxx: tools.standing_in_for(find().path("clang++" if cxx else "clang")) for cxx in (False, True)
    }
    env = {**source_date(root / name for name in names), **os.environ}
    languages = dict(flags.sources(names, cxx=False))
    mixed = {"c", "c++"} <= set(languages.values())

    def clang(cxx: bool, arguments: list[str], failure: str) -> None:
        command = [
            str(drivers[cxx]),
            *find().clang_flags,
            "-Qunused-arguments",
            "-O3",
            *flags.LENIENT,
            *arguments,
        ]
        with waiting():
            done = subprocess.run(command, cwd=root, env=env, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode and (refused := flags.gcc_tuning(arguments, done.stderr.decode(errors="replace"))):
            clang(cxx, [word for word in arguments if word not in refused], failure)
        elif done.returncode:
            raise HotpaveError(f"{failure}:{last_lines(done.stderr)}")

    def to_object(name: str) -> str:
        if name not in languages:
            return name
        output, cxx = str(scratch / "tools" / f"{names.index(name)}.o"), languages[name] == "c++"
        own = [flag for flag in options if not (mixed and flag.startswith("-std=") and ("++" in flag) != cxx)]
        clang(cxx, [*own, "-c", name, "-o", output], f"{name} does not compile")
        return output

    objects = for_each_file(to_object, names, lambda name: (root / name).stat().st_size, progress)
    workspace.entry = scratch / NAME
    line = ["-fuse-ld=lld", *objects, *options, "-o", str(workspace.entry)]
    clang("c++" in languages.values(), line, "the program does not link")
    recording = Recording(tools)
    if not recording.links:
        raise HotpaveError(f"with the flags '{source.cflags}', the compiler links no program")
    workspace.add_program(NAME, [workspace.entry])
    workspace.remember()
    assembler = Assembler(recording, workspace, scratch, progress, extra_flags)
    return assembler.program(NAME, recording.links[-1], workspace.entry)


def _split(cflags: str) -> list[str]:
    try:
        return shlex.split(cflags)
    except ValueError as error:
        raise HotpaveError(f"cannot read the flags {cflags}: {str(error).lower()}") from None
