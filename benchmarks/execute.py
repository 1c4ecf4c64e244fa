"""Runs one workload on one binary."""

import hashlib
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks import inputs

CPU_LIMIT_SECONDS = 120


@dataclass(frozen=True)
class Outcome:
    seconds: float
    """CPU time, in the program and in the kernel."""
    status: int
    digest: str | None
    """Of stdout and the files in `{out}`."""

    @property
    def crashed(self) -> bool:
        """From 126 up, the shell reports a signal or a program that could not start."""
        return not 0 <= self.status < 126


def execute(command: str, binary: Path, *, digest: bool = False) -> Outcome:
    """Without `digest` stdout is thrown away, which keeps a pipe's cost out of the time."""
    with tempfile.TemporaryDirectory(prefix="out-") as out:
        script = f"ulimit -t {CPU_LIMIT_SECONDS}; {inputs.fill(command, binary, Path(out))}"
        quiet = subprocess.DEVNULL
        stdout = subprocess.PIPE if digest else quiet
        with subprocess.Popen(
            ["sh", "-c", script], stdin=quiet, stdout=stdout, stderr=quiet, cwd=out
        ) as shell:
            output = hashlib.file_digest(shell.stdout, "sha256") if shell.stdout else None
            _, status, usage = os.wait4(shell.pid, 0)
        if output:
            for file in sorted(filter(Path.is_file, Path(out).rglob("*"))):
                output.update(bytes(file.relative_to(out)) + hashlib.sha256(file.read_bytes()).digest())
    seconds = usage.ru_utime + usage.ru_stime
    return Outcome(seconds, os.waitstatus_to_exitcode(status), output and output.hexdigest())
