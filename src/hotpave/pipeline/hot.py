"""Counts every edge of the base, and chooses the functions that are worth compiling apart."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hotpave.analysis.heat import counted_heat
from hotpave.analysis.sites import name_blocks
from hotpave.analysis.sorts import sorting_heat
from hotpave.ir import Function, Module
from hotpave.measure.runner import Workload
from hotpave.model.profile import FunctionProfile
from hotpave.passes.driver import is_off_limits
from hotpave.pipeline.probing import Profiles, Watched, take_profile
from hotpave.pipeline.session import Session
from hotpave.profile import edges
from hotpave.versions.movable import moving_obstacle

LARGEST_FUNCTION = 30_000
"""In IR instructions. One variant of a larger function would take a good part of the budget."""


class Reach(NamedTuple):
    most: int
    least_share: float


FOR_TUNING = Reach(20, 0.005)
FOR_FORCING = Reach(96, 0.0)


class Counted(NamedTuple):
    share: float
    """Of the work of all programs, with every workload weighing the same."""
    profile: FunctionProfile


def find_hot(
    session: Session, bases: Mapping[str, bytes], workloads: Sequence[Workload], reach: Reach
) -> dict[str, dict[str, Counted]]:
    """For each program its hot functions, the hottest first.

    The weights that LLVM's profile leaves in the base will not do: its passes can make them contradict each
    other, and a loop nest multiplies the error.
    """
    watched = {program: Watched(_executed(base)) for program, base in bases.items()}
    empty = {program: dict.fromkeys(each.functions, FunctionProfile()) for program, each in watched.items()}
    so_far = take_profile(session, edges.PROBE, watched, empty, workloads)
    functions = [
        (program, function) for program, base in bases.items() for function in _executed(base).values()
    ]
    shares = _shares(functions, so_far)
    hot: dict[str, dict[str, Counted]] = {program: {} for program in bases}
    for index in sorted(range(len(shares)), key=lambda each: -shares[each])[: reach.most]:
        (program, function), share = functions[index], shares[index]
        if share <= reach.least_share or is_off_limits(function):
            continue
        if not (obstacle := _obstacle(function)):
            hot[program][function.name] = Counted(share, so_far[-1][program][function.name])
        elif share >= FOR_TUNING.least_share:
            session.notes.append(f"{function.name} ({share:.0%} of the work) is left to LLVM: {obstacle}.")
    return hot


def _executed(base: bytes) -> dict[str, Function]:
    """Inlining takes calls off a function's entry count, at times too many, so its weights are asked too."""
    functions = {}
    for function in Module.parse(base).definitions:
        ran = function.entry_count != 0 or any(
            any(block.terminator.weights or ()) for block in function.blocks
        )
        if ran and "naked" not in function.attributes and function.linkage != "available_externally":
            name_blocks(function)
            functions[function.name] = function
    return functions


def _shares(functions: Sequence[tuple[str, Function]], so_far: Sequence[Profiles]) -> list[float]:
    totals = [[_heat(f, each[program]) for each in so_far] for program, f in functions]
    heats = np.diff(np.array(totals, dtype=float).reshape(-1, len(so_far)), prepend=0)
    shares: list[float] = (heats / np.maximum(heats.sum(axis=0), 1)).mean(axis=1).tolist()
    return shares


def _heat(function: Function, profiles: Mapping[str, FunctionProfile]) -> int:
    return counted_heat(function, profiles[function.name].blocks) + sorting_heat(function, profiles)


def _obstacle(function: Function) -> str | None:
    if len(function.instructions) > LARGEST_FUNCTION:
        return f"it has more than {LARGEST_FUNCTION:,} instructions"
    return moving_obstacle(function)
