"""`python -m benchmarks.layout`: what layout and cloning do to taken branches, text size and time."""

import argparse
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

from benchmarks import cache, inputs, peers, sources
from benchmarks.callgrind import count_branches
from benchmarks.corpus import PROGRAMS
from benchmarks.program import Argument, Encoded, Generated, Program
from benchmarks.race import race
from benchmarks.results import BOLT, O3, PGO
from hotpave.model.errors import HotpaveError
from hotpave.model.files import write_atomically
from hotpave.model.program import Source
from hotpave.model.progress import Progress
from hotpave.model.recipe import FunctionRecipe, ProgramRecipe
from hotpave.pipeline.steps import hot, study
from hotpave.pipeline.steps.layout import STAGES, build_candidates, text_bytes
from hotpave.pipeline.steps.session import open_session
from hotpave.pipeline.steps.workloads import learn_workloads
from hotpave.report import words

NAMES = ("bzip2", "lua", "mawk", "bc", "sqlite")

# Callgrind is a hundred times slower, so it gets the timed inputs at a fraction of their size.
SHRINKING = 12
SHORTER_SCRIPTS = {
    "timed.lua": {
        "queens(10": "queens(8",
        "(220)": "(90)",
        "60000": "7000",
        "250000": "20000",
        "rep(60)": "rep(5)",
    },
    "timed.bc": {"160000": "24000"},
    "long_timed.bc": {"780": "330", "21000": "5000"},
    "numeric_timed.awk": {"step < 5000": "step < 400", "50000": "5000"},
    "timed.sql": {"39999": "3999", "40000": "4000", "180000": "18000"},
}


def build(program: Program, folder: Path) -> None:
    """hotpave's build with no pass applied, at each stage of layout."""
    with tempfile.TemporaryDirectory(prefix="layout-") as scratch:
        tree = Path(scratch) / program.name
        sources.copy(sources.folder(program), tree)
        with open_session(_source(program, tree), tree, Progress()) as session:
            commands = dict.fromkeys(peers.training_commands(program), False)
            training = study.train(session, learn_workloads(session, commands, timed=False))
            bases = study.bases_of(session, training.counts)
            studied = study.cut_out(session, bases, training.workloads, hot.FOR_TUNING)
            ((name, split),) = studied.splits.items()
            functions = (FunctionRecipe(name=u.name, fingerprint=u.fingerprint) for u in split.units.values())
            recipes = {name: ProgramRecipe(functions=tuple(functions))}
            folder.mkdir(parents=True, exist_ok=True)
            for stage, made in build_candidates(session, studied, recipes, training.workloads).items():
                shutil.copy(made[name].binary, folder / stage)


def count(program: Program, folder: Path) -> dict[str, float]:
    """The program's row. Ratios are geometric means over its workloads."""
    others = peers.binaries(program)
    binaries = {PGO: others[PGO], BOLT: others[BOLT]} | {stage: folder / stage for stage in STAGES}
    runs = []
    for workload in program.workloads:
        command = inputs.command(workload.command, map(_smaller, workload.timed), others[O3])
        runs.append({name: count_branches(command, binary) for name, binary in binaries.items()})
        if len({each.output for each in runs[-1].values()}) > 1:
            raise HotpaveError(f"The builds of {program.name} print different things in `{command}`")
    taken = {name: geometric_mean(run[name].taken for run in runs) for name in binaries}
    every = {n: geometric_mean(run[n].taken + run[n].calls_and_returns for run in runs) for n in binaries}
    return {
        "BOLT": taken[BOLT] / taken[PGO],
        "no layout": taken["llvm"] / taken[PGO],
        "layout alone": taken["layout"] / taken[PGO],
        "with cloning": taken["cloning"] / taken[PGO],
        "with calls and returns": every["cloning"] / every[PGO],
        "cloning / no layout": taken["cloning"] / taken["llvm"],
        "cloning / layout alone": taken["cloning"] / taken["layout"],
        "text / no layout": text_bytes(binaries["cloning"]) / text_bytes(binaries["llvm"]),
    }


def time(program: Program, folder: Path, rounds: int) -> None:
    others = peers.binaries(program)
    binaries = {O3: others[O3], PGO: others[PGO]} | {stage: folder / stage for stage in STAGES}
    for workload, command in zip(program.workloads, peers.timed_commands(program), strict=True):
        result = race(workload.name, command, binaries, rounds)
        pairs = (("layout", "llvm"), ("cloning", "llvm"), ("cloning", PGO))
        cells = [
            "incorrect" if set(pair) & set(result.incorrect) else words.ratio(result.speedup(*pair))
            for pair in pairs
        ]
        _print_row([f"{program.name} {workload.name}", *cells])


def _source(program: Program, tree: Path) -> Source:
    if program.make:
        return Source(
            build=" && ".join(filter(None, [program.configure, program.make])), binaries=(program.binary,)
        )
    return Source(files=tuple(sources.files(program, tree)), cflags=program.cflags)


def _smaller(argument: Argument) -> Argument:
    match argument:
        case Generated():
            return replace(argument, size=argument.size // SHRINKING)
        case Encoded():
            return replace(argument, source=_smaller(argument.source))
        case Path() if argument.name in SHORTER_SCRIPTS:
            script, shorter = argument.read_text(), cache.root() / "layout" / argument.name
            for old, new in SHORTER_SCRIPTS[argument.name].items():
                script = script.replace(old, new)
            write_atomically(shorter, script)
            return shorter
    return argument


def _print_row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def _print_header(cells: Sequence[str]) -> None:
    print()
    _print_row(cells)
    _print_row(["---"] * len(cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES, metavar="PROGRAM")
    parser.add_argument("--only", choices=("build", "count", "time"), help="run one phase")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument(
        "--results", type=Path, default=cache.root() / "layout", help="where the binaries are kept"
    )
    options = parser.parse_args()
    known = {program.name: program for program in PROGRAMS}
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"there is no program {unknown[0]}")
    folders = {known[name]: options.results / name for name in options.names}
    if options.only in (None, "build"):
        for program, folder in folders.items():
            build(program, folder)
    if options.only in (None, "count"):
        rows = {program.name: count(program, folder) for program, folder in folders.items()}
        columns = list(rows[options.names[0]])
        rows["geometric mean"] = {
            each: geometric_mean(row[each] for row in rows.values()) for each in columns
        }
        _print_header(["Program", *columns])
        for name, row in rows.items():
            _print_row([name, *(f"{ratio:.3f}" for ratio in row.values())])
    if options.only in (None, "time"):
        _print_header(["Workload", "layout alone / no layout", "cloning / no layout", f"cloning / {PGO}"])
        for program, folder in folders.items():
            time(program, folder, options.rounds)


if __name__ == "__main__":
    main()
