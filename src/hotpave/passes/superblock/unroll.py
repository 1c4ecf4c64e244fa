"""Unrolling with side exits: several iterations become one superblock, whatever ends the loop.

    .-> body -> exits  =>  .-> body -> exits
    '---'                  |   body -> exits
                           '-- body -> exits

If one exit is counted, the copies go without its test, and the original loop does the last few iterations.
"""

from collections.abc import Iterator, Sequence

from pydantic import Field, StrictInt

from hotpave.analysis.induction import Induction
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
from hotpave.rewrite.edges import straighten
from hotpave.rewrite.unrolling import unroll, unroll_counted

_SMALL_BODY = 24
_LEAST_TRIPS = 4
# With fewer rounds than this, working out their number costs more than the tests that it saves.
_LEAST_ROUNDS = 4


class _Schema(Schema):
    factor: StrictInt = Field(2, ge=2, le=MOST_COPIES)
    counted: bool = False


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    for loop, iterations, trips in profiled_loops(function, profile):
        if not loop.site:
            continue
        # The upper quartile, since most iterations belong to the longer visits.
        typical, size = trips.quantile(0.75), len(loop.instructions)
        if obstacle := enlarging_obstacle(loop):
            if iterations and size <= _SMALL_BODY:
                yield Finding(loop.site, obstacle=obstacle)
            continue
        factor = 4 if size <= _SMALL_BODY and typical >= 2 * _LEAST_TRIPS else 2
        counted = typical >= _LEAST_ROUNDS * factor and bool(Induction(loop, assume=True).counted_exits())
        doubt = None if iterations and typical >= _LEAST_TRIPS else "the loop is seldom long"
        if is_reshaped(loop):
            doubt = "LLVM has unrolled or vectorized the loop"
        saving = iterations * (1 - 1 / factor) * (0.6 if counted else 0.3)
        yield Finding(loop.site, {"factor": factor, "counted": counted}, saving, doubt=doubt)


def apply(function: Function, changes: Sequence[Change]) -> int:
    changed = 0
    for loop, change in named_loops(function, changes):
        if enlarging_obstacle(loop):
            continue
        given = _Schema.of(change)
        factor = min(given.factor, room_for(loop))
        exits = Induction(loop, assume=True).counted_exits() if given.counted else []
        unrolled = unroll_counted(loop, factor, exits[-1], loop.trips) if exits else unroll(loop, factor)
        straighten(unrolled.loop.blocks)
        changed += 1
    return changed


PASS = Pass(
    "unroll",
    "late",
    "unrolls loops with side exits, with or without a trip count",
    find,
    apply,
    _Schema,
    needs=("control",),
    cleanup=CLEANUP_ALONG_TRACES,
    keeps_tails=True,
    counts="loops unrolled",
)
