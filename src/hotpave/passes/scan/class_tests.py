"""Tests the lanes of a vector for membership of a set: by its runs, or for bytes by a bitmap in a register."""

from collections.abc import Mapping

from hotpave.analysis.cpu import features, vector_bytes
from hotpave.ir import Builder, Function, Value
from hotpave.passes.scan.byte_classes import comparing_cost, other_bytes
from hotpave.rewrite.lanes import halves, in_runs

_BITMAP_COST = 8


def has_shuffles(function: Function) -> bool:
    """Whether the function's CPU can look up each byte of a vector in a table of 16."""
    return bool(features(function) & {"ssse3", "neon"})


def is_member(builder: Builder, vector: Value, members: frozenset[int]) -> Value:
    if vector.type.element.bits != 8:
        return in_runs(builder, vector, members)
    others = other_bytes(members)
    by_bitmap = has_shuffles(builder.function) and min(map(comparing_cost, (members, others))) > _BITMAP_COST
    cheaper = min(members, others, key=(lambda each: max(each, default=0)) if by_bitmap else comparing_cost)
    found = (
        in_bitmap(builder, vector, _bitmaps(builder, cheaper))
        if by_bitmap
        else in_runs(builder, vector, cheaper)
    )
    return found if cheaper is members else builder.not_(found)


def _bitmaps(builder: Builder, members: frozenset[int]) -> dict[int, Value]:
    def row(first: int) -> int:
        return sum(1 << bit for bit in range(8) if first + 16 * bit in members)

    kind, starts = builder.context.i8.vector(16), sorted({member & 128 for member in members})
    return {half: kind.constants([row(half + low) for low in range(16)]) for half in starts}


def in_bitmap(builder: Builder, vector: Value, bitmaps: Mapping[int, Value]) -> Value:
    """Tests bytes against bitmaps: one for the bytes from 0, one for those from 128, or both.

    Four low bits choose a row, and three more its bit.
    """
    rows = vector.type.zero
    for half, bitmap in bitmaps.items():
        index = builder.binary("xor", vector, half)
        if not builder.function.module.is_x86:
            index = builder.and_(index, 128 + 15)
        rows = builder.or_(rows, _shuffled(builder, bitmap, index))
    bits = builder.context.i8.vector(16).constants([1 << high % 8 for high in range(16)])
    return builder.icmp(
        "ne", builder.and_(rows, _shuffled(builder, bits, builder.binary("lshr", vector, 4))), 0
    )


def _shuffled(builder: Builder, table: Value, indices: Value) -> Value:
    """The entries of a table of 16 bytes, and 0 for an index from 128 up. x86 takes those between modulo 16."""
    lanes, function = indices.type.lanes, builder.function
    if lanes < 16:
        padded = builder.shuffle(indices, None, [lane % lanes for lane in range(16)])
        return builder.shuffle(_shuffled(builder, table, padded), None, range(lanes))
    if lanes > min(vector_bytes(function), 32):
        low, high = (_shuffled(builder, table, half) for half in halves(builder, indices))
        return builder.shuffle(low, high, range(lanes))
    if not function.module.is_x86:
        return builder.intrinsic("aarch64.neon.tbl1", [indices.type], table, indices)
    repeated = builder.shuffle(table, None, [lane % 16 for lane in range(lanes)])
    return builder.intrinsic(
        "x86.avx2.pshuf.b" if lanes == 32 else "x86.ssse3.pshuf.b.128", [], repeated, indices
    )
