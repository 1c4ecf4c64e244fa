"""Finds the time that a workload spends in code that hotpave does not build.

A sample stops a running process for a moment, and reads its program counter from /proc. That needs
neither hardware counters nor anything linked into the program.
"""

import contextlib
import os
import signal
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from hotpave.capture.warden import descendants
from hotpave.measure.runner import Runner, Workload

INTERVAL_SECONDS = 0.004
STOP_SECONDS = 0.02
FEWEST_SAMPLES = 8
NOTABLE_SHARE = 0.3
KERNEL = "the kernel"


def outside_shares(runner: Runner, workload: Workload) -> dict[str, float]:
    """Each other library's or program's share of the CPU time, largest first. It takes one run."""
    workspace = runner.workspace
    samples: Counter[str] = Counter()
    done = threading.Event()

    def sample() -> None:
        while not done.wait(INTERVAL_SECONDS):
            for process in descendants(workspace.warden) if workspace.warden else ():
                with contextlib.suppress(OSError):
                    samples.update(list(_sample(process)))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        runner.rehearse(workload)
    finally:
        done.set()
        sampler.join()
    ours = {workspace.users_path(path) for paths in workspace.places.values() for path in paths}
    shares: Counter[str] = Counter()
    for file, count in samples.items():
        if workspace.users_path(Path(file)) not in ours:
            shares[Path(file).name] += count
    total = samples.total()
    return {name: count / total for name, count in shares.most_common()} if total >= FEWEST_SAMPLES else {}


def outside_notes(runner: Runner, workloads: Sequence[Workload]) -> list[str]:
    """A sentence for each workload whose time largely goes elsewhere."""
    notes = []
    for workload in workloads:
        for name, share in outside_shares(runner, workload).items():
            if share >= NOTABLE_SHARE:
                notes.append(
                    f"About {round(share, 1):.0%} of the time of `{workload.command}` goes to {name}, "
                    "which hotpave does not optimize."
                )
    return notes


def _sample(process: int) -> Iterator[str]:
    """The file that each running thread of a process is in."""
    threads = [thread for thread in Path(f"/proc/{process}/task").iterdir() if _is_running(thread)]
    if not threads:
        return
    os.kill(process, signal.SIGSTOP)
    try:
        states = [_stopped_state(thread) for thread in threads]
    finally:
        os.kill(process, signal.SIGCONT)
    mappings = Path(f"/proc/{process}/maps").read_text(errors="surrogateescape").splitlines()
    for state in filter(None, states):
        yield _file_at(int(state[-1], 16), mappings) if state[0] == "-1" else KERNEL


def _is_running(thread: Path) -> bool:
    return (thread / "stat").read_bytes().rpartition(b")")[2].split()[0] == b"R"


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
