"""Prints the table of docs/scheduling.md:  python -m benchmarks.hexagon [PROGRAM...]"""

import argparse
import tempfile
from pathlib import Path
from statistics import geometric_mean

from benchmarks.hexagon import peers
from benchmarks.hexagon.programs import BENCHMARKS, LOOP_BENCHMARKS, PROGRAM_BENCHMARKS
from hotpave.schedule.command import schedule
from hotpave.schedule.model import Request


def measure(name: str, search: bool) -> float:
    """Prints the program's row, and returns its gain. A wrong output is an error."""
    benchmark = BENCHMARKS[name]()
    best = peers.search(name, benchmark) if search else peers.BEST[name]
    with tempfile.TemporaryDirectory() as scratch:
        request = Request(
            sources=benchmark.sources,
            output=Path(scratch) / name,
            cflags=peers.cflags(name, benchmark, best),
            train=(benchmark.train,),
            check=(benchmark.check,),
        )
        result = schedule(request)
    assert result.checked and result.verified
    before, after = result.checked.llvm.total, result.checked.result.total
    cells = (name, ", ".join(best), f"{before:,}", f"{after:,}", f"{before / after:.2f}×")
    print(f"| {' | '.join(cells)} | {result.scheduling_seconds:.0f} s |", flush=True)
    return before / after


def main() -> None:
    parser = argparse.ArgumentParser(description="Modelled cycles on Hexagon, against LLVM's best.")
    parser.add_argument("programs", nargs="*", help=f"any of {', '.join(BENCHMARKS)}")
    parser.add_argument("--search", action="store_true", help="search for LLVM's best configuration again")
    arguments = parser.parse_args()
    names = arguments.programs or list(BENCHMARKS)
    if strange := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"there is no program {strange[0]}")
    print("| Program | LLVM's best configuration | LLVM | hotpave | Gain | Scheduling |")
    print("|---|---|--:|--:|--:|--:|")
    gains = {name: measure(name, arguments.search) for name in names}
    for title, group in (("loops", LOOP_BENCHMARKS), ("programs", PROGRAM_BENCHMARKS)):
        if group.keys() <= gains.keys():
            print(
                f"| **Geometric mean, {title}** | | | | **{geometric_mean(map(gains.get, group)):.2f}×** | |"
            )


if __name__ == "__main__":
    main()
