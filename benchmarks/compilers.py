"""Builds a program with one compiler and given flags, whatever its own build asks for."""

import os
import resource
import shlex
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks import sources
from benchmarks.program import Program
from benchmarks.shell import run
from hotpave import toolchain
from hotpave.model.errors import HotpaveError
from hotpave.model.files import write_atomically


@dataclass(frozen=True)
class Compiler:
    c: tuple[str, ...]
    cxx: tuple[str, ...]
    ar: tuple[str, ...]

    def version(self) -> bytes:
        return run(*self.c, "--version")


def clang() -> Compiler:
    llvm = toolchain.find()
    flags = (*llvm.clang_flags, "-fuse-ld=lld", "-Qunused-arguments")
    c, cxx, ar = (str(llvm.path(tool)) for tool in ("clang", "clang++", "llvm-ar"))
    return Compiler((c, *flags), (cxx, *flags), (ar,))


def gcc() -> Compiler:
    c, cxx, ar = (shutil.which(tool) for tool in ("gcc", "g++", "ar"))
    if not (c and cxx and ar):
        raise HotpaveError("The benchmarks need gcc, g++ and ar: install build-essential.")
    return Compiler((c,), (cxx,), (ar,))


class Builder:
    """Configures once. Every build then starts clean at the same path, which GCC's profiles are named by."""

    def __init__(self, program: Program, compiler: Compiler, scratch: Path) -> None:
        self.program, self.compiler, self.scratch = program, compiler, scratch
        self.tree = scratch / "tree"
        self.seconds = self.cpu_seconds = 0.0
        sources.copy(sources.folder(program), self.tree)
        self._run(program.configure, ())
        self.tree.rename(scratch / "configured")

    def build(self, *flags: str) -> Path:
        sources.copy(self.scratch / "configured", self.tree)
        direct = f"cc {sources.compiler_arguments(self.program, self.tree)} -o {self.program.binary}"
        self._run(self.program.make or direct, flags)
        return self.tree / self.program.binary

    def _run(self, command: str, flags: Sequence[str]) -> None:
        shims = self.scratch / "shims"
        for names, tool, last in (
            (("cc", "gcc"), self.compiler.c, flags),
            (("c++", "g++"), self.compiler.cxx, flags),
            (("ar",), self.compiler.ar, ()),
            (("ranlib",), (*self.compiler.ar, "s"), ()),
        ):
            # The flags come last, so that they win over a Makefile's -O2.
            script = f'#!/bin/sh\nexec {shlex.join(tool)} "$@" {shlex.join(last)}\n'
            for name in names:
                write_atomically(shims / name, script, executable=True)
        environment = {"PATH": f"{shims}:{os.environ['PATH']}", "CC": "gcc", "CXX": "g++"}
        start, cpu_start = time.perf_counter(), _children_cpu_seconds()
        run("sh", "-c", command, cwd=self.tree, env=environment)
        self.seconds += time.perf_counter() - start
        self.cpu_seconds += _children_cpu_seconds() - cpu_start


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
