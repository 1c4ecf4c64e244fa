"""Chooses the functions that are worth compiling apart."""

from collections.abc import Mapping
from typing import NamedTuple

from hotpave.analysis.heat import function_heat
from hotpave.ir import Function, Module
from hotpave.passes.driver import is_off_limits
from hotpave.versions.movable import moving_obstacle

LARGEST_FUNCTION = 30_000
"""In IR instructions. One variant of a larger function would take a good part of the budget."""


class Reach(NamedTuple):
    most: int
    least_share: float


FOR_TUNING = Reach(16, 0.008)
FOR_FORCING = Reach(96, 0.0)


def choose_hot(bases: Mapping[str, bytes], reach: Reach, notes: list[str]) -> dict[str, dict[str, float]]:
    """For each program, its hot functions and their shares of the work of all, the hottest first."""
    heats = [
        (heat, program, function)
        for program, base in bases.items()
        for function in Module.parse(base).definitions
        if (heat := function_heat(function))
    ]
    heats.sort(key=lambda entry: -entry[0])
    total = sum(heat for heat, _, _ in heats)
    hot: dict[str, dict[str, float]] = {program: {} for program in bases}
    for heat, program, function in heats[: reach.most]:
        share = heat / total
        if share < reach.least_share or is_off_limits(function):
            continue
        if not (obstacle := _obstacle(function)):
            hot[program][function.name] = share
        elif share >= FOR_TUNING.least_share:
            notes.append(f"{function.name} ({share:.0%} of the work) is left to LLVM: {obstacle}.")
    return hot


def _obstacle(function: Function) -> str | None:
    if len(function.instructions) > LARGEST_FUNCTION:
        return f"it has more than {LARGEST_FUNCTION:,} instructions"
    return moving_obstacle(function)
