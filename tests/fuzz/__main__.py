"""Forces hotpave's passes on random programs, trained on one input and compared with an ordinary build on others."""

import argparse
import sys
from collections import Counter
from itertools import chain, count
from pathlib import Path

from fuzz import ledger
from fuzz.mutants import MUTANTS, pass_of
from fuzz.programs import HOST, SOURCES, generator_of, source_of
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
    parser.add_argument(
        "--machine", choices=sorted({HOST, "aarch64"}), default=HOST, help="another runs under qemu"
    )
    parser.add_argument("--out", type=Path, help="for results and reproducers (out/fuzz/MACHINE)")
    parser.add_argument("--again", action="store_true", help="also run the seeds that have passed before")
    parser.add_argument("--mutants", action="store_true", help="remove guards, and see that it gets noticed")
    options = parser.parse_args()
    options.out = options.out or Path("out/fuzz", options.machine)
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
    # Only x86-64 has CPU levels.
    names = passes or [name for name in FORCEABLE if name != "cpu-clone" or options.machine == "x86_64"]
    least, again = (
        options.least or 0,
        f" --machine {options.machine}" + f" --passes {options.passes}" * bool(passes),
    )
    try:
        for outcome in outcomes(chain(jobs, topping_up(path, names, least)), passes, machine=options.machine):
            ledger.append(path, outcome)
            if outcome.verdict != "same":
                folder = save_reproducer(outcome, options.out, again, options.machine)
                print(f"{ledger.headline(outcome)} ({folder})", flush=True)
    except KeyboardInterrupt:
        print("Interrupted. The same command goes on from here.")
    results = list(ledger.read(path).values())
    print(ledger.summary(results, FORCEABLE))
    fired = ledger.fired(results)
    return all(each.verdict != "failed" for each in results) and all(fired[name] >= least for name in names)


def hunt_mutants(options):
    caught = True
    for name, mutant in MUTANTS.items():
        is_wanted = not options.passes or not {name, pass_of(name)}.isdisjoint(options.passes.split(","))
        if is_wanted and mutant.machine in ("", HOST, "aarch64"):
            tried, outcome = hunt(name, options.seeds)
            caught &= bool(outcome)
            result = f"caught by program {tried}: {ledger.headline(outcome)}" if outcome else "NOT CAUGHT"
            print(f"{name}: {result}", flush=True)
    return caught


if __name__ == "__main__":
    given = parse()
    sys.exit(not (hunt_mutants if given.mutants else campaign)(given))
