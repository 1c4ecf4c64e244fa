"""Runs programs in a long-lived process, and starts another when a pass crashes or hangs it."""

import faulthandler
import multiprocessing
import os
import resource
import shutil
import signal
import tempfile
import traceback
from contextlib import closing, nullcontext
from itertools import islice
from pathlib import Path
from random import Random

from fuzz.ledger import WRONG, Outcome
from fuzz.machines import HERE, Machine
from fuzz.mutants import FAULTS, MUTANTS, Mutant, pass_of, suits
from fuzz.programs import HOST, generate
from hotpave.model.recipe import LEVELS

_PROGRAM_SECONDS = 15
"""Of CPU time in hotpave itself, after which a pass counts as hung."""
_PATIENCE = 12
"""So many times as long by the clock, it counts as deadlocked."""
_PROGRAMS_A_PROCESS = 100
_MOST_IN_A_HUNT = 40


def outcomes(jobs, passes=(), mutant=None, seconds=_PROGRAM_SECONDS, machine=HOST):
    """An Outcome for each pair of a source and a seed. No passes means all."""
    jobs = iter(jobs)
    job = next(jobs, None)
    while job:
        with tempfile.TemporaryDirectory(prefix="hotpave-fuzz-") as folder:
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            process = context.Process(
                target=_serve, args=(theirs, Path(folder), passes, mutant, seconds, machine)
            )
            with (MUTANTS | FAULTS)[mutant].on_path(Path(folder)) if mutant else nullcontext():
                process.start()
            theirs.close()
            try:
                ours.recv()
                for _ in range(_PROGRAMS_A_PROCESS):
                    ours.send(job)
                    outcome = _await(ours, process, job, Path(folder), seconds)
                    yield outcome
                    if not (job := next(jobs, None)) or not process.is_alive():
                        break
            finally:
                process.kill()
                process.join()


def _await(connection, process, job, folder, seconds):
    if not connection.poll(_PATIENCE * seconds):
        os.kill(process.pid, signal.SIGXCPU)
    try:
        return connection.recv()
    except EOFError:
        process.join()
        cause = "hung" if process.exitcode == -signal.SIGXCPU else f"crashed with status {process.exitcode}"
        return Outcome(*job, "failed", f"hotpave {cause}", details=(folder / "crash").read_text())


def _serve(connection, folder, passes, mutant, seconds, machine):
    # A cache of its own keeps thousands of programs out of the user's.
    os.environ["HOTPAVE_CACHE"] = str(folder / "cache")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    crash = (folder / "crash").open("w")
    faulthandler.enable(crash)
    faulthandler.register(signal.SIGXCPU, crash, chain=True)
    from fuzz import road
    from fuzz.forks import Forks
    from hotpave.tune.force import FORCEABLE

    if isinstance(planted := (MUTANTS | FAULTS).get(mutant), Mutant):
        planted.planted().start()
    forks = Forks(folder)
    target = Machine(machine, folder)
    connection.send("ready")
    while True:
        source, seed = connection.recv()
        began, forks.seconds = os.times(), 0
        limit = int(began.user + began.system) + 1 + seconds
        resource.setrlimit(resource.RLIMIT_CPU, (limit, resource.getrlimit(resource.RLIMIT_CPU)[1]))
        outcome = _attempt(road, source, seed, target, list(passes or FORCEABLE))
        outcome.seconds = round(sum(os.times()[:4]) - sum(began[:4]) + forks.seconds, 2)
        connection.send(outcome)


def _attempt(road, source, seed, machine, passes):
    try:
        applied = road.try_case(
            generate(source, seed, machine.name), source, machine, Random(f"plan {seed}"), passes
        )
    except road.Unusable as error:
        return Outcome(source, seed, "unusable", str(error))
    except road.Failure as failure:
        steps = "".join(f"{step.function}: {step.what}\n" for step in failure.culprits)
        recipe = (
            failure.recipe.model_dump_json(by_alias=True, exclude_defaults=True) if failure.recipe else ""
        )
        names = sorted({"cpu-clone" if step.name in LEVELS else step.name for step in failure.culprits})
        return Outcome(source, seed, "failed", failure.problem, culprits=names, details=f"{steps}\n{recipe}")
    except Exception as error:
        return Outcome(source, seed, "failed", str(error), details=traceback.format_exc())
    return Outcome(source, seed, "same", applied=dict(+applied))


def hunt(mutant, seeds):
    """How many programs it took, and the one that went wrong through the mutant's pass, if any did."""
    source, machine = MUTANTS[mutant].source, MUTANTS[mutant].machine or HOST
    jobs = ((source, seed) for seed in seeds if suits(MUTANTS[mutant], seed))
    tried, name = 0, pass_of(mutant)
    with closing(outcomes(islice(jobs, _MOST_IN_A_HUNT), [name], mutant, machine=machine)) as results:
        for tried, outcome in enumerate(results, 1):
            # A mutant that only makes hotpave fail has shown nothing.
            if name in outcome.culprits and outcome.problem.startswith(WRONG):
                return tried, outcome
    return tried, None


def save_reproducer(outcome, folder, arguments, machine=HOST):
    """`arguments` are those of the campaign that decide what is forced."""
    folder = folder / f"{outcome.source}-{outcome.seed}"
    folder.mkdir(parents=True, exist_ok=True)
    case = generate(outcome.source, outcome.seed, machine)
    for file in case.files:
        (folder / file.name).write_text(file.text)
    for name in [case.harness, "harness.h"] * bool(case.harness) + ["preloaded.c"] * case.preloads:
        shutil.copy(HERE / name, folder)
    flags = "".join(f"{file.name}: {' '.join(file.flags)}\n" for file in case.files)
    (folder / "failure.txt").write_text(
        f"{outcome.problem}\n\n{flags}"
        f"Again: make fuzz ARGS='{outcome.seed} --again --source {outcome.source}{arguments}'\n\n{outcome.details}\n"
    )
    return folder
