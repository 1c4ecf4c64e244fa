"""Times one change to a whole program, for no longer than it takes to tell whether it is faster."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from hotpave.measure.race import Race, race
from hotpave.measure.runner import Runner, Workload
from hotpave.measure.statistics import TAIL
from hotpave.model.program import Binaries

WITH, WITHOUT = "with", "without"
LEAST_ROUNDS, MOST_ROUNDS = 4, 24
_STEP = 2
_WORTH_FINDING = 1.01
_EARLY_LOOKS = {4: 0.003, 8: 0.004, 14: 0.004}
"""Each look at the interval is a chance of a false win, so each has a part of TAIL. The last gets what is left."""


def duel(
    runner: Runner,
    changed: Binaries,
    unchanged: Binaries,
    workloads: Sequence[Workload],
    seconds: float,
    handicaps: Mapping[Workload, float] | None = None,
) -> Race:
    """It runs LEAST_ROUNDS rounds whatever `seconds` says. `handicaps` are added to the times with the change."""
    deadline, contenders = time.monotonic() + seconds, {WITH: changed, WITHOUT: unchanged}
    result = Race({name: [[] for _ in workloads] for name in contenders}, {})
    step_seconds = _STEP * len(contenders) * sum(each.wall_seconds for each in workloads)
    unspent = TAIL
    for rounds in range(_STEP, MOST_ROUNDS + 1, _STEP):
        step = race(runner, contenders, workloads, _STEP)
        if step.problems:
            return step
        for index, workload in enumerate(workloads):
            handicap = (handicaps or {}).get(workload, 0)
            result.seconds[WITH][index] += (each + handicap for each in step.seconds[WITH][index])
            result.seconds[WITHOUT][index] += step.seconds[WITHOUT][index]
        is_late = rounds >= LEAST_ROUNDS and time.monotonic() + step_seconds > deadline
        if is_late or rounds == MOST_ROUNDS:
            break
        if tail := _EARLY_LOOKS.get(rounds):
            gain = (look := replace(result, tail=tail)).speedup(WITH, WITHOUT)
            if gain.low > 1 or gain.high < _WORTH_FINDING:
                return look
            unspent -= tail
    return replace(result, tail=unspent)
