"""Superblock formation: select traces in each innermost loop, then duplicate their tails.

The likely path then has no side entrance, so what was learned along it holds to its end.
"""

from collections.abc import Iterator, Sequence

from pydantic import Field

from hotpave.analysis.loops import Loops
from hotpave.analysis.traces import DEFAULT_THRESHOLD, select_traces
from hotpave.ir import Function
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change
from hotpave.passes.definition import Finding, Pass, Schema
from hotpave.passes.places import named_headers
from hotpave.passes.superblock.tails import duplicate_tails, tail, tail_obstacle

# These pass on what a trace has learned and keep both copies; simplifycfg would merge them again.
CLEANUP_ALONG_TRACES = "instcombine<no-verify-fixpoint>,early-cse,gvn,sccp,jump-threading,dse,adce"


class _Schema(Schema):
    threshold: float = Field(DEFAULT_THRESHOLD, ge=0, le=1, strict=True)


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    loops = Loops(function)
    for loop in loops.innermost:
        if not loop.site or len(loop.blocks) == 1:
            continue
        entered = [trace for trace in select_traces(loop) if tail(trace)]
        legal = [trace for trace in entered if not tail_obstacle(trace)]
        if legal:
            yield Finding(loop.site, saving=sum(loop.count(tail(trace)[0]) for trace in legal) / 4)
        elif entered:
            yield Finding(loop.site, obstacle=f"the trace cannot be copied: {tail_obstacle(entered[0])}")
        else:
            # A lower threshold may still find one.
            yield Finding(loop.site, doubt="no trace has a side entrance")


def apply(function: Function, changes: Sequence[Change]) -> int:
    loops = Loops(function)
    traces = []
    for header, change in named_headers(loops, changes).items():
        if (loop := loops.headed_by(header)).is_innermost:
            traces += select_traces(loop, _Schema.of(change).threshold)
    return duplicate_tails(function, traces)


PASS = Pass(
    "superblock",
    "late",
    "duplicates the tails of likely paths through loops, so that nothing enters them from the side",
    find,
    apply,
    _Schema,
    cleanup=CLEANUP_ALONG_TRACES,
    keeps_tails=True,
    counts="blocks cloned",
)
