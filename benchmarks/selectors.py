"""What the selectors of `hotpave clone` cost, and how well they choose: python -m benchmarks.selectors"""

import argparse
import os
import platform
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from hotpave.cloning.command import clone

SOURCES = Path(__file__).parent / "selection"
BRANCHING = "-O3 -mllvm -x86-cmov-converter-force-all"
SELECTING = "-O3 -mllvm -x86-cmov-converter=false -mllvm -disable-cgp-select2branch"
TRAINING = ["{bin} 1 1 2000 40", "{bin} 2 128 2000 20", "{bin} 3 4 500 20 100 500 10 160 6000 10"]
# Another seed, and other limits, lengths and orders than in training.
HELD_OUT = "9 2 3000 200 120 1200 80 3 900 160 140 4000 80"


def build(source, clones, output, **options):
    clone([SOURCES / source], spec={"clone": clones}, output=output, **options)
    return output


def run_pinned(*command):
    core = {max(os.sched_getaffinity(0))}
    return subprocess.run(
        command, capture_output=True, text=True, check=True, preexec_fn=lambda: os.sched_setaffinity(0, core)
    )


def overhead(folder, rounds):
    clones = [
        {"function": "round_robin", "options": "-O3", "copies": 10, "select": "round-robin"},
        {"function": "cpu", "options": ["-O3", "-O3 -march=native"], "select": "cpu"},
        {"function": "adaptive", "options": ["-O3", "-O2"], "select": "adaptive"},
    ]
    binary = build("overhead.c", clones, folder / "overhead")
    # Where a process happens to be loaded moves these figures more than anything within it does.
    runs = [batches(binary) for _ in range(rounds)]
    long, tiny = (np.median([run[name] for run in runs]) for name in ("long_plain", "tiny_plain"))
    costs = [100 * (np.median(run["round_robin"] / run["long_plain"]) - 1) for run in runs]
    print(f"ten clones, round-robin: {spread(costs)}% on a call of {long:.0f} ns")
    for name in ("cpu", "adaptive"):
        costs = [np.median(run[name] - run["tiny_plain"]) for run in runs]
        print(f"{name}: {spread(costs)} ns on a call of {tiny:.2f} ns")


def batches(binary):
    times = {}
    for name, nanoseconds in map(str.split, run_pinned(binary).stdout.splitlines()):
        times.setdefault(name, []).append(float(nanoseconds))
    return {name: np.array(each) for name, each in times.items()}


def spread(values):
    return f"{np.median(values):+.2f} ({min(values):+.2f} to {max(values):+.2f})"


def phases(folder, rounds):
    selectors = {
        "branch": {"select": "fixed", "use": 0},
        "select": {"select": "fixed", "use": 1},
        "adaptive": {"select": "adaptive"},
        "learned": {"select": "learned"},
    }
    binaries = {
        name: build(
            "phases.c",
            [{"function": "hash_below", "options": [BRANCHING, SELECTING], **selector}],
            folder / name,
            train=TRAINING if name == "learned" else (),
        )
        for name, selector in selectors.items()
    }
    runs = [
        {name: run_pinned(path, *HELD_OUT.split()) for name, path in binaries.items()} for _ in range(rounds)
    ]
    if len({run.stdout for each in runs for run in each.values()}) > 1:
        raise SystemExit("incorrect: the outputs differ")
    seconds = {
        name: np.median([[float(word) for word in each[name].stderr.split()] for each in runs], axis=0)
        for name in binaries
    }
    perfect = np.minimum(seconds["branch"], seconds["select"]).sum()
    print(f"perfect choice: {perfect:.3f} s")
    for name, each in seconds.items():
        print(f"{name}: {each.sum():.3f} s, {each.sum() / perfect - 1:+.1%} (phases: {each.round(3)})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        overhead(Path(folder), rounds)
        if platform.machine() == "x86_64":
            phases(Path(folder), rounds)


if __name__ == "__main__":
    main()
