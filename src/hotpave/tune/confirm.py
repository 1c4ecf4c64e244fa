"""Decides from fresh timings which finalists stay, and where the function is placed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import NormalDist

from hotpave.build.binary import SHIFTS
from hotpave.model.recipe import LEVELS, Level, Variant
from hotpave.model.timing import Interval
from hotpave.tune.belief import Choice
from hotpave.tune.chunks import Floats
from hotpave.tune.subject import Decision, Subject
from hotpave.tune.trial import Measured, Slot

_FALSE_CLAIMS = 0.025
_SPARE_TIMINGS = 4
# Two copies of the same code differ by about this part of the function's time, just for their addresses.
_ADDRESS_NOISE = 0.003
_WORTH_A_SELECTOR = 0.02
"""Of the time of all workloads."""
_CHUNKS_TO_LEARN = 50
"""The selector has to time the variants anew in every process, which takes many calls."""


def most_finalists(timings: int) -> int:
    """Every arm needs a timing, and a few more must show the noise. Otherwise even a large gain is in doubt."""
    return max(1, (timings - _SPARE_TIMINGS) // len(SHIFTS) - 1)


def decide(subject: Subject, finalists: Sequence[Choice], measured: Measured | None, risk: float) -> Decision:
    """The arms were the baseline and then the finalists, each at every shift.

    A level's best stays if it beats what stayed of the narrower levels, on average over the shifts: a gain that
    only one placement shows is the placement's. `risk` is each test's part of the risk of a false claim.
    """
    if not measured:
        return conclude(subject, [])
    choices = [(), *finalists]
    needed = NormalDist().inv_cdf(1 - _FALSE_CLAIMS * risk)
    overall = _Standings(measured.gains, measured.errors, _ADDRESS_NOISE * subject.unit_of_gain)
    rows_of = {
        level: [row for row, choice in enumerate(choices) if subject.search.variant(choice).level == level]
        for level in LEVELS
    }
    kept, peers = [0], rows_of["baseline"]
    for rows in filter(None, rows_of.values()):
        gain, error = overall.lead(best := overall.best(rows), kept[-1])
        if gain > needed * error:
            kept = [best] if rows is peers else [*kept, best]
            peers = rows
    winner = kept[-1]
    for effects, cover in zip(measured.effects, measured.covers, strict=True):
        own = _Standings(effects.gains * cover, effects.errors * cover, overall.floor)
        gain, error = own.lead(favourite := own.best(peers), winner)
        learns = len(measured.effects) > 1 and effects.chunks >= _CHUNKS_TO_LEARN
        if learns and gain - needed * error > _WORTH_A_SELECTOR and favourite not in kept:
            kept.append(favourite)
    saved = None
    if winner:
        gain, error = overall.lead(winner, 0)
        estimate, low, high = (
            _saved(measured, overall.gains, gain + each * error) for each in (0, -1.96, 1.96)
        )
        saved = Interval(estimate=estimate, low=low, high=high)
    return conclude(
        subject, [choices[row] for row in kept], SHIFTS[int(overall.gains[winner].argmax())], saved
    )


class _Standings:
    """A row for each variant and a column for each shift."""

    def __init__(self, gains: Floats, errors: Floats, floor: float) -> None:
        self.gains, self._errors = gains.reshape(-1, len(SHIFTS)), errors.reshape(-1, len(SHIFTS))
        self.floor = floor

    def best(self, rows: Sequence[int]) -> int:
        return max(rows, key=lambda row: self.gains[row].mean())

    def lead(self, row: int, other: int) -> tuple[float, float]:
        """With its standard error."""
        measuring = (self._errors[row] ** 2 + self._errors[other] ** 2).sum() / len(SHIFTS) ** 2
        return float((self.gains[row] - self.gains[other]).mean()), math.sqrt(measuring + self.floor**2)


def _saved(measured: Measured, gains: Floats, gain: float) -> float:
    """From a gain in the trial, where all arms took turns, to a part of the original's time."""
    cover = sum(measured.covers)
    # The trial's dispatchers and the machine's noise can make it seem to take more than the whole.
    baseline = min(cover * math.exp(-gains[0].mean() / cover), 1)
    return baseline * -math.expm1(-gain / cover)


def conclude(
    subject: Subject, kept: Sequence[Choice], shift: int = 0, saved: Interval | None = None
) -> Decision:
    search = subject.search
    variants = tuple(map(search.variant, kept))
    if not any(variant.level == "baseline" for variant in variants):
        variants = (Variant(), *variants)
    return Decision(variants, shift, saved, (*search.verdicts(kept), *subject.refused))


def without_confirmation(subject: Subject) -> Decision:
    """After Ctrl-C there is no time for fresh runs, so only a gain far beyond the noise is kept."""
    best = subject.search.best()
    gain = subject.search.belief.gain(best)
    decision = conclude(subject, [best] if gain.mean > 3 * gain.deviation else [])
    cut_short = {"reason": "the search was interrupted"}
    candidates = (
        c.model_copy(update=cut_short) if c.verdict in ("not timed", "beaten") else c
        for c in decision.candidates
    )
    return replace(decision, candidates=tuple(candidates))


def merge(by_cpu: Mapping[Level, Mapping[Slot, Decision]]) -> dict[Slot, Decision]:
    """From the decisions on several kinds of CPU, by their widest level: a level is for the narrowest that has it."""
    merged: dict[Slot, Decision] = {}
    decided = -1
    for top in sorted(by_cpu, key=LEVELS.index):
        for slot, decision in by_cpu[top].items():
            narrower = merged[slot].variants if slot in merged else ()
            wider = [
                variant
                for variant in decision.variants
                if not narrower or LEVELS.index(variant.level) > decided
            ]
            merged[slot] = replace(decision, variants=(*narrower, *wider)) if wider else merged[slot]
        decided = LEVELS.index(top)
    return merged
