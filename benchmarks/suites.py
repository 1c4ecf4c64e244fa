"""Runs the programs' own test suites on binaries that have every pass forced."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks import peers, sources
from benchmarks.corpus import PROGRAMS
from benchmarks.large.corpus import LARGE
from benchmarks.optimize import HOTPAVE_COMMAND
from benchmarks.program import Program, Suite
from benchmarks.shell import run
from hotpave.model.errors import HotpaveError
from hotpave.passes.table import PASSES
from hotpave.versions.levels import capped, levels_of_this_machine

SUITES = {program.name: (program, program.suite) for program in PROGRAMS + LARGE if program.suite}


def install_forced(program: Program, suite: Suite, tree: Path) -> tuple[list[Path], dict[str, int]]:
    """Builds the tree and puts forced binaries into it. Says which files they are, and what was applied."""
    build = suite.make or " && ".join(filter(None, [program.configure, program.make]))
    run("sh", "-c", build, cwd=tree)
    words = ["--build", build, "--binary", suite.binary or program.binary]
    for command in peers.training_commands(program):
        words += ["--train", command.replace("{bin}", suite.start)]
    report = json.loads(
        run(HOTPAVE_COMMAND, "optimize", *words, "--force=all", "--install", "--json", cwd=tree)
    )
    if report["written"] == "original":
        raise HotpaveError("hotpave delivered the original, so there is no forced binary to test")
    if report["bugs"] or PASSES.keys().isdisjoint(report["applied"]):
        raise HotpaveError(report["bugs"][0] if report["bugs"] else "no pass fired")
    return [tree / each for each in report["outputs"]], report["applied"]


def check(program: Program, suite: Suite) -> str:
    """The suite runs at the two CPU levels whose code has the forced changes."""
    levels = dict.fromkeys(["baseline", levels_of_this_machine()[-1]])
    with tempfile.TemporaryDirectory(prefix="suite-") as scratch:
        tree = Path(scratch) / program.name
        sources.copy(sources.folder(program), tree)
        files, applied = install_forced(program, suite, tree)
        forced = {file: file.read_bytes() for file in files}
        for level in levels:
            for file, content in forced.items():
                file.write_bytes(capped(content, level))
            run("sh", "-c", suite.command, cwd=tree)
            if any(file.read_bytes() != capped(content, level) for file, content in forced.items()):
                raise HotpaveError("the suite built the program again, so it did not test hotpave's")
    counts = ", ".join(f"{name} {count}" for name, count in applied.items())
    return f"passes at {' and '.join(levels)} with {len(PASSES.keys() & applied)} passes applied: {counts}"


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.suites", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"all by default: {', '.join(SUITES)}")
    names, failed = parser.parse_args().names or SUITES, False
    if unknown := [name for name in names if name not in SUITES]:
        parser.error(f"{unknown[0]} has no suite; choose from {', '.join(SUITES)}")
    for name in names:
        try:
            print(f"{name}: {check(*SUITES[name])}", flush=True)
        except HotpaveError as error:
            print(f"{name}: FAILED: {error}", flush=True)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
