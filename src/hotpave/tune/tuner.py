"""Spends the budget: rounds of compiling on all cores and then timing on a quiet machine, and a last, fresh trial."""

import math
import time
from collections.abc import Mapping, Sequence
from functools import partial

from hotpave.build.binary import SHIFTS
from hotpave.build.trial import Arm, compile_variant
from hotpave.model.errors import PassError
from hotpave.model.progress import Progress
from hotpave.model.recipe import Level
from hotpave.toolchain.workers import Workers
from hotpave.tune.belief import Choice, Timing
from hotpave.tune.confirm import decide, most_finalists, without_confirmation
from hotpave.tune.moves import propose
from hotpave.tune.search import Search
from hotpave.tune.subject import Decision, Hot, Subject
from hotpave.tune.trial import Effort, Measured, Slot, Trial, WrongArmsError

_LEAST_NEW_ARMS = 4
_MOST_NEW_ARMS = 14
_LEAST_RUNS = 4
_MOST_RUNS = 64
_MOST_OVERRUN = 16
"""Runs that the confirmation may take even if the budget has ended."""
_ENOUGH_TIMINGS = 60
"""Of one arm in one round. Beyond that, placement blurs more than noise does."""

Field = dict[Slot, list[tuple[Choice, int]]]
"""The variants in a trial, each with its shift."""


def least_budget(run_seconds: float) -> float:
    """One run to count calls, one round, and the confirmation."""
    return 7 * run_seconds


class Tuner:
    def __init__(
        self, trial: Trial, workers: Workers, commands: Sequence[str], run_seconds: float, progress: Progress
    ) -> None:
        self._trial = trial
        self._workers = workers
        self._commands = commands
        self._run_seconds = run_seconds
        self._progress = progress
        self._subjects: dict[Slot, Subject] = {}
        self.bugs: list[str] = []
        self.timed = 0

    def tune(self, hot: Mapping[Slot, Hot], levels: Sequence[Level], deadline: float) -> dict[Slot, Decision]:
        budget = deadline - time.monotonic()
        self._begin(hot, levels)
        searching_ends = deadline - max(0.2 * budget, _LEAST_RUNS * self._run_seconds)
        # A function that a run calls once gets one timing from it, so its rounds need many runs.
        seldom_called = sum(
            each.share for slot, each in hot.items() if 0 < self._trial.chunks(slot) < _LEAST_RUNS
        )
        runs = 3 * _LEAST_RUNS if seldom_called > 0.3 else _LEAST_RUNS
        round_seconds = max(min(budget / 8, 25), 2 * runs * self._run_seconds)
        shortest = max(round_seconds / 3, 1.5 * _LEAST_RUNS * self._run_seconds)
        # There is always one round, even if getting ready has used up a small budget.
        while self._round(max(min(round_seconds, searching_ends - time.monotonic()), shortest)):
            if searching_ends - time.monotonic() < shortest:
                break
        return self._confirm(deadline)

    def best_so_far(self) -> dict[Slot, Decision]:
        return {slot: without_confirmation(subject) for slot, subject in self._subjects.items()}

    def _begin(self, hot: Mapping[Slot, Hot], levels: Sequence[Level]) -> None:
        outcomes = self._workers.run(
            [partial(propose, each.unit, each.profile, levels) for each in hot.values()]
        )
        for (slot, each), outcome in zip(hot.items(), outcomes, strict=True):
            assert outcome
            moves, refused = (outcome.answer.moves, outcome.answer.refused) if outcome.answer else ([], [])
            self.bugs += [f"{each.unit.name}: {outcome.fault}"] if outcome.fault else []
            self.bugs += (candidate.reason for candidate in refused if candidate.verdict == "bug")
            self._subjects[slot] = Subject(each, Search(moves), refused, (*self._commands, *levels))
            self._subjects[slot].resume()
        self._compile([(slot, ()) for slot in hot])
        for subject in self._subjects.values():
            if () not in subject.codes:
                raise PassError(
                    f"{subject.hot.unit.name} cannot be compiled apart: {subject.search.faults[()]}"
                )
        baselines = {slot: subject.codes[()] for slot, subject in self._subjects.items()}
        self._trial.calibrate(baselines, {slot: each.share for slot, each in hot.items()})

    def _round(self, seconds: float) -> bool:
        """Says whether there was anything left to try."""
        began = time.monotonic()
        runs = max(_LEAST_RUNS, min(int(seconds / 2 / self._run_seconds), _MOST_RUNS))
        useful = self._runs_for(_ENOUGH_TIMINGS, dict.fromkeys(self._subjects, _MOST_NEW_ARMS // 2))
        compiling = max(seconds - max(_LEAST_RUNS, min(useful, runs)) * self._run_seconds, seconds / 3)
        again = {
            slot: [s.search.best(), *s.search.rivals(min(2, self._trial.chunks(slot)))]
            for slot, s in self._subjects.items()
        }
        self._compile([(slot, choice) for slot, choices in again.items() for choice in choices])
        ideas = self._ideas(runs)
        if not ideas:
            return False
        # However slow the machine, a round with nothing new to time would be wasted.
        new = self._compile(ideas[:_LEAST_NEW_ARMS])
        new += self._compile(ideas[_LEAST_NEW_ARMS:], began + compiling)
        field: Field = {}
        for slot, subject in self._subjects.items():
            fresh = [choice for owner, choice in new if owner == slot]
            number = 1 + max((timing.round for timing in subject.search.timings), default=-1)
            choices = dict.fromkeys([(), *again[slot], *fresh] if fresh else [()])
            field[slot] = [
                (choice, SHIFTS[number % len(SHIFTS)]) for choice in choices if choice in subject.codes
            ]
        for slot, measured in self._measure(field, runs, time.monotonic() + seconds).items():
            subject = self._subjects[slot]
            number = 1 + max((timing.round for timing in subject.search.timings), default=-1)
            results = zip(field[slot], measured.gains, measured.errors, strict=True)
            unit = subject.unit_of_gain
            subject.search.record(
                Timing(number, c, gain / unit, error / unit) for (c, _), gain, error in results
            )
            if len(measured.effects) > 1:
                subject.note_favourites([choice for choice, _ in field[slot]], measured.effects)
            subject.save()
        self.timed += len(new)
        self._progress.detail(f"{self.timed} variants timed")
        return True

    def _runs_for(self, timings: float, arms: Mapping[Slot, int]) -> int:
        """How many runs give each arm of the functions that matter this many timings."""
        wanted = [
            (timings * count + 2) / chunks
            for slot, count in arms.items()
            if count > 1 and (chunks := self._trial.chunks(slot)) and self._subjects[slot].hot.share > 0.05
        ]
        return math.ceil(max(wanted, default=0))

    def _ideas(self, runs: int) -> list[tuple[Slot, Choice]]:
        """By what each may gain for the whole program, which is in proportion to heat, for its compile time."""
        rated: list[tuple[float, Slot, Choice]] = []
        for slot, subject in self._subjects.items():
            if chunks := self._trial.chunks(slot):
                ideas = subject.search.fresh(max(1, min(_MOST_NEW_ARMS, chunks * (runs - 1) - 5)))
                # A function's own ideas keep their order.
                hopes = sorted(subject.search.hopes(ideas), reverse=True)
                worth = subject.hot.share / subject.compile_seconds
                rated += ((-worth * hope, slot, idea) for hope, idea in zip(hopes, ideas, strict=True))
        return [(slot, idea) for _, slot, idea in sorted(rated, key=lambda each: each[0])]

    def _compile(
        self, wanted: Sequence[tuple[Slot, Choice]], deadline: float = float("inf")
    ) -> list[tuple[Slot, Choice]]:
        """Returns those that gave new code."""
        wanted = [
            (slot, choice)
            for slot, choice in dict.fromkeys(wanted)
            if choice not in self._subjects[slot].codes
        ]
        subjects = [self._subjects[slot] for slot, _ in wanted]
        jobs = [
            partial(compile_variant, subject.hot.unit, subject.search.variant(choice))
            for subject, (_, choice) in zip(subjects, wanted, strict=True)
        ]
        new = []
        for subject, (slot, choice), outcome in zip(
            subjects, wanted, self._workers.run(jobs, deadline), strict=True
        ):
            if not outcome:
                continue
            subject.search.tried.add(choice)
            subject.compile_seconds = max((subject.compile_seconds + outcome.seconds) / 2, 0.1)
            if not outcome.answer:
                self._fault(subject, choice, outcome.fault)
            elif subject.add_code(choice, outcome.answer.code):
                new.append((slot, choice))
            else:
                subject.search.no_change.add(choice)
        return new

    def _fault(self, subject: Subject, choice: Choice, problem: str) -> None:
        if choice not in subject.search.faults:
            subject.search.faults[choice] = problem
            moves = ", ".join(dict.fromkeys(subject.search.moves[index].name for index in choice))
            self.bugs.append(f"{subject.hot.unit.name} with {moves or 'no change'} was dropped: {problem}")

    def _measure(self, field: Field, most_runs: int, deadline: float) -> dict[Slot, Measured]:
        """Takes the variants that go wrong out of `field`, and times the rest."""
        while True:
            arms = {
                slot: [Arm(self._subjects[slot].codes[c], shift) for c, shift in field[slot]]
                for slot in field
            }
            counts = {slot: len(own) for slot, own in arms.items()}
            runs = max(_LEAST_RUNS, min(self._runs_for(_ENOUGH_TIMINGS, counts), most_runs))
            least = min(max(_LEAST_RUNS - 1, self._runs_for(1.2, counts)), runs)
            try:
                return self._trial.measure(arms, Effort(least, runs, deadline - time.monotonic()))
            except WrongArmsError as error:
                wrong = [(slot, field[slot][arm][0]) for slot, arm in error.arms]
                if not wrong or not all(choice for _, choice in wrong):
                    raise PassError(f"with its hot functions compiled apart, {error.problem}") from None
                for slot, choice in wrong:
                    self._fault(self._subjects[slot], choice, error.problem)
                    field[slot] = [arm for arm in field[slot] if arm[0] != choice]

    def _confirm(self, deadline: float) -> dict[Slot, Decision]:
        """The search's own timings flatter its winners, since they were picked for those timings."""
        self._progress.detail("confirming the winners")
        affordable = max(_MOST_OVERRUN, int((deadline - time.monotonic()) / self._run_seconds))
        finalists = {
            slot: subject.search.finalists(
                most_finalists(affordable * self._trial.chunks(slot)),
                # Only a function that is called often has timings to spare for rivals.
                2 if self._trial.chunks(slot) >= _ENOUGH_TIMINGS else 0,
                [choice for _, choice in subject.favourites.values()],
            )
            for slot, subject in self._subjects.items()
        }
        self._compile([(slot, choice) for slot, choices in finalists.items() for choice in choices])
        field: Field = {}
        for slot, subject in self._subjects.items():
            distinct: dict[bytes, Choice] = {}
            for choice in (choice for choice in [(), *finalists[slot]] if choice in subject.codes):
                distinct.setdefault(subject.codes[choice], choice)
            field[slot] = [(choice, shift) for choice in distinct.values() for shift in SHIFTS]
        # Better a little over the budget than the whole search in vain.
        least = min(self._runs_for(1.5, {slot: len(arms) for slot, arms in field.items()}), _MOST_OVERRUN)
        runs = max(least, min(int((deadline - time.monotonic()) / self._run_seconds), 4 * _MOST_RUNS))
        measured = self._measure(field, runs, deadline)
        finalists = {
            slot: [choice for choice, _ in arms[len(SHIFTS) :: len(SHIFTS)]] for slot, arms in field.items()
        }
        # The functions share the risk by their heat, since that is what a missed gain costs.
        heat = sum(s.hot.share for slot, s in self._subjects.items() if finalists[slot])
        decisions = {}
        for slot, subject in self._subjects.items():
            tests = min(len(finalists[slot]), 2)
            risk = subject.hot.share / heat / tests if tests else 1
            decisions[slot] = decide(subject, finalists[slot], measured.get(slot), risk)
        return decisions
