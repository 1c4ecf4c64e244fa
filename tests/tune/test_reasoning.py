"""The tuner's reasoning, on timings drawn from a known truth."""

from dataclasses import replace

import numpy as np
import pytest

from hotpave.build.binary import SHIFTS
from hotpave.model.recipe import Change
from hotpave.tune.belief import Timing
from hotpave.tune.chunks import estimate, make_schedule
from hotpave.tune.confirm import decide, most_finalists
from hotpave.tune.moves import Move
from hotpave.tune.search import Search
from hotpave.tune.subject import Hot, Subject
from hotpave.tune.trial import Measured


def timed(gains, chunks, runs, random):
    """Chunks of very different cost, on a machine that changes pace by 30% and is interrupted now and then."""
    schedule = make_schedule(len(gains), chunks, runs, random)
    cost = random.lognormal(-7, 0.7, chunks)
    phase = np.arange(runs * chunks).reshape(runs, chunks) / 150 + random.uniform(0, 6)
    pace = 1 + 0.3 * (np.sin(phase) > 0) * (chunks > 100)
    noise = random.lognormal(0, 0.03, schedule.shape) * (1 + 2 * (random.random(schedule.shape) < 0.01))
    return estimate(
        cost * pace * noise * np.exp(-np.array(gains))[schedule], schedule, len(gains), whole_calls=True
    )


def moves(count):
    return [Move("pass", str(site), 0.03, change=Change(name="pass", site=site)) for site in range(count)]


def test_a_few_runs_tell_many_variants_apart():
    truth = [0, 0.02, -0.02, 0.1, -0.5, 0, 0.01, 0.005]
    effects = timed(truth, chunks=500, runs=4, random=np.random.default_rng(1))
    assert effects.gains - effects.gains[0] == pytest.approx(truth, abs=0.012)
    assert effects.errors.max() < 0.008


@pytest.mark.parametrize(("chunks", "runs"), [(400, 4), (8, 8), (1, 24)])
def test_identical_variants_are_seldom_called_a_gain_and_a_real_gain_is(chunks, runs):
    random = np.random.default_rng(2)
    subject = Subject(Hot("program", None, None, 1.0), Search(moves(1)), [], [])

    def is_kept(gain):
        effects = timed([0] * len(SHIFTS) + [gain] * len(SHIFTS), chunks, runs, random)
        return decide(subject, [(0,)], Measured([effects], [1.0]), risk=1).saved is not None

    assert sum(is_kept(0) for _ in range(100)) <= 5
    assert sum(is_kept(0.15) for _ in range(20)) >= 17


def test_a_gain_at_one_placement_chooses_that_placement_and_credits_no_pass():
    subject = Subject(Hot("program", None, None, 1.0), Search(moves(1)), [], [])
    effects = timed([0, 0, 0.12, 0, 0.12, 0, 0, 0], chunks=400, runs=4, random=np.random.default_rng(3))
    decision = decide(subject, [(0,)], Measured([effects], [1.0]), risk=1)
    assert (decision.saved, decision.shift) == (None, SHIFTS[2])


def searched(truth, count, rounds):
    search, random = Search(moves(count)), np.random.default_rng(4)
    for number in range(rounds):
        choices = dict.fromkeys([(), search.best(), *search.rivals(2), *search.fresh(10)])
        search.record(Timing(number, c, truth(set(c)) + random.normal(0, 0.005), 0.005) for c in choices)
    return set(search.best())


def test_the_search_finds_the_few_good_moves_among_many():
    effects = dict.fromkeys(range(0, 30, 4), -0.05) | {7: 0.08, 18: 0.04, 25: 0.15}
    best = searched(lambda chosen: sum(effects.get(move, 0) for move in chosen), count=30, rounds=7)
    assert {move for move in best if move in effects} == {7, 18, 25}


def test_the_search_finds_moves_that_pay_only_together():
    assert {2, 5} <= searched(
        lambda chosen: 0.3 * ({2, 5} <= chosen) - 0.03 * (3 in chosen), count=8, rounds=5
    )


def test_vector_code_is_first_tried_on_the_widest_level():
    levels = [Move(level, "level", 0.15, level=level) for level in ("x86-64-v3", "x86-64-v4")]
    vectors = Move("vectors", "loop", 0.1, change=Change(name="vectors", site=1), may_vectorize=True)
    assert (1, 2) in Search(
        [*levels, vectors, *moves(3), replace(vectors, name="other", group="other")]
    ).fresh(8)


@pytest.mark.parametrize("runs", [16, 17, 23, 40])
def test_a_function_that_is_called_once_has_no_more_finalists_than_can_be_told_apart(runs):
    count = most_finalists(runs)
    subject = Subject(Hot("program", None, None, 1.0), Search(moves(count)), [], [])
    effects = timed(np.repeat([0, *[0.5] * count], len(SHIFTS)), 1, runs, np.random.default_rng(runs))
    assert decide(subject, [(move,) for move in range(count)], Measured([effects], [1.0]), risk=0.5).saved


def test_where_workloads_disagree_both_winners_stay():
    subject, random = (
        Subject(Hot("program", None, None, 1.0), Search(moves(3)), [], []),
        np.random.default_rng(5),
    )
    effects = [
        timed(np.repeat(gains, len(SHIFTS)), 400, 4, random) for gains in ([0, 0.3, 0, 0.1], [0, 0, 0.2, 0.1])
    ]
    decision = decide(subject, [(0,), (1,), (2,)], Measured(effects, [0.5, 0.5]), risk=1)
    assert [variant.changes[0].site for variant in decision.variants] == [0, 1]
