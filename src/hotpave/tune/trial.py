"""Times the arms of all hot functions at once, by running the workloads on the trial binaries."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hotpave.build import trial as sheet
from hotpave.build.trial import Arm, TrialLinker
from hotpave.measure.runner import Run, Runner, Workload
from hotpave.model.errors import PassError
from hotpave.tune.chunks import Effects, Floats, Indices, estimate, make_schedule

_WHOLE_RUN, _COUNT_CALLS = 0, -1
# Long enough for the branch predictor to settle on a variant, short enough for the machine to keep its pace.
_CHUNK_SECONDS = 0.001


class Slot(NamedTuple):
    """A hot function: its program, and its place among that program's units."""

    program: str
    unit: int


class Cut(NamedTuple):
    """How one workload's calls of one function are cut into chunks."""

    period: int
    chunks: int


@dataclass(frozen=True)
class Measured:
    """One function's arms, in each workload that calls it."""

    effects: Sequence[Effects]
    covers: Sequence[float]
    """The part of the time of all workloads, each weighing the same, that the effects apply to."""

    @property
    def gains(self) -> Floats:
        """In the speed of the whole program."""
        gains: Floats = np.sum(
            [each.gains * cover for each, cover in zip(self.effects, self.covers, strict=True)], axis=0
        )
        return gains

    @property
    def errors(self) -> Floats:
        squares = [(each.errors * cover) ** 2 for each, cover in zip(self.effects, self.covers, strict=True)]
        errors: Floats = np.sqrt(np.sum(squares, axis=0))
        return errors


class WrongArmsError(Exception):
    def __init__(self, arms: Sequence[tuple[Slot, int]], problem: str) -> None:
        self.arms = arms
        self.problem = problem


Plan = dict[Slot, tuple[int, Indices]]
"""For one run: each function's period and schedule. Functions that are left out use their first arm."""


class Trial:
    def __init__(
        self, linkers: Mapping[str, TrialLinker], runner: Runner, workloads: Sequence[Workload]
    ) -> None:
        self._linkers = linkers
        self._runner = runner
        self._workloads = workloads
        self._arms: Mapping[Slot, Sequence[Arm]] = {}
        self._cuts: list[dict[Slot, Cut]] = []
        self._random = np.random.default_rng()

    def load(self, arms: Mapping[Slot, Sequence[Arm]]) -> None:
        """Every function's first arm is its baseline."""
        self._arms = arms
        for name, linker in self._linkers.items():
            linker.link([arms[slot] for slot in sorted(arms) if slot.program == name])

    def calibrate(self, shares: Mapping[Slot, float]) -> None:
        """Counts the calls that reach each dispatcher."""
        for workload in self._workloads:
            period = _WHOLE_RUN if workload.parallel else _COUNT_CALLS
            run = self._run(workload, {slot: (period, np.zeros(1, np.int64)) for slot in shares})
            if run.problem:
                raise PassError(f"with its hot functions compiled apart, `{workload.command}` {run.problem}")
            cuts = {}
            for slot, share in shares.items():
                calls, processes = map(int, self._sheet(slot)[[sheet.CALLS, sheet.PROCESSES]])
                # A process loses the chunk that it is in when it ends, so each has to hold several.
                wanted = max(workload.seconds * max(share, 0.25) / _CHUNK_SECONDS, 8 * processes)
                period = -(-calls // int(min(wanted, sheet.CHUNKS)))
                if calls:
                    cuts[slot] = Cut(_WHOLE_RUN, 1) if workload.parallel else Cut(period, calls // period)
            self._cuts.append(cuts)

    def chunks(self, slot: Slot) -> int:
        """How many timings of the function one run of each workload gives at least; 0 if none calls it."""
        return min((cuts[slot].chunks for cuts in self._cuts if slot in cuts), default=0)

    def measure(self, least: int, runs: int, deadline: float) -> dict[Slot, Measured]:
        """Makes fewer runs if time is up, but at least `least`."""
        contested = [{s: cut for s, cut in cuts.items() if len(self._arms[s]) > 1} for cuts in self._cuts]
        schedules = [
            {
                slot: make_schedule(len(self._arms[slot]), cut.chunks, runs, self._random)
                for slot, cut in cuts.items()
            }
            for cuts in contested
        ]
        rows: list[dict[Slot, list[Floats]]] = [{slot: [] for slot in cuts} for cuts in contested]
        totals: list[list[float]] = [[] for _ in contested]
        for number in range(runs):
            if number >= least and time.monotonic() > deadline:
                break
            for index, cuts in enumerate(contested):
                if cuts:
                    plan = {slot: (cut.period, schedules[index][slot][number]) for slot, cut in cuts.items()}
                    totals[index].append(seconds := self._checked_run(self._workloads[index], plan))
                    for slot, cut in cuts.items():
                        rows[index][slot].append(self._chunk_seconds(slot, cut, seconds))
        measured = {}
        for slot, arms in self._arms.items():
            effects, covers = [], []
            for index in (index for index, cuts in enumerate(contested) if slot in cuts):
                times, whole = np.array(rows[index][slot]), contested[index][slot].period <= 1
                effects.append(
                    estimate(times, schedules[index][slot][: len(times)], len(arms), whole_calls=whole)
                )
                covers.append(min(effects[-1].seconds / float(np.median(totals[index])), 1) / len(contested))
            if sum(covers):
                measured[slot] = Measured(effects, covers)
        return measured

    def _chunk_seconds(self, slot: Slot, cut: Cut, run_seconds: float) -> Floats:
        if cut.period == _WHOLE_RUN:
            return np.array([run_seconds])
        return self._sheet(slot)[sheet.NANOSECONDS :][: cut.chunks] / 1e9

    def _checked_run(self, workload: Workload, plan: Plan) -> float:
        run = self._run(workload, plan)
        if run.problem:
            raise WrongArmsError(self._culprits(workload, plan), f"`{workload.command}` {run.problem}")
        return run.seconds

    def _culprits(self, workload: Workload, plan: Plan) -> list[tuple[Slot, int]]:
        """Narrows a failure to a function and then to its arms. If it cannot, all that took part are blamed."""

        def used(slot: Slot) -> list[tuple[Slot, int]]:
            return [(slot, int(arm)) for arm in np.unique(plan[slot][1]) if arm]

        for slot in plan:
            if len(plan) == 1 or self._run(workload, {slot: plan[slot]}).problem:
                alone = {arm: {slot: (_WHOLE_RUN, np.array([arm[1]]))} for arm in used(slot)}
                return [arm for arm in alone if self._run(workload, alone[arm]).problem] or used(slot)
        return [arm for slot in plan for arm in used(slot)]

    def _run(self, workload: Workload, plan: Plan) -> Run:
        for linker in self._linkers.values():
            linker.counters.words()[:] = 0
        for slot, (period, schedule) in plan.items():
            words = self._sheet(slot)
            words[sheet.PERIOD] = period
            words[sheet.SCHEDULE : sheet.NANOSECONDS] = np.resize(schedule, sheet.CHUNKS)
        binaries = {name: linker.output for name, linker in self._linkers.items()}
        return self._runner.run(workload, binaries, slowdown=2)

    def _sheet(self, slot: Slot) -> Indices:
        words = self._linkers[slot.program].counters.words().view(np.int64)
        return words[slot.unit * sheet.SHEET_WORDS :][: sheet.SHEET_WORDS]
