"""Races hotpave against the best builds of clang, GCC and BOLT. Arguments after `--` go to hotpave."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from benchmarks import cache, phases, tables
from benchmarks.corpus import CASES, PROGRAMS
from benchmarks.program import Program
from benchmarks.results import Result, Store
from hotpave.model.errors import HotpaveError
from hotpave.model.files import write_atomically

GROUPS = {"programs": PROGRAMS, "cases": CASES} | {program.name: (program,) for program in PROGRAMS + CASES}


def parse(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"all by default: {', '.join(GROUPS)}")
    parser.add_argument("--budget", metavar="SECONDS", help="hotpave's time for tuning each program")
    parser.add_argument("--rounds", type=int, default=15, metavar="N", help="timed runs of each binary (15)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results, with every timing")
    parser.add_argument("--markdown", action="store_true", help="print the tables as Markdown")
    parser.add_argument(
        "--results", type=Path, default=cache.root() / "results", metavar="DIR", help="where results are kept"
    )
    only = parser.add_mutually_exclusive_group()
    for flag, steps, meaning in (
        ("--peers-only", ["peers"], "build the peers and the inputs"),
        ("--optimize-only", ["peers", "optimize"], "run hotpave, and race later"),
        ("--race-only", ["peers", "race"], "race the binaries of an earlier run"),
        ("--table-only", [], "print the results of earlier runs"),
        ("--show", ["show"], "print a program's folders, commands and peers"),
    ):
        only.add_argument(flag, dest="steps", action="store_const", const=steps, help=meaning)
    parser.set_defaults(steps=["peers", "optimize", "race"])
    split = words.index("--") if "--" in words else len(words)
    options = parser.parse_intermixed_args(words[:split])
    options.hotpave = [*(["--budget", options.budget] if options.budget else []), *words[split + 1 :]]
    if unknown := [name for name in options.names if name not in GROUPS]:
        parser.error(f"unknown name {unknown[0]}; choose from {', '.join(GROUPS)}")
    if options.rounds < 2:
        parser.error("an interval needs at least 2 rounds")
    return options


def run_steps(program: Program, store: Store, options: argparse.Namespace) -> None:
    actions = {
        "peers": lambda: phases.build_peers(program),
        "optimize": lambda: phases.run_hotpave(program, store, options.hotpave),
        "race": lambda: phases.run_races(program, store, options.rounds),
        "show": lambda: print(phases.describe(program)),
    }
    for step in options.steps:
        print(f"{program.name}: {step}", file=sys.stderr)
        actions[step]()


def report(results: Sequence[Result], options: argparse.Namespace) -> None:
    plain = options.markdown or not sys.stdout.isatty()
    console = Console(width=1000 if plain else None, color_system=None if plain else "auto", markup=False)
    for title, table in tables.tables(results, markdown=options.markdown):
        print(f"{title}:")
        console.print(table)
    for line in tables.summary(results):
        print(line)
    if options.json:
        write_atomically(options.json, json.dumps(tables.as_json(results), indent=2) + "\n")


def main(words: Sequence[str]) -> int:
    options = parse(words)
    results = []
    for program in dict.fromkeys(program for name in options.names or GROUPS for program in GROUPS[name]):
        store = Store(options.results, program)
        try:
            run_steps(program, store, options)
        except HotpaveError as error:
            results.append(store.blank.model_copy(update={"error": str(error)}))
        else:
            if options.steps not in (["peers"], ["show"]):
                results.append(store.load())
    report(results, options)
    return int(any(result.error or result.incorrect for result in results))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
