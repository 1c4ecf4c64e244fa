"""What the passes share that put fast paths in front of library functions.

A function may call one routine in many places. Those calls make one change, so that one variant times them all.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from hotpave.analysis.cfg import ControlFlow
from hotpave.analysis.frequency import Frequencies
from hotpave.analysis.library import library_obstacle
from hotpave.analysis.sites import by_site
from hotpave.ir import Call, Function
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change, Parameters
from hotpave.passes.definition import Finding, Pass, Schema, Sites

_LEAST_SHARE = 0.02
"""The least saving that a call needs to join a change, as a share of the largest among calls of its kind."""
_MOST_CALLS = 64


class RoutineSchema(Schema):
    also: Sites = ()


@dataclass(frozen=True)
class RoutineGroup:
    """Routines whose fast paths share code. All their calls are of one kind, and are written together."""

    write: Callable[[Sequence[Call]], None]


@dataclass(frozen=True)
class Routine:
    signature: str
    """The function's type, in the letters that `library_obstacle` takes."""
    cycles: float
    """A guess at what the fast path saves in one call."""
    write: Callable[[Call, Change], None] | RoutineGroup
    obstacle: Callable[[Call], str | None] = lambda _: None
    choices: Callable[[Call], Sequence[Parameters]] = lambda _: ({},)
    """Gives the parameters to try, the likeliest first. There are none where LLVM does as well."""


def routine_pass(
    name: str,
    summary: str,
    routines: Mapping[str, Routine],
    function_obstacle: Callable[[Function], str | None] = lambda _: None,
    schema: type[RoutineSchema] = RoutineSchema,
) -> Pass:
    def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
        groups: dict[tuple[RoutineGroup | str, str], list[Call]] = {}
        calls = [call for call in function.calls if call.callee_name in routines]
        for_all = function_obstacle(function) if calls else None
        for call in calls:
            routine = routines[call.callee_name]
            if call.site and (choices := routine.choices(call)):
                if reason := for_all or _obstacle(routine, call):
                    yield Finding(call.site, obstacle=reason)
                else:
                    kind = routine.write if isinstance(routine.write, RoutineGroup) else call.callee_name
                    groups.setdefault((kind, repr(choices)), []).append(call)
        if groups:
            frequencies = Frequencies(ControlFlow(function))
            for alike in groups.values():
                yield from _findings(routines, alike, frequencies)

    def apply(function: Function, changes: Sequence[Change]) -> int:
        if function_obstacle(function):
            return 0
        sites, count = by_site(function), 0
        families: dict[RoutineGroup, list[Call]] = {}
        for change in changes:
            named = [
                each for site in (change.site, *RoutineSchema.of(change).also) for each in sites.pop(site, [])
            ]
            for call in (each for each in named if isinstance(each, Call)):
                routine = routines.get(call.callee_name)
                if routine and routine.choices(call) and not _obstacle(routine, call):
                    if isinstance(routine.write, RoutineGroup):
                        families.setdefault(routine.write, []).append(call)
                    else:
                        routine.write(call, change)
                    count += 1
        for family, calls in families.items():
            family.write(calls)
        return count

    return Pass(name, "early", summary, find, apply, schema, counts="calls given a fast path")


def _obstacle(routine: Routine, call: Call) -> str | None:
    return library_obstacle(call, routine.signature) or routine.obstacle(call)


def _findings(
    routines: Mapping[str, Routine], calls: Sequence[Call], frequencies: Frequencies
) -> Iterator[Finding]:
    savings = {
        call.site or 0: routines[call.callee_name].cycles * frequencies.count(call.block) for call in calls
    }
    ranked = sorted(savings, key=lambda site: -savings[site])
    first, *others = [s for s in ranked[:_MOST_CALLS] if savings[s] >= _LEAST_SHARE * savings[ranked[0]]]
    saving = sum(savings[site] for site in (first, *others))
    also: Parameters = {"also": tuple(sorted(others))} if others else {}
    choices = routines[calls[0].callee_name].choices(calls[0])
    for parameters in choices:
        yield Finding(first, parameters | also, saving, doubt=None if saving else "it never ran")
    for site in ranked[1 + len(others) :]:
        yield Finding(site, choices[0], doubt="other calls like it run far more often")
