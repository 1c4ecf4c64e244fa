"""Peeling: a loop that usually ends within a few iterations runs those as straight code.

    loop  =>  iteration 1 -> exits
              iteration 2 -> exits
              loop

Each copy has branches of its own to be predicted by, and starts from values that are often constants.
"""

from collections.abc import Iterator, Sequence

from pydantic import Field, StrictInt

from hotpave.ir import Function
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change
from hotpave.passes.definition import Finding, Pass, Schema
from hotpave.passes.places import named_loops
from hotpave.passes.superblock.enlarging import (
    MOST_COPIES,
    enlarging_obstacle,
    is_reshaped,
    profiled_loops,
    room_for,
)
from hotpave.passes.superblock.superblock import CLEANUP_ALONG_TRACES
from hotpave.rewrite.unrolling import peel

_COVERED = 0.75
_CYCLES_PER_COPY = 0.5


class _Schema(Schema):
    count: StrictInt = Field(1, ge=1, le=MOST_COPIES)


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    for loop, iterations, trips in profiled_loops(function, profile):
        if not loop.site:
            continue
        count = trips.quantile(_COVERED)
        is_short = bool(iterations) and count <= max(room_for(loop), 1)
        if obstacle := enlarging_obstacle(loop):
            if is_short:
                yield Finding(loop.site, obstacle=obstacle)
        elif is_reshaped(loop):
            yield Finding(loop.site, {"count": 1}, doubt="LLVM has unrolled or vectorized the loop")
        elif not is_short:
            yield Finding(loop.site, {"count": 1}, doubt="the loop is seldom short")
        else:
            peeled = sum(min(each, count) * visits for each, visits in trips.counts.items())
            share = peeled / sum(each * visits for each, visits in trips.counts.items())
            yield Finding(loop.site, {"count": count}, iterations * share * _CYCLES_PER_COPY)


def apply(function: Function, changes: Sequence[Change]) -> int:
    changed = 0
    for loop, change in named_loops(function, changes):
        if not enlarging_obstacle(loop):
            peel(loop, min(_Schema.of(change).count, room_for(loop)))
            changed += 1
    return changed


PASS = Pass(
    "peel",
    "late",
    "copies the first iterations of a loop that is usually short",
    find,
    apply,
    _Schema,
    needs=("control",),
    cleanup=CLEANUP_ALONG_TRACES,
    keeps_tails=True,
    counts="loops peeled",
)
