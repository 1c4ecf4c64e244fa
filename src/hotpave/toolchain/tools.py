"""Starts LLVM's programs."""

import shutil
import subprocess
from pathlib import Path

from hotpave.model.errors import ToolError, last_lines
from hotpave.toolchain.locate import find
from hotpave.toolchain.turns import waiting

_TIED = (path, "--pdeathsig", "KILL") if (path := shutil.which("setpriv")) else ()
"""Makes a tool end with hotpave, even if that is killed."""


def attempt(
    tool: str, *arguments: str | Path, stdin: bytes = b"", cwd: Path | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Runs one of LLVM's programs, whether or not it succeeds."""
    with waiting():
        return subprocess.run(
            [*_TIED, find().path(tool), *arguments], input=stdin, capture_output=True, cwd=cwd
        )


def run(tool: str, *arguments: str | Path, stdin: bytes = b"", cwd: Path | None = None) -> bytes:
    """Runs one of LLVM's programs and returns its stdout."""
    done = attempt(tool, *arguments, stdin=stdin, cwd=cwd)
    if done.returncode:
        # After a crash the cause comes first and a long stack dump follows.
        cause = done.stderr.partition(b"PLEASE submit a bug report")[0]
        raise ToolError(f"{tool} failed with status {done.returncode}:{last_lines(cause)}")
    return done.stdout


def clang(*arguments: str | Path, stdin: bytes = b"", cwd: Path | None = None, cxx: bool = False) -> bytes:
    """Runs clang for this machine."""
    return run("clang++" if cxx else "clang", *find().clang_flags, *arguments, stdin=stdin, cwd=cwd)
