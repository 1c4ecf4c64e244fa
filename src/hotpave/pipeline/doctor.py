"""`hotpave doctor`: what this machine has, what it lacks, and how to get that."""

import importlib.util
import platform
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hotpave import toolchain
from hotpave.capture.prepare import MOUNTS_ADVICE
from hotpave.model.errors import HotpaveError, ToolError
from hotpave.toolchain.locate import VERSION


class Check(NamedTuple):
    subject: str
    found: str | None
    remedy: str
    required: bool = False


def examine() -> Iterator[Check]:
    machine = f"{platform.system()} on {platform.machine()}"
    supported = machine in ("Linux on x86_64", "Linux on aarch64")
    yield Check("system", machine if supported else None, "hotpave needs Linux on x86-64 or AArch64", True)
    try:
        yield Check(f"LLVM {VERSION}", str(toolchain.find().prefix), "", True)
    except HotpaveError as error:
        yield Check(f"LLVM {VERSION}", None, str(error), True)
    else:
        yield Check("C programs", _builds("c", "stdio.h"), "install the packages gcc and libc6-dev", True)
        yield Check("C++ programs", _builds("c++", "vector"), "install the package g++")
    remedy = f"{MOUNTS_ADVICE}, or else trees that were configured in place are refused"
    yield Check("private mounts", "allowed" if _may_mount() else None, remedy)
    yield Check("qemu-hexagon", shutil.which("qemu-hexagon"), "for `schedule`, install the package qemu-user")
    for module, extra, use in (
        ("ziglang", "hexagon", "`schedule`"),
        ("sklearn", "learned", "the learned selector"),
        ("distributed", "cluster", "--cluster"),
    ):
        found = "installed" if importlib.util.find_spec(module) else None
        yield Check(module, found, f"for {use}, install hotpave with the extra [{extra}]")


def _builds(language: str, header: str) -> str | None:
    program = f"#include <{header}>\nint main(void) {{ return 0; }}\n".encode()
    with tempfile.TemporaryDirectory() as folder:
        try:
            arguments = ("-fuse-ld=lld", "-x", language, "-", "-o", Path(folder, "program"))
            toolchain.clang(*arguments, stdin=program, cxx=language == "c++")
        except ToolError:
            return None
    return "compile and link"


def _may_mount() -> bool:
    attempts = (["unshare", flags, "true"] for flags in ("-m", "-Urm"))
    return bool(shutil.which("unshare")) and any(
        not subprocess.run(a, capture_output=True).returncode for a in attempts
    )
