"""A program's source folder, ready to build, and the compiler's command line for it."""

import shlex
import shutil
from pathlib import Path

from benchmarks import cache, debian
from benchmarks.program import Program
from benchmarks.shell import run


def folder(program: Program) -> Path:
    """The prepared sources. They are shared: build in a copy."""
    if isinstance(program.origin, Path):
        contents = [file.read_bytes() for file in _case_files(program.origin)]
    else:
        contents = [program.origin, program.patched]
    path = cache.root() / "trees" / f"{program.name}-{cache.key(contents, program.prepare)}"
    return cache.cached(path, lambda tree: _prepare(program, tree))


def files(program: Program, tree: Path) -> list[str]:
    matches = (file for pattern in program.sources.split() for file in sorted(tree.glob(pattern)))
    return [str(file.relative_to(tree)) for file in matches]


def compiler_arguments(program: Program, tree: Path) -> str:
    """What makes a C compiler's driver build the program in one step, be it C or C++."""
    names = files(program, tree)
    libraries = [] if all(name.endswith(".c") for name in names) else ["-lstdc++", "-lm"]
    return shlex.join([*names, *shlex.split(program.cflags), *libraries])


def copy(tree: Path, destination: Path) -> None:
    """Keeps the files' times, so that make regenerates nothing."""
    shutil.rmtree(destination, ignore_errors=True)
    shutil.copytree(tree, destination, symlinks=True)


def _case_files(case: Path) -> list[Path]:
    return [case, *sorted(case.parent.glob("*.h"))]


def _prepare(program: Program, tree: Path) -> None:
    if isinstance(program.origin, Path):
        tree.mkdir()
        for file in _case_files(program.origin):
            shutil.copy(file, tree)
    else:
        copy(debian.fetch(program.origin, patched=program.patched), tree)
    run("sh", "-ec", program.prepare, cwd=tree)
