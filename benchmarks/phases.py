"""The steps of a benchmark run for one program."""

import shlex
from collections.abc import Sequence

from benchmarks import optimize, peers, race, sources
from benchmarks.program import Program
from benchmarks.results import HOTPAVE, Store
from hotpave import toolchain
from hotpave.model.errors import HotpaveError


def build_peers(program: Program) -> None:
    peers.binaries(program)
    peers.timed_commands(program)


def run_hotpave(program: Program, store: Store, options: Sequence[str]) -> None:
    """Replaces the program's saved result, so that no figure outlives its binary."""
    store.clear()
    try:
        optimization = optimize.optimize(program, store.binary, options)
    except HotpaveError as error:
        store.update(error=str(error))
        return
    binaries = peers.binaries(program) | {HOTPAVE: store.binary}
    sizes = {name: race.size(binary) for name, binary in binaries.items()}
    store.update(optimization=optimization, sizes=sizes)


def run_races(program: Program, store: Store, rounds: int) -> None:
    """The peers race alone where hotpave has not been run."""
    result = store.load()
    if result.error:
        return
    binaries = peers.binaries(program) | ({HOTPAVE: store.binary} if result.optimization else {})
    races = [
        race.race(workload.name, command, binaries, rounds)
        for workload, command in zip(program.workloads, peers.timed_commands(program), strict=True)
    ]
    store.update(races=races)


def describe(program: Program) -> str:
    """What it takes to experiment with the program by hand."""
    built = peers.plain(program).with_name("tree")
    llvm = toolchain.find()
    clang = shlex.join([str(llvm.path("clang")), *llvm.clang_flags])
    facts = [
        ("sources", sources.folder(program)),
        ("hotpave", shlex.join(["hotpave", "optimize", *optimize.arguments(program)])),
        ("with generated files", built),
        ("compile there", f"{clang} -O3 -w {sources.compiler_arguments(program, built)}"),
        *(("train", command) for command in peers.training_commands(program)),
        *(("time", command) for command in peers.timed_commands(program)),
        *peers.binaries(program).items(),
    ]
    return "\n".join(f"{label}: {fact}" for label, fact in facts)
