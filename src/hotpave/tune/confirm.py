"""Decides from fresh timings which finalists stay, and where the function is placed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import NormalDist

from hotpave.build.binary import SHIFTS
from hotpave.model.recipe import LEVELS, Level
from hotpave.model.timing import Interval
from hotpave.tune.belief import Choice
from hotpave.tune.chunks import Floats
from hotpave.tune.subject import Decision, Subject
from hotpave.tune.trial import Measured, Slot

_FALSE_CLAIMS = 0.025
# Two copies of the same code differ by about this part of the function's time, just for their addresses.
_ADDRESS_NOISE = 0.003


def decide(subject: Subject, finalists: Sequence[Choice], measured: Measured | None, tests: int) -> Decision:
    """The arms were the baseline and then the finalists, each at every shift.

    A level's best stays if it beats what stayed of the narrower levels, on average over the shifts: a gain that
    only one placement shows is the placement's. All functions' `tests` share the risk of a false claim.
    """
    if not measured:
        return conclude(subject, [])
    gains, errors = (values.reshape(-1, len(SHIFTS)) for values in (measured.gains, measured.errors))
    needed = NormalDist().inv_cdf(1 - _FALSE_CLAIMS / max(tests, 1))

    def difference(row: int, other: int) -> tuple[float, float]:
        measuring = (errors[row] ** 2 + errors[other] ** 2).sum() / len(SHIFTS) ** 2
        error = math.sqrt(measuring + (_ADDRESS_NOISE * subject.unit_of_gain) ** 2)
        return float((gains[row] - gains[other]).mean()), error

    kept, winner = [], 0
    for level in LEVELS:
        rows = [
            row for row, choice in enumerate(finalists, 1) if subject.search.variant(choice).level == level
        ]
        if rows:
            row = max(rows, key=lambda each: gains[each].mean())
            gain, error = difference(row, winner)
            if gain > needed * error:
                kept.append(finalists[row - 1])
                winner = row
    saved = None
    if winner:
        gain, error = difference(winner, 0)
        ends = (_saved(measured, gains, gain + deviations * error) for deviations in (0, -1.96, 1.96))
        saved = Interval(**dict(zip(("estimate", "low", "high"), ends, strict=True)))
    return conclude(subject, kept, SHIFTS[int(gains[winner].argmax())], saved)


def _saved(measured: Measured, gains: Floats, gain: float) -> float:
    """From a gain in the trial, where all arms took turns, to a part of the original's time."""
    cover = sum(measured.covers)
    baseline = cover * math.exp(-gains[0].mean() / cover)
    return baseline * -math.expm1(-gain / cover)


def conclude(
    subject: Subject, kept: Sequence[Choice], shift: int = 0, saved: Interval | None = None
) -> Decision:
    search = subject.search
    variants = {variant.level: variant for variant in map(search.variant, [(), *kept])}
    return Decision(tuple(variants.values()), shift, saved, (*search.verdicts(kept), *subject.refused))


def without_confirmation(subject: Subject) -> Decision:
    """After Ctrl-C there is no time for fresh runs, so only a gain far beyond the noise is kept."""
    best = subject.search.best()
    gain = subject.search.belief.gain(best)
    return conclude(subject, [best] if gain.mean > 3 * gain.deviation else [])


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
