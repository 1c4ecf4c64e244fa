"""Rules that look at their timings more than once keep their error rate, on timings drawn from a known truth."""

import math
import random
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from hotpave.measure import duel as duels
from hotpave.measure.duel import WITH, WITHOUT, duel
from hotpave.measure.runner import Run
from hotpave.measure.statistics import TAIL
from hotpave.model.progress import Progress
from hotpave.pipeline.steps.verify import final_race

TRIES = 2000


@dataclass(frozen=True)
class Work:
    wall_seconds: float = 1
    held_out: bool = False


class Machine:
    """A contender is its true time."""

    def __init__(self, noise):
        self.random, self.noise, self.runs = random.Random(1), noise, 0

    def run(self, workload, seconds):
        self.runs += 1
        return Run(seconds * math.exp(self.random.gauss(0, self.noise)), None)


@pytest.mark.parametrize(("noise", "seconds"), [(0.05, 1000), (0.005, 1000), (0.05, 9), (0.05, 22)])
def test_a_duel_seldom_calls_identical_builds_a_win(monkeypatch, noise, seconds):
    machine = Machine(noise)
    monkeypatch.setattr(duels, "time", SimpleNamespace(monotonic=lambda: machine.runs))
    gains = [duel(machine, 1, 1, [Work()], seconds).speedup(WITH, WITHOUT) for _ in range(TRIES)]
    # The allowance is two standard errors of the simulation itself.
    assert sum(gain.low > 1 for gain in gains) <= TAIL * TRIES + 2 * math.sqrt(TAIL * TRIES)
    assert sum(gain.high < 1 for gain in gains) <= TAIL * TRIES + 2 * math.sqrt(TAIL * TRIES)


@pytest.mark.parametrize(("truth", "most_rounds"), [(1.03, 18), (1.3, 5)])
def test_a_duel_finds_a_gain_and_a_large_one_at_once(truth, most_rounds):
    machine = Machine(0.02)
    wins = sum(duel(machine, 1, truth, [Work()], 1000).speedup(WITH, WITHOUT).low > 1 for _ in range(200))
    assert wins >= 190 and machine.runs <= 200 * 2 * most_rounds


@pytest.mark.parametrize("seconds", [0.1, 10], ids=["it may be repeated", "it is too long for that"])
def test_the_final_race_seldom_prefers_an_identical_build(seconds):
    session = SimpleNamespace(runner=Machine(0.05), progress=Progress(), original_road="original")

    def wins(time, tries):
        finishes = (
            final_race(session, {"hotpave": time, "original": 1}, [Work(seconds)]) for _ in range(tries)
        )
        return sum(finish.winner == "hotpave" for finish in finishes)

    assert wins(1, 3 * TRIES) <= TAIL * 3 * TRIES + 2 * math.sqrt(TAIL * 3 * TRIES)
    assert wins(0.8, 200) >= 195
