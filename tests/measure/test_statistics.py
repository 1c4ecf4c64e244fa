import math
import random

import pytest

from hotpave.measure.statistics import paired_ratio


@pytest.mark.parametrize("pairs", [5, 6, 11, 60])
def test_the_interval_holds_the_truth_nineteen_times_in_twenty(pairs):
    noise = random.Random(pairs)
    hits = 0
    for _ in range(600):
        load = [noise.uniform(1, 2) for _ in range(pairs)]
        ratio = paired_ratio([1.2 * time * math.exp(noise.gauss(0, 0.05)) for time in load], load)
        assert ratio.low <= ratio.estimate <= ratio.high
        hits += ratio.low <= 1.2 <= ratio.high
    assert 0.93 <= hits / 600 <= 0.985


def test_one_disturbed_run_does_not_move_the_estimate():
    ratio = paired_ratio([1.1] * 10 + [9], [1.0] * 11)
    assert (ratio.low, ratio.estimate) == pytest.approx((1.1, 1.1))


def test_swapping_the_two_inverts_the_ratio():
    first, second = [1, 1.3, 0.9, 1.2, 1.1, 1.05, 1.4], [1, 1.1, 1, 1, 0.8, 1, 1]
    there, back = paired_ratio(first, second), paired_ratio(second, first)
    assert (there.estimate * back.estimate, there.low * back.high) == pytest.approx((1, 1))
