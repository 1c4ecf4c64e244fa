"""The steps of a benchmark run for one large program."""

import json
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks import inputs, optimize, peers, race, sources
from benchmarks.large import usage
from benchmarks.large.results import ORIGINAL, ORIGINAL_COPY, THIN, Cost, Delivery
from benchmarks.program import Program
from benchmarks.results import HOTPAVE, Store
from hotpave.model.errors import HotpaveError

# A budget of 0 would also leave out the profiles that a real run takes before it tunes.
_NO_TUNING = "0.01"


def arguments(program: Program) -> list[str]:
    checks = (word for command in peers.timed_commands(program) for word in ("--check", command))
    return [*optimize.arguments(program), *checks]


def build_peer(program: Program, store: Store) -> None:
    store.update(peer_cpu_seconds=peers.thin_cpu_seconds(program))


def run_hotpave(program: Program, store: Store, options: Sequence[str], budget: str | None) -> None:
    """Measures a run without tuning. A budget adds a second run, whose binary is the one that races."""
    store.update(error="", cost=None, delivery=None, races=[])
    store.binary.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory(prefix="optimize-") as scratch:
        sources.copy(sources.folder(program), Path(scratch) / "tree")
        peak = 0
        for seconds in filter(None, [_NO_TUNING, budget]):
            words = [*options, "--budget", seconds]
            used, report = _optimize(program, store, Path(scratch), words)
            if not store.load().cost:
                store.update(cost=_cost(used, report))
            peak = max(peak, used.peak_bytes)
            store.update(
                delivery=Delivery(
                    options=words, written=report["written"], verified=report["verified"], peak_bytes=peak
                )
            )


def run_races(program: Program, store: Store, rounds: int) -> None:
    """All contenders find their data files in the original's tree. Without hotpave's, the other two race."""
    original = peers.original(program)
    binaries = {ORIGINAL: original, THIN: peers.thin(program)}
    if store.load().delivery:
        binaries[HOTPAVE] = store.binary
    commands = (inputs.within(original.with_name("tree"), each) for each in peers.timed_commands(program))
    races = [
        race.race(workload.name, command, binaries, rounds, reference=ORIGINAL, copy=ORIGINAL_COPY)
        for workload, command in zip(program.workloads, commands, strict=True)
    ]
    store.update(races=races)


def _optimize(
    program: Program, store: Store, scratch: Path, options: Sequence[str]
) -> tuple[usage.Usage, dict[str, Any]]:
    words = ["optimize", *arguments(program), *options, "--json", "-o", store.binary]
    used = usage.measure(
        [optimize.HOTPAVE_COMMAND, *words], scratch / "tree", {"HOTPAVE_CACHE": str(scratch / "cache")}
    )
    if used.status:
        raise HotpaveError(f"hotpave optimize ended with status {used.status}")
    store.binary.with_name("hotpave.json").write_bytes(used.stdout)
    return used, json.loads(used.stdout)


def _cost(used: usage.Usage, report: dict[str, Any]) -> Cost:
    return Cost(
        cpu_seconds=used.cpu_seconds,
        compiling_seconds=report["seconds"]["compiling"],
        running_seconds=report["seconds"]["running"],
        cores=len(os.sched_getaffinity(0)),
    )
