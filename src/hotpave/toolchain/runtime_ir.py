"""Compiles the C that a pass inlines into users' functions, as IR."""

import re
from collections.abc import Mapping
from pathlib import Path

from hotpave.toolchain.cache import cached
from hotpave.toolchain.tools import clang

# Loops are shaped later, for the CPU of the function that they end up in.
_FLAGS = (
    "-O2", "-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops", "-fPIC", "-fno-stack-protector",
    "-fno-strict-aliasing", "-ffp-contract=off", "-fexceptions", "-nostdlibinc", "-S", "-emit-llvm",
)  # fmt: skip
# Linking would merge these with the user's own, and so could switch off branch protection.
_MODULE_FLAGS = re.compile(rb"^!llvm\..*\n", re.MULTILINE)


def runtime_ir(file: Path, triple: str, defines: Mapping[str, str | int]) -> bytes:
    """The file sees clang's own headers and those beside it, but not the C library's."""
    flags = [f"--target={triple}", *_FLAGS, *(f"-D{key}={value}" for key, value in defines.items())]
    arguments = (*flags, f"-I{file.parent}", "-x", "c", "-", "-o", "-")
    source = f'#include "{file.name}"\n'.encode()
    includes = [path.read_bytes() for path in sorted(file.parent.glob("*.[ch]"))]
    return _MODULE_FLAGS.sub(b"", cached(lambda: clang(*arguments, stdin=source), source, *flags, *includes))
