"""Does the usual case of a stream or conversion function without calling the C library.

    c = getc(f)    =>    c = one thread && f has a byte in its buffer ? that byte : getc(f)

The fast paths are C, in runtime/. One change covers all the calls that share a file of them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from hotpave.analysis.cfg import ControlFlow
from hotpave.analysis.frequency import Frequencies
from hotpave.analysis.library import library_name
from hotpave.analysis.stdio_calls import CLASSES, fast_path, fast_path_obstacle
from hotpave.ir import Call, Function
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change
from hotpave.passes.definition import Finding, Pass
from hotpave.rewrite.library_calls import linked_runtime

_PART_SAVED = 0.6
_LEAST_CYCLES = 20_000
_LEAST_SHARE = 0.002
"""Of what all its calls save. Below either, a call is not worth the code."""
# Each returns an address that is fixed for the thread. LLVM moves such a call out of a loop only if every
# iteration makes it, unless it is told that the call is harmless.
_TABLES = ("__ctype_b_loc", "__ctype_tolower_loc", "__ctype_toupper_loc")
_TABLE_CYCLES = 4


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    calls = [call for call in function.calls if call.site and _file(call)]
    if not calls:
        return
    frequencies = Frequencies(ControlFlow(function))
    savings: dict[str, dict[int, float]] = defaultdict(dict)
    for call in calls:
        path, count = fast_path(call), frequencies.count(call.block)
        if not path:
            savings[CLASSES][call.site or 0] = _TABLE_CYCLES * count
        elif not (obstacle := fast_path_obstacle(call, path)):
            savings[path.file][call.site or 0] = _PART_SAVED * path.cycles * count
        elif count:
            yield Finding(call.site or 0, obstacle=obstacle)
    for own in savings.values():
        least = max(_LEAST_CYCLES, _LEAST_SHARE * sum(own.values()))
        if hot := tuple(site for site in own if own[site] >= least):
            yield Finding(max(hot, key=own.__getitem__), {"calls": hot}, sum(own[site] for site in hot))
        if cold := tuple(site for site in own if own[site] < least):
            yield Finding(cold[0], {"calls": cold}, doubt="these calls are seldom made")


def _file(call: Call) -> str | None:
    path = fast_path(call)
    return path.file if path else CLASSES if library_name(call) in _TABLES else None


def apply(function: Function, changes: Sequence[Change]) -> int:
    sites = {site for change in changes for site in (change.site, *change.numbers("calls"))}
    by_file: dict[str, list[Call]] = defaultdict(list)
    for call in (each for each in function.calls if each.site in sites):
        path = fast_path(call)
        if (file := _file(call)) and not (path and fast_path_obstacle(call, path)):
            by_file[file].append(call)
    for file, calls in by_file.items():
        with linked_runtime(function, file) as runtime:
            for call in calls:
                if path := fast_path(call):
                    runtime.try_first(call, f"try_{path.name}", *call.arguments)
    if CLASSES in by_file:
        for table in filter(None, map(function.module.find_function, _TABLES)):
            table.attributes.add("speculatable")
    return sum(map(len, by_file.values()))


PASS = Pass(
    "stdio",
    "early",
    "does the usual case of getc, printf, strtod and their kin without calling the C library",
    find,
    apply,
    counts="calls given a fast path",
)
