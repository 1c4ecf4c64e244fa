"""Times one change to a whole program, for no longer than it takes to tell whether it is faster."""

import time
from collections.abc import Sequence

from hotpave.measure.race import Race, race
from hotpave.measure.runner import Runner, Workload
from hotpave.model.program import Binaries

WITH, WITHOUT = "with", "without"
LEAST_ROUNDS, MOST_ROUNDS = 4, 24
_STEP = 2
_WORTH_FINDING = 1.01


def duel(
    runner: Runner, changed: Binaries, unchanged: Binaries, workloads: Sequence[Workload], seconds: float
) -> Race:
    """It runs LEAST_ROUNDS rounds whatever `seconds` says."""
    deadline, contenders = time.monotonic() + seconds, {WITH: changed, WITHOUT: unchanged}
    result = race(runner, contenders, workloads, LEAST_ROUNDS)
    step_seconds = _STEP * len(contenders) * sum(each.wall_seconds for each in workloads)
    for _ in range(LEAST_ROUNDS, MOST_ROUNDS, _STEP):
        if result.problems or time.monotonic() + step_seconds > deadline:
            break
        gain = result.speedup(WITH, WITHOUT)
        if gain.low > 1 or gain.high < _WORTH_FINDING:
            break
        more = race(runner, contenders, workloads, _STEP)
        if more.problems:
            return more
        for name, times in more.seconds.items():
            for earlier, later in zip(result.seconds[name], times, strict=True):
                earlier += later
    return result
