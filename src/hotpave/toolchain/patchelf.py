"""Edits what a linked file tells the dynamic loader."""

import subprocess
from importlib.metadata import files
from pathlib import Path

from hotpave.model.errors import ToolError, last_lines


def patchelf(binary: Path, output: Path, *options: str) -> None:
    program = next(file.locate() for file in files("patchelf") or () if file.name == "patchelf")
    done = subprocess.run([program, *options, "--output", output, binary], capture_output=True)
    if done.returncode:
        raise ToolError(f"patchelf failed with status {done.returncode}:{last_lines(done.stderr)}")
