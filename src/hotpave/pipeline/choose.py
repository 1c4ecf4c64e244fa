"""Where a recipe's decisions come from: the tuner, or `--force`."""

import math
import time
from collections.abc import Sequence
from contextlib import closing

from hotpave.build.parallel import in_parallel
from hotpave.build.trial import TrialLinker
from hotpave.measure.runner import Workload
from hotpave.model.recipe import Level
from hotpave.model.settings import Settings
from hotpave.pipeline.session import Session
from hotpave.pipeline.study import Study
from hotpave.tune.force import force
from hotpave.tune.subject import Decision
from hotpave.tune.trial import Slot, Trial
from hotpave.tune.tuner import Tuner, least_budget
from hotpave.tune.workers import Workers
from hotpave.versions.levels import levels_of_this_machine

INTERRUPTED = "Interrupted: verifying the best result so far. Press Ctrl-C again to give up."


def by_force(
    session: Session, study: Study, names: Sequence[str], levels: Sequence[Level]
) -> dict[Slot, Decision]:
    session.progress.step("Applying the passes")
    return dict(
        zip(study.hot, in_parallel(lambda hot: force(hot, names, levels), study.hot.values()), strict=True)
    )


def by_timing(
    session: Session, study: Study, workloads: Sequence[Workload], settings: Settings, budget: float
) -> tuple[dict[Slot, Decision], bool]:
    """Also says whether Ctrl-C cut the search short."""
    run_seconds = sum(workload.wall_seconds for workload in workloads)
    if budget < (least := least_budget(run_seconds)):
        session.notes.append(f"Nothing was tuned: these workloads need a budget of {math.ceil(least)} s.")
    if budget < least or not study.hot:
        return {}, False
    deadline = time.monotonic() + budget
    session.progress.step("Tuning", budget)
    levels = [
        level for level in levels_of_this_machine()[1:] if not settings.level or level in settings.level
    ]
    with closing(Workers()) as workers:
        linkers = {
            name: TrialLinker(split, study.rests[name], session.path(name, "trial"))
            for name, split in study.splits.items()
        }
        commands = [workload.command for workload in workloads]
        tuner = Tuner(
            Trial(linkers, session.runner, workloads), workers, commands, run_seconds, session.progress
        )
        try:
            return tuner.tune(study.hot, levels, deadline), False
        except KeyboardInterrupt:
            session.progress.note(INTERRUPTED)
            return tuner.best_so_far(), True
        finally:
            session.bugs += tuner.bugs
