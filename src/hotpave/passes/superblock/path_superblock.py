"""Superblock formation along a loop's most frequent path.

Edge counts cannot tell that two even branches always go the same way. Path counts can, so this trace goes on
where `superblock` stops, and the second branch then folds in both the trace and its copy.
"""

from collections.abc import Iterator, Sequence

from hotpave.analysis.loops import Loop, Loops
from hotpave.analysis.traces import select_traces, trace_along
from hotpave.ir import Function
from hotpave.model.control_profile import Path
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change
from hotpave.passes.definition import Finding, Pass, Schema, Sites
from hotpave.passes.places import named_headers
from hotpave.passes.superblock.superblock import CLEANUP_ALONG_TRACES
from hotpave.passes.superblock.tails import duplicate_tails, tail, tail_obstacle

_LEAST_SHARE = 0.25


class _Schema(Schema):
    through: Sites = ()


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    loops = Loops(function)
    for loop in loops.innermost:
        paths = _paths_round(loop, profile)
        sites = set(paths[0].sites if paths else ())
        trace = trace_along(loop, sites)
        if not loop.site or not tail(trace):
            continue
        if obstacle := tail_obstacle(trace):
            yield Finding(loop.site, obstacle=f"the path cannot be copied: {obstacle}")
            continue
        share = paths[0].count / sum(path.count for path in paths) if paths else 0.0
        if share < _LEAST_SHARE:
            doubt = "no path through the loop stands out"
        elif trace in select_traces(loop):
            doubt = "the edge counts lead to the same trace"
        else:
            doubt = None
        landmarks = (next((each.site for each in block if each.site in sites), None) for block in trace[1:])
        saving = loop.iterations * share * len(tail(trace)) / 3
        yield Finding(loop.site, {"through": tuple(filter(None, landmarks))}, saving, doubt=doubt)


def _paths_round(loop: Loop, profile: FunctionProfile) -> list[Path]:
    known = (profile.control.paths.get(block.terminator.site or 0) for block in loop.blocks)
    return [path for path in next(filter(None, known), ()) if path.repeats]


def apply(function: Function, changes: Sequence[Change]) -> int:
    loops = Loops(function)
    traces = [
        trace_along(loop, _Schema.of(change).through)
        for header, change in named_headers(loops, changes).items()
        if (loop := loops.headed_by(header)).is_innermost
    ]
    return duplicate_tails(function, traces)


PASS = Pass(
    "path-superblock",
    "late",
    "makes a superblock of the path that a loop's iterations take most often",
    find,
    apply,
    _Schema,
    needs=("control",),
    cleanup=CLEANUP_ALONG_TRACES,
    keeps_tails=True,
    counts="blocks cloned",
)
