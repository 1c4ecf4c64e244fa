"""Forces hotpave's passes on random programs, trained on one input and compared with plain clang on others."""

import argparse
import sys
from collections import Counter
from itertools import chain, count
from pathlib import Path

from fuzz import ledger
from fuzz.mutants import MUTANTS, pass_of
from fuzz.programs import SOURCES, generator_of, source_of
from fuzz.worker import hunt, outcomes, save_reproducer


def seeds(text):
    first, _, end = text.partition(":")
    return range(int(first), int(end or int(first) + 1))


def parse():
    parser = argparse.ArgumentParser(prog="make fuzz ARGS=", description=__doc__)
    parser.add_argument("seeds", nargs="?", type=seeds, help="SEED or FIRST:END (0:2000)")
    parser.add_argument(
        "--least",
        type=int,
        metavar="N",
        help="then go on until each pass fired in N programs (100 without seeds)",
    )
    parser.add_argument("--source", choices=SOURCES, help="take programs from this generator only")
    parser.add_argument("--passes", default="", help="force only these, with commas between them")
    parser.add_argument("--out", type=Path, default=Path("out/fuzz"), help="for results and reproducers")
    parser.add_argument("--again", action="store_true", help="also run the seeds that have passed before")
    parser.add_argument("--mutants", action="store_true", help="remove guards, and see that it gets noticed")
    options = parser.parse_args()
    if options.seeds is None:
        options.seeds, options.least = range(2000), 100 if options.least is None else options.least
    return options


def topping_up(path, names, least):
    """Programs from the generator of whichever pass has fired least. It gives up on one that seldom does."""
    tries = Counter()
    while True:
        done = ledger.read(path)
        fired = ledger.fired(done.values())
        if not (short := [name for name in names if fired[name] < least and tries[name] < 20 * least]):
            return
        name = min(short, key=fired.__getitem__)
        tries[name] += 1
        jobs = ((generator_of(name), seed) for seed in count())
        yield next(job for job in jobs if job not in done)


def campaign(options):
    from hotpave.tune.force import FORCEABLE

    path = options.out / "results.jsonl"
    done = {} if options.again else ledger.read(path)
    jobs = [(options.source or source_of(seed), seed) for seed in options.seeds]
    jobs = [job for job in jobs if job not in done or done[job].verdict == "failed"]
    passes = options.passes.split(",") if options.passes else []
    names, least = passes or FORCEABLE, options.least or 0
    try:
        for outcome in outcomes(chain(jobs, topping_up(path, names, least)), passes):
            ledger.append(path, outcome)
            if outcome.verdict != "same":
                folder = save_reproducer(
                    outcome, options.out, f" --passes {options.passes}" if passes else ""
                )
                print(f"{ledger.headline(outcome)} ({folder})", flush=True)
    except KeyboardInterrupt:
        print("Interrupted. The same command goes on from here.")
    results = list(ledger.read(path).values())
    print(ledger.summary(results, FORCEABLE))
    fired = ledger.fired(results)
    return all(each.verdict != "failed" for each in results) and all(fired[name] >= least for name in names)


def hunt_mutants(options):
    caught = True
    for name in MUTANTS:
        if not options.passes or pass_of(name) in options.passes.split(","):
            tried, outcome = hunt(name, options.seeds)
            caught &= bool(outcome)
            result = f"caught by program {tried}: {ledger.headline(outcome)}" if outcome else "NOT CAUGHT"
            print(f"{name}: {result}", flush=True)
    return caught


if __name__ == "__main__":
    given = parse()
    sys.exit(not (hunt_mutants if given.mutants else campaign)(given))
