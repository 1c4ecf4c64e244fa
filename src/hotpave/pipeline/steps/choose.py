"""Where a recipe's decisions come from: the tuner, or `--force`."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial

from hotpave.build.trial import TrialLinker
from hotpave.measure.runner import Workload
from hotpave.model.errors import PassError
from hotpave.model.recipe import LEVELS, Level
from hotpave.model.settings import Settings
from hotpave.pipeline.steps.session import Session
from hotpave.pipeline.steps.study import Study
from hotpave.toolchain.parallel import together
from hotpave.toolchain.workers import Answer, Workers, cores
from hotpave.tune.cluster import Cluster
from hotpave.tune.confirm import merge
from hotpave.tune.force import force_and_optimize
from hotpave.tune.parcel import ImmovableError, pack
from hotpave.tune.subject import Decision
from hotpave.tune.track import LocalTrack
from hotpave.tune.trial import Slot, Trial
from hotpave.tune.tuner import Tuner, least_budget
from hotpave.versions.levels import levels_of_this_machine

INTERRUPTED = "Interrupted: verifying the best result so far. Press Ctrl-C again to give up."
_WORTH_PROCESSES = 5000
"""Blocks times passes. That is a few seconds of Python, and starting the processes takes one."""


def by_force(
    session: Session, study: Study, names: Sequence[str], levels: Sequence[Level]
) -> dict[Slot, Decision]:
    session.progress.step("Applying the passes")
    slots = sorted(study.hot, key=lambda slot: -len(study.hot[slot].profile.blocks))
    jobs = [partial(force_and_optimize, study.hot[slot], names, levels) for slot in slots]
    work = len(names) * sum(len(each.profile.blocks) for each in study.hot.values())
    answers = _in_processes(jobs, session) if work > _WORTH_PROCESSES and cores() > 1 else together(*jobs)
    decisions = dict.fromkeys(study.hot, Decision())
    for slot, (decision, optimized) in zip(slots, answers, strict=True):
        decisions[slot] = decision
        study.hot[slot].unit.optimized.update(optimized)
    return decisions


def _in_processes(jobs: Sequence[Callable[[], Answer]], session: Session) -> list[Answer]:
    with closing(Workers(min(cores(), len(jobs)))) as workers:
        session.progress.watch(lambda: f"{workers.finished} of {len(jobs)} functions")
        outcomes = list(filter(None, workers.run(jobs, patience=None)))
    if faults := [outcome.fault for outcome in outcomes if outcome.fault]:
        raise PassError(faults[0])
    return [outcome.answer for outcome in outcomes if outcome.answer]


def lack_of_budget(budget: float, workloads: Sequence[Workload]) -> str | None:
    least = least_budget(sum(each.wall_seconds for each in workloads if not each.held_out))
    return f"these workloads need a budget of {math.ceil(least)} s" if budget < least else None


def by_timing(
    session: Session, study: Study, workloads: Sequence[Workload], settings: Settings, budget: float
) -> tuple[dict[Slot, Decision], bool]:
    """Also says whether Ctrl-C cut the search short."""
    run_seconds = sum(workload.wall_seconds for workload in workloads)
    if lack := lack_of_budget(budget, workloads):
        session.notes.append(f"Nothing was tuned: {lack}.")
    if lack or not study.hot:
        return {}, False
    deadline = time.monotonic() + budget
    session.progress.step("Tuning", budget)
    with ExitStack() as stack:
        benches = _benches(session, study, workloads, settings.cluster, stack)
        commands = [workload.command for workload in workloads]
        tuners = {
            top: Tuner(trial, workers, commands, run_seconds, session.progress)
            for top, (trial, workers) in benches.items()
        }

        def tune(top: Level) -> dict[Slot, Decision]:
            levels = [
                each
                for each in LEVELS[1 : LEVELS.index(top) + 1]
                if not settings.level or each in settings.level
            ]
            return tuners[top].tune(study.hot, levels, deadline)

        try:
            return merge(dict(zip(tuners, _side_by_side(tune, list(tuners)), strict=True))), False
        except KeyboardInterrupt:
            session.progress.note(INTERRUPTED)
            return merge({top: tuner.best_so_far() for top, tuner in tuners.items()}), True
        finally:
            session.bugs += (bug for tuner in tuners.values() for bug in tuner.bugs)


def _side_by_side(
    tune: Callable[[Level], dict[Slot, Decision]], tops: list[Level]
) -> list[dict[Slot, Decision]]:
    """The first stays in this thread, where Ctrl-C arrives. The others end when their cluster is closed."""
    pool = ThreadPoolExecutor(len(tops))
    others = [pool.submit(tune, top) for top in tops[1:]]
    pool.shutdown(wait=False)
    return [tune(tops[0]), *(future.result() for future in others)]


def _benches(
    session: Session, study: Study, workloads: Sequence[Workload], address: str | None, stack: ExitStack
) -> dict[Level, tuple[Trial, Workers]]:
    """Where to compile and time for each kind of CPU, by the widest level that it has."""

    def linkers(top: Level) -> dict[str, TrialLinker]:
        return {
            name: TrialLinker(split, study.rests[name], session.path(name, f"trial-{top}"))
            for name, split in study.splits.items()
        }

    def here(workers: Workers) -> dict[Level, tuple[Trial, Workers]]:
        own = linkers(top := levels_of_this_machine()[-1])
        binaries, sheets = (
            {n: each.output for n, each in own.items()},
            {n: each.counters for n, each in own.items()},
        )
        return {top: (Trial(own, LocalTrack(binaries, sheets, session.runner, workloads)), workers)}

    if not address:
        return here(stack.enter_context(closing(Workers())))
    cluster = stack.enter_context(closing(Cluster(address)))
    try:
        parcel = pack(session.capture.workspace, workloads)
    except ImmovableError as error:
        session.notes.append(f"The cluster only compiles, and the workloads run here: {error}.")
        return here(cluster.workers(cluster.levels))
    benches = {}
    for top in cluster.levels:
        own = linkers(top)
        benches[top] = (Trial(own, cluster.track(top, parcel, own)), cluster.workers([top]))
    return benches
