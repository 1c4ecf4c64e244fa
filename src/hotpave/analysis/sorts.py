"""Calls of `qsort` whose comparator is known."""

from collections.abc import Mapping

from hotpave.analysis.library import letters
from hotpave.ir import Call, Function
from hotpave.model.profile import FunctionProfile

_STEP_HEAT = 25
"""The library's instructions around one call of the comparator."""


def comparator_of(call: Call) -> Function | None:
    given = call.arguments[3] if call.callee_name == "qsort" and len(call.arguments) == 4 else None
    return given if isinstance(given, Function) and letters(given.value_type) == "ipp" else None


def sorts_in(function: Function) -> list[tuple[Call, Function]]:
    """Each with its comparator, which the module defines."""
    calls = function.calls if function.module.find_function("qsort") else []
    return [(call, each) for call in calls if (each := comparator_of(call)) and not each.is_declaration]


def sorting_heat(function: Function, profiles: Mapping[str, FunctionProfile]) -> int:
    """The library's work in the sorts that it starts, which the comparators' counts reveal."""
    ran = profiles[function.name].blocks
    used = {each.name: each for call, each in sorts_in(function) if ran.get(call.block.name)}
    counts = (
        profiles[name].blocks.get(each.entry.name, 0) for name, each in used.items() if name in profiles
    )
    return _STEP_HEAT * sum(counts)
