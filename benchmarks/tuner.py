"""Measures the tuner itself.

python -m benchmarks.tuner plain bzip2    # against rebuilding and timing one variant at a time
python -m benchmarks.tuner identical      # how often it claims a gain among identical variants
"""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks import corpus, peers, sources
from hotpave.build.binary import SHIFTS, build
from hotpave.build.trial import Arm, TrialLinker, compile_variant
from hotpave.measure.race import race
from hotpave.model.errors import HotpaveError
from hotpave.model.progress import Progress
from hotpave.model.recipe import FunctionRecipe, ProgramRecipe, Variant
from hotpave.model.settings import Settings
from hotpave.pipeline.steps import choose, hot
from hotpave.pipeline.steps.session import open_session
from hotpave.pipeline.steps.study import bases_of, cut_out, deepen, train
from hotpave.pipeline.steps.workloads import learn_workloads
from hotpave.profile.table import DEEPER_PROBES
from hotpave.tune.confirm import decide
from hotpave.tune.moves import Move, propose, variant_of
from hotpave.tune.search import Search
from hotpave.tune.subject import Decision, Subject
from hotpave.tune.track import LocalTrack
from hotpave.tune.trial import Effort, Trial
from hotpave.versions.levels import levels_of_this_machine

PLAIN_ROUNDS = 3
PLAIN_MARGIN = 1.003


def studied(session, settings, probes):
    commands = dict.fromkeys(settings.check, True) | dict.fromkeys(settings.train, False)
    training = train(session, learn_workloads(session, commands, timed=True))
    bases = bases_of(session, training.counts)
    study = cut_out(session, bases, training.trained_on, hot.FOR_TUNING)
    return training, deepen(session, study, training.trained_on, probes)


def built(session, study, decisions, purpose):
    ((name, split),) = study.splits.items()
    functions = [
        FunctionRecipe(name=each.unit.name, fingerprint="", variants=decision.variants, shift=decision.shift)
        for slot, each in study.hot.items()
        for decision in [decisions.get(slot, Decision())]
    ]
    build(split, ProgramRecipe(functions=tuple(functions)), session.path(name, purpose), Progress())
    return {name: session.path(name, purpose)}


def one_at_a_time(session, study, workloads, seconds):
    """Greedy, with the tuner's own candidates in the tuner's own order. Its clock is CPU time."""
    began, running, tried = sum(os.times()[:4]), 0.0, 0
    levels = levels_of_this_machine()[1:]
    moves = [
        (s, move) for s, each in study.hot.items() for move in propose(each.unit, each.profile, levels).moves
    ]
    moves.sort(key=lambda pair: -study.hot[pair[0]].share * pair[1].promise)
    chosen, decisions = {slot: {} for slot in study.hot}, {}
    best = built(session, study, decisions, "best")
    for slot, move in moves:
        if sum(os.times()[:4]) - began + running > seconds:
            break
        attempt = chosen[slot] | {move.group: move}
        variant = variant_of(attempt.values())
        variants = tuple(dict.fromkeys([variant.model_copy(update={"level": "baseline"}), variant]))
        try:
            candidate = built(session, study, decisions | {slot: Decision(variants)}, f"attempt-{tried}")
        except HotpaveError:
            continue
        tried += 1
        result = race(session.runner, {"best": best, "candidate": candidate}, workloads, PLAIN_ROUNDS)
        running += sum(sum(times) for each in result.seconds.values() for times in each)
        if not result.problems and result.speedup("candidate", "best").estimate > PLAIN_MARGIN:
            best, chosen[slot], decisions[slot] = candidate, attempt, Decision(variants)
    print(f"one at a time: {tried} of {len(moves)} candidates timed in {seconds:.0f} s", flush=True)
    return best


def against_plain(name, seconds):
    program = next(each for each in corpus.PROGRAMS if each.name == name)
    settings = Settings.of(
        {
            "build": program.make,
            "binary": program.binary,
            "train": peers.training_commands(program),
            "check": peers.timed_commands(program),
        }
    )
    root = sources.folder(program)
    with open_session(settings.source(root), root, Progress()) as session:
        training, study = studied(session, settings, DEEPER_PROBES)
        decisions, _ = choose.by_timing(session, study, training.trained_on, settings, seconds)
        contenders = {
            "tuner": built(session, study, decisions, "tuned"),
            "unchanged": built(session, study, {}, "same"),
        }
        print("tuner: done", flush=True)
        # Neither may profit from what the other has compiled.
        with tempfile.TemporaryDirectory() as os.environ["HOTPAVE_CACHE"]:
            contenders["one at a time"] = one_at_a_time(session, study, training.trained_on, 10 * seconds)
        result = race(session.runner, contenders, [each for each in training.workloads if each.held_out], 9)
    for winner, rival in (("tuner", "unchanged"), ("one at a time", "unchanged"), ("tuner", "one at a time")):
        gain = result.speedup(winner, rival)
        print(f"{name}: {winner} over {rival}: {gain.estimate:.3f} ({gain.low:.3f} to {gain.high:.3f})")


def among_identical(repeats):
    """Each time, three finalists that are the baseline's own code face the confirmation, at fresh addresses."""
    root = Path(__file__).parent / "cases"
    settings = Settings.of({"sources": "partition.c", "train": "{bin} 1 30"})
    with open_session(settings.source(root), root, Progress()) as session:
        training, study = studied(session, settings, ())
        ((name, split),) = study.splits.items()
        linker = TrialLinker(split, study.rests[name], session.path(name, "trial"))
        track = LocalTrack({name: linker.output}, {name: linker.counters}, session.runner, training.workloads)
        trial = Trial({name: linker}, track)
        codes = {slot: compile_variant(each.unit, Variant()).code for slot, each in study.hot.items()}
        trial.calibrate(codes, {slot: each.share for slot, each in study.hot.items()})
        slot = max(study.hot, key=lambda each: study.hot[each].share)
        subject = Subject(study.hot[slot], Search([Move("no-unroll", str(n), 0.1) for n in range(3)]), [], [])
        claims = 0
        for repeat in range(repeats):
            # Bytes after an object's end change nothing but its digest, which names its copy.
            copies = [Arm(codes[slot] + bytes(4 * repeat + n), shift) for n in range(4) for shift in SHIFTS]
            arms = {each: [Arm(code, 0)] for each, code in codes.items()} | {slot: copies}
            measured = trial.measure(arms, Effort(4, 4, 0))[slot]
            claims += decide(subject, [(0,), (1,), (2,)], measured, risk=1 / 2).saved is not None
    print(f"a gain was claimed in {claims} of {repeats} runs")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("experiment", choices=["plain", "identical"])
    parser.add_argument("program", nargs="?", default="bzip2", choices=["bzip2", "libgsm"])
    parser.add_argument(
        "--budget", type=float, default=60, help="the tuner's; the plain search gets ten times that"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as os.environ["HOTPAVE_CACHE"]:
        if arguments.experiment == "plain":
            against_plain(arguments.program, arguments.budget)
        else:
            among_identical(100)


if __name__ == "__main__":
    main()
