"""Replaces short copy, fill and shift loops, and `memcpy`, `memmove` and `memset` of a varying length, by wide moves.

    while (n--) *to++ = *from++;      =>      if (n <= 32 && to - from >= n) a few moves; else the loop

The loop's exit, which is mispredicted whenever the length changes, gives way to a choice among a few classes.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_
from typing import Literal

from hotpave.analysis.cpu import has_masks, vector_bytes
from hotpave.analysis.effects import BLOCK_MOVES, is_barrier
from hotpave.analysis.linear import linear
from hotpave.analysis.loops import Loop, hottest
from hotpave.ir import Call, Function, Instruction
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change, Parameters
from hotpave.passes.definition import Finding, Pass, Schema
from hotpave.passes.places import named_instructions, named_loops
from hotpave.passes.short_move.move_loops import Move, find_move, looks_like_move
from hotpave.passes.short_move.move_shortcuts import shortcut_call, shortcut_loop
from hotpave.rewrite.moves import WIDTHS, Lengths
from hotpave.rewrite.preheaders import innermost_with_preheaders, with_preheader

_USUAL_LIMIT: Literal[64] = 64
_MISS_CYCLES = 15
_CALL_CYCLES = 8


class _Schema(Schema):
    limit: Literal[16, 32, 64] = _USUAL_LIMIT
    widths: tuple[Literal[1, 2, 4, 8, 16, 32], ...] = ()
    masks: bool = True


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    if not _may_use_vectors(function):
        return
    loops, innermost = innermost_with_preheaders(function)
    frequencies = loops.frequencies
    for call in function.calls:
        if call.site and _is_varying_move(call):
            saving = frequencies.count(call.block) * _CALL_CYCLES
            yield from (Finding(call.site, {"limit": limit}, saving) for limit in (_USUAL_LIMIT, 32))
    for loop in hottest(innermost):
        if (site := loop.site) and looks_like_move(loop):
            yield from _loop_findings(site, loop)


def _may_use_vectors(function: Function) -> bool:
    """LLVM splits our moves into words if the CPU has no vectors, but not if the user merely forbids them."""
    return "noimplicitfloat" not in function.attributes


def _loop_findings(site: int, loop: Loop) -> Iterator[Finding]:
    move = find_move(loop, _USUAL_LIMIT)
    if reason := obstacle(move):
        yield Finding(site, obstacle=reason)
        return
    stored = sum(each.accessed_type.size for each in loop.instructions if each.opcode == "store")
    trips = loop.trips
    doubt = "it mostly moves more than a few vectors" if trips * stored > 2 * _USUAL_LIMIT else None
    saving = loop.visits * (_MISS_CYCLES / 2 + trips * len(loop.instructions) / 4)
    choices: list[Parameters] = [{"limit": _USUAL_LIMIT}, {"limit": 32}]
    yield from (Finding(site, parameters, saving, doubt=doubt) for parameters in choices)


def obstacle(move: Move | None) -> str | None:
    if not move:
        return "it could not be shown to copy or fill consecutive bytes, as many as one count says"
    return "it copies bytes that it has just written" if move.repeats_itself else None


def _is_varying_move(call: Instruction) -> bool:
    if not isinstance(call, Call) or call.intrinsic not in BLOCK_MOVES or is_barrier(call):
        return False
    return call.arguments[2].integer is None


def _call_lengths(call: Call, limit: int) -> Lengths:
    form = linear(call.arguments[2])
    divisors = reduce(or_, form.terms.values(), form.constant | 16)
    return Lengths(0, limit, divisors & -divisors)


def _limit(function: Function, change: Change) -> int:
    return min(_Schema.of(change).limit, max(4 * vector_bytes(function), 16))


def _widths(function: Function, change: Change) -> Sequence[int]:
    given = _Schema.of(change)
    return () if has_masks(function) and given.masks else given.widths or WIDTHS


def apply(function: Function, changes: Sequence[Change]) -> int:
    if not _may_use_vectors(function):
        return 0
    calls = [
        (each, change) for each, change in named_instructions(function, changes) if _is_varying_move(each)
    ]
    moved = len(calls)
    for named, change in named_loops(
        function, [each for each in changes if each not in dict(calls).values()]
    ):
        loop = with_preheader(named)
        move = find_move(loop, _limit(function, change)) if loop and looks_like_move(loop) else None
        if move and not obstacle(move):
            shortcut_loop(move, _widths(function, change))
            moved += 1
    for call, change in calls:
        assert isinstance(call, Call)
        shortcut_call(call, _call_lengths(call, _limit(function, change)), _widths(function, change))
    return moved


PASS = Pass(
    "short-move",
    "early",
    "does short copies, fills and shifts of a varying length in a few wide or masked moves",
    find,
    apply,
    _Schema,
    counts="moves shortened",
)
