"""Prints the table of docs/scheduling.md:  python -m benchmarks.hexagon [PROGRAM...]"""

import argparse
import tempfile
from pathlib import Path
from statistics import geometric_mean

from benchmarks.hexagon.peers import best_peer
from benchmarks.hexagon.programs import BENCHMARKS, LOOP_BENCHMARKS, PROGRAM_BENCHMARKS
from hotpave.model.schedule import Request
from hotpave.pipeline.schedule import schedule


def measure(name: str) -> float:
    """Prints the program's row, and returns its gain. A wrong output is an error."""
    benchmark = BENCHMARKS[name]()
    peer = best_peer(name, benchmark)
    with tempfile.TemporaryDirectory() as scratch:
        request = Request(
            sources=benchmark.sources,
            output=Path(scratch) / name,
            cflags=peer.cflags,
            train=(benchmark.train,),
            check=(benchmark.check,),
        )
        result = schedule(request)
    assert result.checked and result.verified
    before, after = result.checked.llvm.total, result.checked.result.total
    cells = (name, peer.title, f"{before:,}", f"{after:,}", f"{before / after:.2f}×")
    print(f"| {' | '.join(cells)} | {result.scheduling_seconds:.0f} s |", flush=True)
    return before / after


def main() -> None:
    parser = argparse.ArgumentParser(description="Modelled cycles on Hexagon, against LLVM's best.")
    parser.add_argument("programs", nargs="*", help=f"any of {', '.join(BENCHMARKS)}")
    names = parser.parse_args().programs or list(BENCHMARKS)
    if strange := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"there is no program {strange[0]}")
    print("| Program | LLVM's best configuration | LLVM | hotpave | Gain | Scheduling |")
    print("|---|---|--:|--:|--:|--:|")
    gains = {name: measure(name) for name in names}
    for title, group in (("loops", LOOP_BENCHMARKS), ("programs", PROGRAM_BENCHMARKS)):
        if group.keys() <= gains.keys():
            print(
                f"| **Geometric mean, {title}** | | | | **{geometric_mean(map(gains.get, group)):.2f}×** | |"
            )


if __name__ == "__main__":
    main()
