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


def paired_ratio(slower: Sequence[float], faster: Sequence[float], tail: float = TAIL) -> Interval:
    """How many times longer `slower` takes than `faster`, whose runs were made side by side.

    The truth lies below the interval no more often than `tail`, and likewise above it.
    """
    logs = [math.log(max(a, CLOCK_TICK) / max(b, CLOCK_TICK)) for a, b in zip(slower, faster, strict=True)]
    if len(logs) < 2:
        raise ValueError("an interval needs at least two pairs")
    averages = sorted((a + b) / 2 for a, b in combinations_with_replacement(logs, 2))
    centre = statistics.median(averages)
    if (rank := _critical_rank(len(logs), tail)) < 0:
        # Ranks cannot be that sure with so few pairs, so this is Student's interval.
        from scipy.special import stdtrit

        mean = statistics.fmean(logs)
        margin = stdtrit(len(logs) - 1, 1 - tail) * statistics.stdev(logs) / math.sqrt(len(logs))
        low, high = min(mean - margin, centre), max(mean + margin, centre)
    else:
        low, high = averages[rank], averages[-1 - rank]
    return Interval(estimate=math.exp(centre), low=math.exp(low), high=math.exp(high))


@cache
def _critical_rank(pairs: int, tail: float) -> int:
    """The largest signed-rank sum that chance stays at or below no more often than `tail`."""
    total = pairs * (pairs + 1) // 2
    if pairs > EXACT_PAIRS:
        deviation = math.sqrt(total * (2 * pairs + 1) / 12)
        return math.floor(statistics.NormalDist(total / 2, deviation).inv_cdf(tail) - 0.5)
    ways = [1] + [0] * total
    for rank in range(1, pairs + 1):
        for rank_sum in range(total, rank - 1, -1):
            ways[rank_sum] += ways[rank_sum - rank]
    return sum(count <= tail * 2**pairs for count in accumulate(ways)) - 1
