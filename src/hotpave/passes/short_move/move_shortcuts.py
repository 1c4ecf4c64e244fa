"""Leads small counts past a loop or a call that moves bytes, to a few wide moves."""

from collections.abc import Sequence

from hotpave.analysis.cfg import ControlFlow
from hotpave.ir import Block, Builder, Call, Instruction, Type, Value
from hotpave.passes.short_move.move_loops import Line, Move
from hotpave.rewrite.edges import replace_terminator, split_block
from hotpave.rewrite.guard import Guard, Span, apart, go_on_if, no_wrap_checks
from hotpave.rewrite.moves import Lengths, write_copy, write_fill
from hotpave.rewrite.ssa import repair_uses

_USUALLY = (15, 1)
_WIDEST_UNIT = 16
_GUARD = "move.guard"


def shortcut_loop(move: Move, widths: Sequence[int]) -> None:
    builder, original = _fork_before(move.start.terminator)
    count = _guarded_count(builder, move, original)
    word, pointer = builder.context.i64, builder.context.ptr
    length, target = _at(builder, move.length, count, word), _at(builder, move.target, count, pointer)
    source = _at(builder, move.source, count, move.filler or pointer)
    checks = [
        *no_wrap_checks(builder, move.assumptions),
        *_overlap_checks(builder, move, target, source, length),
    ]
    go_on_if(builder, checks, original, _GUARD, _USUALLY)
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
    go_on_if(builder, [builder.icmp("ule", length, lengths.most)], original, _GUARD, _USUALLY)
    (write_fill if call.intrinsic == "memset" else write_copy)(
        builder, target, source, length, lengths, widths
    )
    builder.jump(after)


def _fork_before(first: Instruction) -> tuple[Builder, Block]:
    """A builder for an empty block that control now goes to, and the block that begins with `first`."""
    head = first.block
    original = split_block(first, f"{head.name}.long")
    guard = head.function.add_block(_GUARD, after=head)
    replace_terminator(head, lambda builder: builder.jump(guard))
    return Builder(guard, like=first), original


def _guarded_count(builder: Builder, move: Move, original: Block) -> Value:
    value, origin, unit = move.count
    kind = builder.context.integer(value.type.bits)
    scaled = builder.resize(value, kind)
    if origin:
        start = builder.resize(origin, kind)
        scaled = builder.sub(scaled, start) if unit > 0 else builder.sub(start, scaled)
    scaled = builder.resize(builder.freeze(scaled), builder.context.i64)
    count = builder.binary("udiv", scaled, abs(unit))
    whole = [builder.icmp("eq", builder.binary("urem", scaled, abs(unit)), 0)] if abs(unit) > 1 else []
    small = builder.icmp("ult", builder.sub(count, move.counts.start), len(move.counts))
    go_on_if(builder, [*whole, small], original, _GUARD, _USUALLY)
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


def _overlap_checks(builder: Builder, move: Move, target: Value, source: Value, length: Value) -> list[Value]:
    """The loop equals `memmove` unless it loads bytes that it has stored."""
    if move.filler:
        return []
    written, read = (builder.resize(each, length.type) for each in (target, source))
    sides = [(written, read)] * move.rises + [(read, written)] * move.falls
    return [
        apart(builder, Span(upper, length.type.constant(1)), Span(lower, length)) for upper, lower in sides
    ]
