"""Copies or fills a small, varying number of bytes without a loop. No other byte is read or written.

Moves of one width serve a whole class of lengths, since they may overlap each other: four moves of 4 bytes at
the offsets min(4 * i, length - 4) cover any length from 4 to 16. All loads come first, as in `memmove`.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from hotpave.ir import Builder, Type, Value
from hotpave.rewrite.lanes import lane_numbers

WIDTHS = (1, 4, 16)
"""The widths of the moves. Each serves the lengths up to the next."""


class Lengths(NamedTuple):
    """What is known of a length in bytes. It is a multiple of `unit`, a power of two."""

    least: int
    most: int
    unit: int = 1


def write_copy(
    builder: Builder,
    target: Value,
    source: Value,
    length: Value,
    lengths: Lengths,
    widths: Sequence[int] = WIDTHS,
) -> None:
    """Copies `length` bytes, with masked moves if no widths are given.

    The builder stands at the end of a block, and ends up at the end of another.
    """
    if not widths:
        kind = _covering(builder.context.i8, lengths.most)
        mask = _first_lanes(builder, kind.lanes, length)
        loaded = builder.intrinsic("masked.load", [kind, source.type], source, mask, kind.poison)
        builder.intrinsic("masked.store", [kind, target.type], loaded, target, mask)
        return

    def load(width: int, offset: Value) -> Value:
        return builder.load(_chunk(builder, width), builder.offset(source, offset))

    _write_classes(builder, target, length, lengths, widths, load)


def write_fill(
    builder: Builder,
    target: Value,
    value: Value,
    length: Value,
    lengths: Lengths,
    widths: Sequence[int] = WIDTHS,
) -> None:
    """Fills memory as `write_copy` copies it. The unit of the lengths is at least the size of the value."""
    kind = builder.context.integer(value.type.bits)
    element = builder.resize(value, kind) if value.type.is_pointer else builder.cast("bitcast", value, kind)
    if not widths:
        vector = builder.splat(element, _covering(kind, lengths.most).lanes)
        masked_store(builder, vector, target, builder.binary("udiv", length, kind.size))
        return

    def pattern(width: int, _: Value) -> Value:
        if width > 8:
            return builder.splat(element, width // kind.size)
        ones = sum(1 << shift for shift in range(0, 8 * width, kind.bits))
        return builder.mul(builder.resize(element, _chunk(builder, width)), ones)

    _write_classes(builder, target, length, lengths, widths, pattern)


def masked_store(
    builder: Builder, vector: Value, target: Value, count: Value, *, from_end: bool = False
) -> None:
    """Stores the first or the last `count` lanes."""
    mask = _first_lanes(builder, vector.type.lanes, count, from_end=from_end)
    builder.intrinsic("masked.store", [vector.type, target.type], vector, target, mask)


def _first_lanes(builder: Builder, lanes: int, count: Value, *, from_end: bool = False) -> Value:
    context = builder.context
    if lanes < 64 and not from_end:
        ones = builder.not_(builder.binary("shl", -1, count))
        return builder.cast("bitcast", builder.resize(ones, context.integer(lanes)), context.i1.vector(lanes))
    numbers = lane_numbers(context.i8, lanes, falling=from_end)
    return builder.icmp("ult", numbers, builder.splat(builder.resize(count, context.i8), lanes))


def _covering(element: Type, size: int) -> Type:
    return element.vector(max(1 << (size - 1).bit_length(), 16) // element.size)


def _chunk(builder: Builder, width: int) -> Type:
    return builder.context.i8.vector(width) if width > 8 else builder.context.integer(8 * width)


def _write_classes(
    builder: Builder,
    target: Value,
    length: Value,
    lengths: Lengths,
    widths: Sequence[int],
    chunk: Callable[[int, Value], Value],
) -> None:
    function, unit = builder.function, lengths.unit
    done = function.add_block("move.done", after=builder.block)
    classes = sorted({unit, *(width for width in widths if unit < width <= lengths.most)}, reverse=True)
    most = lengths.most
    for width in classes:
        shorter = None
        if lengths.least < width:
            own = function.add_block(f"move.by{width}", after=builder.block)
            shorter = done if width == unit else function.add_block("move.shorter", after=own)
            builder.branch(builder.icmp("uge", length, width), own, shorter, (8 if width == unit else 1, 1))
            builder.place = own
        offsets = _offsets(builder, length, width, most)
        for value, offset in [(chunk(width, offset), offset) for offset in offsets]:
            builder.store(value, builder.offset(target, offset))
        builder.jump(done)
        if not shorter:
            break
        builder.place, most = shorter, width - unit
    builder.place = done


def _offsets(builder: Builder, length: Value, width: int, most: int) -> list[Value]:
    last = builder.sub(length, width)
    between = [builder.intrinsic("umin", [length.type], last, at) for at in range(width, most - width, width)]
    return [length.type.zero, *between, *([last] if most > width else [])]
