"""Gives a call of `qsort` its own merge sort, with the comparator inlined and the element size constant.

The sort is in libcalls/c/sort.c.
"""

from collections.abc import Iterator, Sequence
from typing import Literal

from hotpave.analysis.cfg import ControlFlow
from hotpave.analysis.frequency import Frequencies
from hotpave.analysis.library import OTHER, is_replaced, library_obstacle, library_of
from hotpave.analysis.sites import assign_sites, remove_sites
from hotpave.analysis.sorts import comparator_of, ignores_sequence
from hotpave.ir import Call, Function
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change, Parameters
from hotpave.passes.definition import Finding, Pass, Schema
from hotpave.passes.libcalls import short_string
from hotpave.passes.libcalls.library_calls import linked_runtime
from hotpave.passes.places import named_instructions

_CYCLES_SAVED = 10
"""The cycles saved in each comparison."""


class _Schema(Schema):
    merge: Literal["select", "branch", "paired"] = "select"
    strings: bool = False


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    for call in function.calls:
        if not call.site or call.callee_name != "qsort":
            continue
        comparator = comparator_of(call)
        if (reason := obstacle(call)) or not comparator:
            yield Finding(call.site, obstacle=reason)
            continue
        doubt = None if Frequencies(ControlFlow(function)).count(call.block) else "it never ran"
        saving = _CYCLES_SAVED * (comparator.entry_count or 0)
        yield from (Finding(call.site, each, saving, doubt=doubt) for each in _choices(call, comparator))


def obstacle(call: Call) -> str | None:
    if reason := library_obstacle(call, "vpllp"):
        return reason
    if library_of(call.function) == OTHER:
        return "only glibc's order of equal elements is known"
    if any(is_replaced(call.function, name) for name in ("malloc", "free")):
        return "the program replaces or wraps malloc, and might notice who calls it"
    if not (comparator := comparator_of(call)):
        return "its comparator is not known"
    if (call.arguments[2].integer or 0) <= 0:
        return "the size of its elements is no constant"
    if not call.promises("nounwind") and "nounwind" not in comparator.attributes:
        return "its comparator may throw"
    return None


def _choices(call: Call, comparator: Function) -> Iterator[Parameters]:
    for strings in ({"strings": True}, {}) if _string_changes(comparator) else ({},):
        for merge in ("paired" if ignores_sequence(call, comparator) else "select", "branch"):
            yield {"merge": merge, **strings}


def _string_changes(comparator: Function) -> list[Change]:
    """One change for each call that `short-string` could take. The comparator's copy gets sites for this."""
    if comparator.linkage != "available_externally":
        return []
    assign_sites(comparator)
    legal = [each for each in short_string.PASS.find(comparator, FunctionProfile()) if not each.obstacle]
    first = {each.site: each.parameters for each in reversed(legal)}
    return [Change(name=short_string.PASS.name, site=site, parameters=first[site]) for site in sorted(first)]


def apply(function: Function, changes: Sequence[Change]) -> int:
    count = 0
    for call, change in named_instructions(function, changes):
        if isinstance(call, Call) and (comparator := comparator_of(call)) and not obstacle(call):
            _prepare(comparator, change)
            _write_sort(call, comparator, change)
            count += 1
    return count


def _prepare(comparator: Function, change: Change) -> None:
    if _Schema.of(change).strings:
        short_string.PASS.apply(comparator, _string_changes(comparator))
        remove_sites(comparator)
    # `return a - b` may overflow. On its own it wraps, and inlined it should give the same order.
    for instruction in comparator.instructions:
        instruction.set_flag("nsw", False)


def _write_sort(call: Call, comparator: Function, change: Change) -> None:
    elements, count, size, _ = call.arguments
    merge = _Schema.of(change).merge
    defines = {
        "SIZE": size.integer or 0,
        "UNPREDICTABLE": int(merge != "branch"),
        "PAIRED": int(merge == "paired" and ignores_sequence(call, comparator)),
    }
    with linked_runtime(call.function, "sort.c", defines) as runtime:
        placeholder = call.function.module.function("hotpave_comparator")
        placeholder.replace_uses(comparator)
        placeholder.erase()
        # Without a count LLVM may take the sort for cold code, and make it small.
        for each in runtime.functions.values() if comparator.entry_count else ():
            each.set_entry_count(comparator.entry_count or 0)
        runtime.try_first(call, "fast_qsort", elements, count)


PASS = Pass(
    "inline-sort",
    "early",
    "gives a call of qsort its own merge sort, with the comparator inlined",
    find,
    apply,
    _Schema,
    counts="sorts inlined",
)
