"""Runs the workloads on the trial binaries, and reads from their sheets how each arm did."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from hotpave.build import trial as sheet
from hotpave.measure.runner import Run, Runner, Workload
from hotpave.model.errors import PassError
from hotpave.profile.counter_file import CounterFile
from hotpave.tune.chunks import Effects, Floats, Indices, estimate, make_schedule
from hotpave.tune.trial import Cut, Cuts, Effort, Measured, Slot, WrongArmsError

_WHOLE_RUN, _COUNT_CALLS = 0, -1
# Long enough for the branch predictor to settle on a variant, short enough for the machine to keep its pace.
_CHUNK_SECONDS = 0.001
_THREAD_CHUNKS = 64

Plan = dict[Slot, tuple[int, Indices]]
"""For one run: each function's period and schedule. Functions that are left out use their first arm."""


class _Series:
    """The runs of one workload."""

    def __init__(
        self,
        workload: Workload,
        cuts: dict[Slot, Cut],
        arms: Mapping[Slot, int],
        runs: int,
        random: np.random.Generator,
    ) -> None:
        self.workload = workload
        self.cuts = cuts
        self.schedules = {
            slot: make_schedule(arms[slot], cut.chunks, runs, random) for slot, cut in cuts.items()
        }
        self.rows: dict[Slot, list[Floats]] = {slot: [] for slot in cuts}

    def effects(self, slot: Slot, arms: int) -> Effects:
        times = np.array(self.rows[slot])
        return estimate(
            times, self.schedules[slot][: len(times)], arms, whole_calls=self.cuts[slot].period <= 1
        )

    def cover(self, slot: Slot, effects: Effects) -> float:
        """As a part of the original's time, which other functions' faster arms do not shorten."""
        if (cut := self.cuts[slot]).period == _WHOLE_RUN:
            return effects.seconds / self.workload.seconds
        # The chunks that some run did not finish are like the others.
        return effects.seconds * cut.chunks / max(effects.chunks, 1) / _work_seconds(self.workload)


def _work_seconds(workload: Workload) -> float:
    """The time that the chunks of all threads are parts of."""
    return workload.cpu_seconds if workload.parallel else workload.seconds


class LocalTrack:
    def __init__(
        self,
        binaries: Mapping[str, Path],
        sheets: Mapping[str, CounterFile],
        runner: Runner,
        workloads: Sequence[Workload],
    ) -> None:
        self.binaries = binaries
        self.sheets = sheets
        self.runner = runner
        self._workloads = workloads
        self._random = np.random.default_rng()

    def calibrate(self, shares: Mapping[Slot, float]) -> Cuts:
        return [self._cut(workload, shares) for workload in self._workloads]

    def _cut(self, workload: Workload, shares: Mapping[Slot, float]) -> dict[Slot, Cut]:
        run = self._run(workload, {slot: (_COUNT_CALLS, np.zeros(1, np.int64)) for slot in shares})
        if run.problem:
            raise PassError(f"with its hot functions compiled apart, `{workload.command}` {run.problem}")
        cuts = {}
        for slot, share in shares.items():
            calls, callers, threads = map(int, self._sheet(slot)[[sheet.CALLS, sheet.CALLERS, sheet.THREADS]])
            # A process or thread loses the chunk that it is in when it ends, so each has to hold several.
            # Which chunks the threads lose changes from run to run, so theirs have to hold many.
            wanted = max(
                _work_seconds(workload) * max(share, 0.25) / _CHUNK_SECONDS,
                8 * callers,
                _THREAD_CHUNKS * threads,
            )
            period = -(-calls // int(min(wanted, sheet.CHUNKS)))
            has_chunks = threads and (period == 1 or _THREAD_CHUNKS * threads <= 2 * sheet.CHUNKS)
            if calls:
                is_whole = workload.parallel and not has_chunks
                cuts[slot] = Cut(_WHOLE_RUN, 1) if is_whole else Cut(period, calls // period)
        return cuts

    def measure(self, cuts: Cuts, arms: Mapping[Slot, int], effort: Effort) -> dict[Slot, Measured]:
        deadline = time.monotonic() + effort.seconds
        all_series = [
            _Series(
                workload,
                {slot: cut for slot, cut in own.items() if arms[slot] > 1},
                arms,
                effort.most,
                self._random,
            )
            for workload, own in zip(self._workloads, cuts, strict=True)
        ]
        for number in range(effort.most):
            if number >= effort.least and time.monotonic() > deadline:
                break
            for series in (series for series in all_series if series.cuts):
                plan = {
                    slot: (cut.period, series.schedules[slot][number]) for slot, cut in series.cuts.items()
                }
                seconds = self._checked_run(series.workload, plan)
                for slot, cut in series.cuts.items():
                    series.rows[slot].append(self._chunk_seconds(slot, cut, seconds))
        measured = {}
        for slot in arms:
            own = [series for series in all_series if slot in series.cuts]
            effects = [series.effects(slot, arms[slot]) for series in own]
            covers = [
                series.cover(slot, each) / len(all_series) for each, series in zip(effects, own, strict=True)
            ]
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
        def prepare() -> None:
            for file in self.sheets.values():
                file.words()[:] = 0
            for slot, (period, schedule) in plan.items():
                words = self._sheet(slot)
                words[sheet.PERIOD] = period
                words[sheet.SCHEDULE : sheet.NANOSECONDS] = np.resize(schedule, sheet.CHUNKS)

        return self.runner.run(workload, self.binaries, slowdown=2, prepare=prepare)

    def _sheet(self, slot: Slot) -> Indices:
        words = self.sheets[slot.program].words().view(np.int64)
        return words[slot.unit * sheet.SHEET_WORDS :][: sheet.SHEET_WORDS]
