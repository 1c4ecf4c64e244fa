"""Finds the time that a workload spends in code that hotpave does not build.

A sample stops a running process for a moment, and reads its program counter from /proc. That needs
neither hardware counters nor anything linked into the program.
"""

import contextlib
import os
import signal
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from hotpave.measure.runner import Runner, Workload
from hotpave.measure.threads import Working, watching

INTERVAL_SECONDS = 0.004
STOP_SECONDS = 0.2
FEWEST_SAMPLES = 8
KERNEL = "the kernel"


def outside_shares(runner: Runner, workload: Workload) -> dict[Path, float]:
    """Each other library's or program's share of the CPU time, largest first. It takes one run."""
    workspace = runner.workspace
    samples: Counter[str] = Counter()
    with watching(workspace, INTERVAL_SECONDS, lambda working: samples.update(_sample(working))):
        runner.rehearse(workload)
    ours = {workspace.users_path(path) for paths in workspace.places.values() for path in paths}
    total = samples.total()
    # A process tends to give up its core in a system call, so the kernel gets more samples than it has time.
    del samples[KERNEL]
    shares = {workspace.users_path(Path(file)): count / total for file, count in samples.most_common()}
    return {file: share for file, share in shares.items() if file not in ours and total >= FEWEST_SAMPLES}


def _sample(working: Working) -> Iterator[str]:
    for process, threads in working.items():
        # A thread that has only queued since its last sample would count for more than its time.
        if advanced := [thread for thread, ticks in threads.items() if ticks]:
            with contextlib.suppress(OSError):
                yield from _files(process, advanced)


def _files(process: int, threads: Iterable[Path]) -> Iterator[str]:
    """The file that each thread is in."""
    os.kill(process, signal.SIGSTOP)
    try:
        states = [_stopped_state(thread) for thread in threads]
    finally:
        os.kill(process, signal.SIGCONT)
    mappings = Path(f"/proc/{process}/maps").read_text(errors="surrogateescape").splitlines()
    for state in filter(None, states):
        yield _file_at(int(state[-1], 16), mappings) if state[0] == "-1" else KERNEL


def _stopped_state(thread: Path) -> list[str]:
    """The number of the system call, or -1, and last the program counter."""
    deadline = time.monotonic() + STOP_SECONDS
    while time.monotonic() < deadline:
        if (state := (thread / "syscall").read_text().split()) != ["running"]:
            return state
        time.sleep(1e-4)
    return []


def _file_at(address: int, mappings: list[str]) -> str:
    for mapping in mappings:
        span, *fields = mapping.split(maxsplit=5)
        start, end = (int(bound, 16) for bound in span.split("-"))
        if start <= address < end:
            return fields[4] if len(fields) > 4 else "generated code"
    return KERNEL
