"""Runs the commands that fetch and build the benchmarks."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from hotpave.model.errors import HotpaveError, last_lines


def run(*command: str | Path, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> bytes:
    """The stdout of a command that has to succeed."""
    try:
        done = subprocess.run(
            command, cwd=cwd, env={**os.environ, **(env or {})}, stdin=subprocess.DEVNULL, capture_output=True
        )
    except FileNotFoundError as error:
        raise HotpaveError(f"{error.filename} was not found") from error
    if done.returncode:
        words = " ".join(map(str, command))
        raise HotpaveError(f"`{words}` failed:{last_lines(done.stderr or done.stdout)}")
    return done.stdout
