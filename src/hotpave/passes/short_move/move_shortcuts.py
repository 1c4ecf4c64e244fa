"""Leads small counts past a loop or a call that moves bytes, to a few wide moves."""

from collections.abc import Iterable, Sequence

from hotpave.analysis.cfg import ControlFlow
from hotpave.analysis.linear import Linear
from hotpave.ir import Block, Builder, Call, Instruction, Type, Value
from hotpave.passes.short_move.evaluation import NoWrap
from hotpave.passes.short_move.move_loops import Line, Move
from hotpave.rewrite.edges import replace_terminator, split_block
from hotpave.rewrite.guard import Guard
from hotpave.rewrite.moves import Lengths, write_copy, write_fill
from hotpave.rewrite.speculative_loads import go_on_if
from hotpave.rewrite.ssa import repair_uses

_USUALLY = (15, 1)
_WIDEST_UNIT = 16


def shortcut_loop(move: Move, widths: Sequence[int]) -> None:
    builder, original = _fork_before(move.start.terminator)
    count = _guarded_count(builder, move, original)
    word, pointer = builder.context.i64, builder.context.ptr
    length, target = _at(builder, move.length, count, word), _at(builder, move.target, count, pointer)
    source = _at(builder, move.source, count, move.filler or pointer)
    for check in [
        *_range_checks(builder, move.assumptions),
        *_overlap_checks(builder, move, target, source, length),
    ]:
        _go_on_if(builder, check, original)
    (write_fill if move.filler else write_copy)(builder, target, source, length, _lengths(move), widths)
    results = {value: _at(builder, line, count, value.type) for value, line in move.results.items()}
    builder.jump(move.end)
    for phi in move.end.phis:
        phi.add(results.pop(phi), builder.block)
    cfg = ControlFlow(builder.function)
    for value, result in results.items():
        repair_uses(cfg, value, {value.block: value, builder.block: result})


def shortcut_call(call: Call, lengths: Lengths, widths: Sequence[int]) -> None:
    target, source, size = call.arguments[:3]
    after = split_block(call.next, f"{call.block.name}.moved")
    builder, original = _fork_before(call)
    length = builder.resize(size, builder.context.i64)
    _go_on_if(builder, builder.icmp("ule", length, lengths.most), original)
    (write_fill if call.intrinsic == "memset" else write_copy)(
        builder, target, source, length, lengths, widths
    )
    builder.jump(after)


def _fork_before(first: Instruction) -> tuple[Builder, Block]:
    """A builder for an empty block that control now goes to, and the block that begins with `first`."""
    head = first.block
    original = split_block(first, f"{head.name}.long")
    guard = head.function.add_block("move.guard", after=head)
    replace_terminator(head, lambda builder: builder.jump(guard))
    return Builder(guard, like=first), original


def _go_on_if(builder: Builder, check: Value, otherwise: Block) -> None:
    go_on_if(builder, [check], otherwise, "move.guard", _USUALLY)


def _guarded_count(builder: Builder, move: Move, original: Block) -> Value:
    value, origin, unit = move.count
    kind = builder.context.integer(value.type.bits)
    scaled = builder.resize(value, kind)
    if origin:
        start = builder.resize(origin, kind)
        scaled = builder.sub(scaled, start) if unit > 0 else builder.sub(start, scaled)
    scaled = builder.resize(builder.freeze(scaled), builder.context.i64)
    count = builder.binary("udiv", scaled, abs(unit))
    if abs(unit) > 1:
        _go_on_if(builder, builder.icmp("eq", builder.binary("urem", scaled, abs(unit)), 0), original)
    _go_on_if(builder, builder.icmp("ult", builder.sub(count, move.counts.start), len(move.counts)), original)
    return count


def _at(builder: Builder, line: Line, count: Value, kind: Type) -> Value:
    if kind == builder.context.ptr:
        return builder.offset(Guard(builder).pointer(line.base), builder.mul(count, line.slope))
    if kind.is_integer and kind.bits <= 64:
        return builder.resize(
            builder.add(Guard(builder).integer(line.base), builder.mul(count, line.slope)), kind
        )
    # Values of other types are only passed on.
    (term,) = line.base.terms
    return term.value


def _lengths(move: Move) -> Lengths:
    base, slope = move.length.base.constant, move.length.slope
    divisors = base | slope | _WIDEST_UNIT
    return Lengths(base + slope * move.counts[0], base + slope * move.counts[-1], divisors & -divisors)


def _range_checks(builder: Builder, assumptions: Iterable[NoWrap]) -> list[Value]:
    constants: dict[tuple[Linear, int, bool], list[int]] = {}
    for form, bits, signed, constant in assumptions:
        constants.setdefault((form, bits, signed), []).append(constant)
    checks = []
    for (form, bits, signed), each in constants.items():
        lowest = Guard(builder).integer(form + min(each) + (1 << bits - 1 if signed else 0))
        room = max((1 << bits) - 1 - (max(each) - min(each)), -1)
        checks.append(builder.icmp("ule", lowest, room) if room >= 0 else builder.context.i1.zero)
    return checks


def _overlap_checks(builder: Builder, move: Move, target: Value, source: Value, length: Value) -> list[Value]:
    """The loop equals `memmove` unless it loads bytes that it has stored."""
    if move.filler:
        return []
    written, read = (builder.resize(each, length.type) for each in (target, source))
    sides = [(written, read)] * move.rises + [(read, written)] * move.falls
    return [builder.icmp("uge", builder.sub(upper, lower), length) for upper, lower in sides]
