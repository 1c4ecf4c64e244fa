"""Speed-ups from paired timings.

The centre is the Hodges-Lehmann estimate of the logarithms of the ratios, and the interval is the one
that belongs to Wilcoxon's signed-rank test. Neither minds a few runs that something else disturbed.
"""

import math
import statistics
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, combinations_with_replacement

from hotpave.model.timing import Interval

TAIL = 0.025
EXACT_PAIRS = 50
CLOCK_TICK = 1e-6
# Ranks cannot reach 95% with fewer than six pairs. These are Student's quantiles, by the number of pairs.
STUDENT = {2: 12.706, 3: 4.303, 4: 3.182, 5: 2.776}


def paired_ratio(slower: Sequence[float], faster: Sequence[float]) -> Interval:
    """How many times longer `slower` takes than `faster`, whose runs were made side by side."""
    logs = [math.log(max(a, CLOCK_TICK) / max(b, CLOCK_TICK)) for a, b in zip(slower, faster, strict=True)]
    if len(logs) < 2:
        raise ValueError("an interval needs at least two pairs")
    averages = sorted((a + b) / 2 for a, b in combinations_with_replacement(logs, 2))
    centre = statistics.median(averages)
    if len(logs) in STUDENT:
        mean = statistics.fmean(logs)
        margin = STUDENT[len(logs)] * statistics.stdev(logs) / math.sqrt(len(logs))
        low, high = min(mean - margin, centre), max(mean + margin, centre)
    else:
        rank = _critical_rank(len(logs))
        low, high = averages[rank], averages[-1 - rank]
    return Interval(estimate=math.exp(centre), low=math.exp(low), high=math.exp(high))


@cache
def _critical_rank(pairs: int) -> int:
    """The largest signed-rank sum that chance stays at or below no more often than TAIL."""
    total = pairs * (pairs + 1) // 2
    if pairs > EXACT_PAIRS:
        deviation = math.sqrt(total * (2 * pairs + 1) / 12)
        return math.floor(statistics.NormalDist(total / 2, deviation).inv_cdf(TAIL) - 0.5)
    ways = [1] + [0] * total
    for rank in range(1, pairs + 1):
        for rank_sum in range(total, rank - 1, -1):
            ways[rank_sum] += ways[rank_sum - rank]
    return sum(count <= TAIL * 2**pairs for count in accumulate(ways)) - 1
