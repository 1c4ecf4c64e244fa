"""Counts every edge of the bases, and chooses the functions that are worth compiling apart."""

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hotpave.analysis.heat import counted_heat
from hotpave.analysis.sites import name_blocks
from hotpave.analysis.sorts import sorting_heat
from hotpave.build.base import Modules
from hotpave.build.probed import Watched
from hotpave.ir import Function, Module
from hotpave.measure.runner import Workload
from hotpave.model.profile import FunctionProfile
from hotpave.model.program import plain_name
from hotpave.passes.driver import is_off_limits
from hotpave.pipeline.steps.probing import Probing, Taken, take_profile
from hotpave.pipeline.steps.session import Session
from hotpave.profile import edges
from hotpave.toolchain.parallel import elsewhere, for_each_file
from hotpave.toolchain.steps import size_of
from hotpave.versions.movable import moving_obstacle

LARGEST_FUNCTION = 30_000
"""In IR instructions. One variant of a larger function would take a good part of the budget."""
_BUSY_SHARE = 0.995


class Reach(NamedTuple):
    most: int
    least_share: float


FOR_TUNING = Reach(20, 0.005)
FOR_FORCING = Reach(96, 0.0)


class Counted(NamedTuple):
    share: float
    """Of the work of all programs, with every workload weighing the same."""
    profile: FunctionProfile


class Heat(NamedTuple):
    functions: dict[tuple[str, str], Counted]
    """The hot ones by their file and their name in its base, the hottest first."""
    busy_files: list[str]


class _Ran(NamedTuple):
    program: str
    file: str
    name: str
    heats: list[int]
    """As it stood after each workload."""
    profile: FunctionProfile


def find_hot(
    session: Session, bases: Mapping[str, Modules], workloads: Sequence[Workload], reach: Reach
) -> dict[str, Heat]:
    """The weights that LLVM's profile leaves in the base will not do.

    Its passes can make them contradict each other, and a loop nest multiplies the error.
    """
    programs = {
        program: Probing(
            [Watched(file, partial(_for_probes, base), size_of(base)) for file, base in own.items()]
        )
        for program, own in bases.items()
    }
    taken = take_profile(session, edges.PROBE, programs, workloads)
    ran = [each for program, own in bases.items() for each in _ran(session, program, own, taken[program])]
    heats = np.diff(
        np.array([each.heats for each in ran], dtype=float).reshape(-1, len(workloads)), prepend=0
    )
    shares: list[float] = (heats / np.maximum(heats.sum(axis=0), 1)).mean(axis=1).tolist()
    hottest = sorted(zip(ran, shares, strict=True), key=lambda pair: -pair[1])
    found = {program: Heat({}, []) for program in bases}
    for (each, share), so_far in zip(hottest, accumulate(share for _, share in hottest), strict=True):
        if so_far - share < _BUSY_SHARE and each.file not in found[each.program].busy_files:
            found[each.program].busy_files.append(each.file)
    opened = lru_cache(maxsize=4)(lambda base: Module.parse(base.read_bytes()))
    for each, share in (pair for pair in hottest[: reach.most] if pair[1] > reach.least_share):
        function = opened(bases[each.program][each.file]).function(each.name)
        if is_off_limits(function):
            continue
        if not (obstacle := _obstacle(function)):
            found[each.program].functions[each.file, each.name] = Counted(share, each.profile)
        elif share >= FOR_TUNING.least_share:
            session.notes.append(
                f"{plain_name(each.name)} ({share:.0%} of the work) is left to LLVM: {obstacle}."
            )
    return found


def _for_probes(base: Path) -> tuple[Module, dict[str, Function]]:
    """Inlining takes calls off a function's entry count, at times too many, so its weights are asked too."""
    module, functions = Module.parse(base.read_bytes()), {}
    for function in module.definitions:
        if "naked" in function.attributes or function.linkage == "available_externally":
            continue
        if function.entry_count != 0 or any(any(block.terminator.weights or ()) for block in function.blocks):
            name_blocks(function)
            functions[function.name] = function
        else:
            # What will not run may as well be compiled in no time.
            function.attributes.remove("alwaysinline", "optsize", "minsize")
            function.attributes.add("noinline")
            function.attributes.add("optnone")
    return module, functions


def _ran(session: Session, program: str, bases: Modules, taken: Taken) -> list[_Ran]:
    files = list(bases) if taken.words else []

    def weigh(part: int) -> list[_Ran]:
        so_far = [taken.probed.read(part, words, {}) for words in taken.words]
        called = {name: profile for name, profile in so_far[-1].items() if profile.calls}
        so_far = [{name: profiles[name] for name in called} for profiles in so_far]
        heats = elsewhere(partial(_heats, bases[files[part]], so_far)) if called else {}
        return [_Ran(program, files[part], name, heats[name], profile) for name, profile in called.items()]

    weighed = for_each_file(
        weigh, range(len(files)), lambda part: size_of(bases[files[part]]), session.progress
    )
    return [each for own in weighed for each in own]


def _heats(base: Path, so_far: Sequence[Mapping[str, FunctionProfile]]) -> dict[str, list[int]]:
    module = Module.parse(base.read_bytes())
    functions = list(map(module.function, so_far[-1]))
    for function in functions:
        name_blocks(function)
    return {function.name: [_heat(function, profiles) for profiles in so_far] for function in functions}


def _heat(function: Function, profiles: Mapping[str, FunctionProfile]) -> int:
    return counted_heat(function, profiles[function.name].blocks) + sorting_heat(function, profiles)


def _obstacle(function: Function) -> str | None:
    if len(function.instructions) > LARGEST_FUNCTION:
        return f"it has more than {LARGEST_FUNCTION:,} instructions"
    return moving_obstacle(function)
