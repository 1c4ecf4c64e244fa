"""Races hotpave against the best builds of clang, GCC and BOLT. Arguments after `--` go to hotpave."""

import argparse
import json
import sys
from collections.abc import Sequence

from benchmarks import arguments, phases, tables
from benchmarks.corpus import CASES, PROGRAMS
from benchmarks.large import command as large
from benchmarks.program import Program
from benchmarks.results import Result, Store
from hotpave.model.errors import HotpaveError
from hotpave.model.files import write_atomically

GROUPS = {"programs": PROGRAMS, "cases": CASES} | {program.name: (program,) for program in PROGRAMS + CASES}


def parse(words: Sequence[str]) -> argparse.Namespace:
    epilog = "`python -m benchmarks large` measures CPython, PostgreSQL and cppcheck."
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__, epilog=epilog)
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
    options = arguments.parse(parser, words, GROUPS)
    options.hotpave[:0] = ["--budget", options.budget] if options.budget else []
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
    tables.show(tables.tables(results, markdown=options.markdown), markdown=options.markdown)
    for line in tables.summary(results):
        print(line)
    if options.json:
        write_atomically(options.json, json.dumps(tables.as_json(results), indent=2) + "\n")


def main(words: Sequence[str]) -> int:
    if words and words[0] == "large":
        return large.main(words[1:])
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
