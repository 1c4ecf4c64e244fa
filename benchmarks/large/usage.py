"""Measures the CPU time and memory of a command together with every process that it starts."""

import ctypes
import multiprocessing
import os
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36
_SAMPLE_SECONDS = 0.2


@dataclass(frozen=True)
class Usage:
    status: int
    stdout: bytes
    cpu_seconds: float
    peak_bytes: int
    """The largest sampled sum of proportional set sizes, in which a shared page counts once."""


def measure(command: Sequence[str | Path], cwd: Path, env: Mapping[str, str]) -> Usage:
    """Returns when the last process has ended. The meter is a process apart, so that it has no other children."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as meter:
        return meter.submit(_watch, command, cwd, {**os.environ, **env}).result()


def _watch(command: Sequence[str | Path], cwd: Path, env: Mapping[str, str]) -> Usage:
    # Workers that outlive their parent would go to init, and their time with them.
    if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1)):
        raise OSError(ctypes.get_errno(), "cannot adopt orphaned processes")
    statuses, cpu_seconds, peak = {}, 0.0, 0
    with (
        tempfile.TemporaryFile() as stdout,
        subprocess.Popen(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=stdout) as process,
    ):
        with suppress(ChildProcessError):
            while True:
                pid, status, usage = os.wait4(-1, os.WNOHANG)
                if pid:
                    statuses.setdefault(pid, os.waitstatus_to_exitcode(status))
                    cpu_seconds += usage.ru_utime + usage.ru_stime
                else:
                    peak = max(peak, sum(map(_proportional_bytes, _descendants())))
                    time.sleep(_SAMPLE_SECONDS)
        stdout.seek(0)
        return Usage(statuses[process.pid], stdout.read(), cpu_seconds, peak)


def _descendants() -> list[int]:
    children = defaultdict(list)
    for folder in filter(lambda each: each.name.isdigit(), Path("/proc").iterdir()):
        with suppress(OSError):
            parent = int((folder / "stat").read_bytes().rpartition(b")")[2].split()[1])
            children[parent].append(int(folder.name))
    found = children.pop(os.getpid(), [])
    for pid in found:
        found += children.pop(pid, [])
    return found


def _proportional_bytes(pid: int) -> int:
    """A process that has just ended has none."""
    with suppress(ProcessLookupError, FileNotFoundError, PermissionError):
        for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines():
            if line.startswith("Pss:"):
                return int(line.split()[1]) * 1024
    return 0
