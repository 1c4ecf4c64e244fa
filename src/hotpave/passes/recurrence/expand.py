"""Unrolling with accumulator expansion and induction variable expansion.

    s += p[0];  p += 1              s0 += p[0]
    s += p[0];  p += 1      =>      s1 += p[1]
    s += p[0];  p += 1              s2 += p[2];  p += 3         and after the loop  s = s0 + s1 + s2

Unrolled iterations then no longer wait for each other. In the form "variables", each gets its own pointer instead
of an offset.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from pydantic import Field, StrictInt

from hotpave.analysis.expressions import STRICT_FLOATS
from hotpave.analysis.induction import Induction
from hotpave.analysis.latency import latency
from hotpave.analysis.loops import Loop, Loops, hottest
from hotpave.ir import Function
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change
from hotpave.passes.definition import Finding, Pass, Schema
from hotpave.passes.places import UNNAMED, late_headers
from hotpave.passes.recurrence.expansion import (
    InductionVariable,
    accumulators,
    collect_before,
    induction_variables,
    rotate_accumulator,
    separate_exits,
    use_offsets,
    use_variables,
)
from hotpave.passes.recurrence.rounds import LARGEST_BODY, simplify_loop
from hotpave.rewrite.dead import erase_dead_code
from hotpave.rewrite.edges import can_redirect, split_edge, straighten
from hotpave.rewrite.unrolling import Unrolled, unroll, unroll_counted, unrolling_obstacle

_SMALL_BODY = 30
# Beyond this, accumulators would spill from the registers.
_MOST_ACCUMULATORS = 12


class _Schema(Schema):
    factor: StrictInt = Field(4, ge=2, le=16)
    form: Literal["offsets", "variables"] = "offsets"


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    loops = Loops(function)
    # LLVM's remainder loops share the site of the loop that does the work, which speaks for them.
    hottest_first = hottest(loops.innermost)
    findings: dict[int, list[Finding]] = {}
    for loop in hottest_first:
        site = loop.site or UNNAMED
        if not findings.get(site) and len(loop.instructions) <= LARGEST_BODY:
            findings[site] = list(_offers(loop, site, loop.iterations, loop.trips))
    for own in findings.values():
        yield from own


def _offers(loop: Loop, site: int, count: float, trips: float) -> Iterator[Finding]:
    if _obstacle(loop):
        return
    loop = simplify_loop(loop)
    every = accumulators(loop)
    legal = [each for each in every if each.may_reassociate]
    size = len(loop.instructions)
    if not legal and every:
        yield Finding(site, obstacle=STRICT_FLOATS)
    elif legal or (size <= _SMALL_BODY and induction_variables(loop)):
        period = max((sum(map(latency, each.links)) for each in legal), default=1)
        saving = count * max(period - size / 8, 0)
        doubt = None if saving else "no accumulator holds the loop up"
        if trips < 8:
            doubt = f"the loop runs only {trips:.1f} times on average"
        factors = [each for each in (4, 8, 2) if each * len(legal) <= _MOST_ACCUMULATORS] or [2]
        for factor in factors[:2]:
            yield Finding(site, {"factor": factor}, saving * (1 - 1 / factor), doubt=doubt)


def apply(function: Function, changes: Sequence[Change]) -> int:
    count = 0
    for header, change in late_headers(Loops(function), changes).items():
        loop = Loops(function).headed_by(header)
        if loop.is_innermost and len(loop.instructions) <= LARGEST_BODY and not _obstacle(loop):
            given = _Schema.of(change)
            count += _expand(loop, given.factor, use_variables if given.form == "variables" else use_offsets)
    return count


def _obstacle(loop: Loop) -> str | None:
    if not all(can_redirect(*edge) for edge in loop.exits):
        return "the loop is left by a computed goto or an exception"
    return unrolling_obstacle(loop)


def _expand(loop: Loop, factor: int, form: Callable[[Unrolled, InductionVariable], None]) -> bool:
    trips = loop.trips
    loop = simplify_loop(loop)
    sums = [each for each in accumulators(loop) if each.may_reassociate]
    inductions = induction_variables(loop)
    if not sums and not inductions:
        return False
    loop = separate_exits(loop)
    spares = [rotate_accumulator(loop, each, factor) for each in sums]
    if exits := Induction(loop, assume=True).counted_exits():
        unrolled = unroll_counted(loop, factor, exits[0], trips)
        between = split_edge(unrolled.loop.latches[0], loop.header, f"{loop.header.name}.rest")
        remainder = loop.anew()
        for accumulator, own in zip(sums, spares, strict=True):
            collect_before(remainder, between, accumulator, own)
    else:
        unrolled = unroll(loop, factor)
    for induction in inductions:
        form(unrolled, induction)
    function = loop.function
    straighten(unrolled.loop.blocks)
    erase_dead_code(function)
    return True


PASS = Pass(
    "expand",
    "late",
    "unrolls loops, giving each iteration its own accumulators and its own induction variables or offsets",
    find,
    apply,
    _Schema,
    cleanup="instsimplify",
    counts="loops expanded",
)
