"""Measures what hotpave costs on large programs, and races the result. Arguments after `--` go to hotpave."""

import argparse
import json
import shlex
import sys
from collections.abc import Sequence

from benchmarks import arguments, sources
from benchmarks.large import phases
from benchmarks.large.corpus import LARGE
from benchmarks.large.results import LargeResult
from benchmarks.large.tables import tables
from benchmarks.program import Program
from benchmarks.results import Store
from benchmarks.tables import failures, show
from hotpave.model.errors import HotpaveError
from hotpave.model.files import write_atomically

NAMED = {program.name: program for program in LARGE}
PHASES = ("peer", "optimize", "race")


def parse(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks large", description=__doc__)
    parser.add_argument(
        "--only",
        action="append",
        choices=[*PHASES, "table", "show"],
        help="run this phase, only print the saved results, or print the folder and command for work by hand",
    )
    return arguments.parse(parser, words, NAMED)


def run(program: Program, options: argparse.Namespace) -> LargeResult:
    store = Store(options.results, program, LargeResult)
    command = ["hotpave", "optimize", *phases.arguments(program)]
    actions = {
        "peer": lambda: phases.build_peer(program, store),
        "optimize": lambda: phases.run_hotpave(program, store, options.hotpave, options.budget),
        "race": lambda: phases.run_races(program, store, options.rounds),
        "show": lambda: print(f"sources: {sources.folder(program)}\nhotpave: {shlex.join(command)}"),
    }
    for phase in (each for each in actions if each in (options.only or PHASES)):
        print(f"{program.name}: {phase}", file=sys.stderr)
        try:
            actions[phase]()
        except HotpaveError as error:
            if phase == "optimize":
                store.update(error=str(error))
            return store.load().model_copy(update={"error": str(error)})
    return store.load()


def main(words: Sequence[str]) -> int:
    options = parse(words)
    results = [run(NAMED[name], options) for name in dict.fromkeys(options.names or NAMED)]
    show(tables(results, markdown=options.markdown), markdown=options.markdown)
    for line in failures(results):
        print(line)
    if options.json:
        dumped = [result.model_dump() for result in results]
        write_atomically(options.json, json.dumps({"results": dumped}, indent=2) + "\n")
    return int(any(result.failed for result in results))
