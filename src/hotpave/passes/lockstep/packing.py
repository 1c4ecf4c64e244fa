"""Computes a straight-line dot product with multiply-add instructions.

A 64-bit sum needs its lanes widened, unless it fits 32 bits. If one factor is fixed during a loop, a guard
before the loop can tell that from the sum of its magnitudes.
"""

from functools import reduce

from hotpave.analysis.invariants import may_be_secret
from hotpave.analysis.loops import Loop
from hotpave.analysis.ranges import Range, value_range
from hotpave.ir import Builder, Instruction, Value
from hotpave.passes.lockstep.dot_products import DotProduct, Pack
from hotpave.passes.lockstep.lanes import (
    allow_widest_vectors,
    backwards,
    combined,
    halves,
    lanewise,
    multiply_add,
    widened_pairs,
    with_width,
)
from hotpave.passes.lockstep.products import FACTOR_BITS
from hotpave.rewrite.versioning import version_loop, versioning_obstacle


def needs_widening(dot: DotProduct) -> bool:
    return dot.root.type.bits > 32 and not dot.range.fits(32)


def can_guard(dot: DotProduct, loop: Loop) -> bool:
    fixed = all(chunk.right.kind == "fixed" for chunk in dot.chunks)
    public = not any(may_be_secret(product.right, dot.root) for product in dot.products)
    return needs_widening(dot) and fixed and public and not versioning_obstacle(loop)


def pack(dot: DotProduct, loop: Loop | None, *, guarded: bool) -> None:
    """The loop around the dot product, if there is one, must have a preheader."""
    builder, kind = Builder(dot.root), dot.root.type
    before = Builder(loop.entries[0].terminator) if loop else builder
    rights, pairs = [], []
    for chunk in dot.chunks:
        left = _vector(builder, before, chunk.left, FACTOR_BITS)
        rights.append(
            left if chunk.right == chunk.left else _vector(builder, before, chunk.right, FACTOR_BITS)
        )
        pairs.append(multiply_add(builder, left, rights[-1]))
    if needs_widening(dot):
        any_product = Range(min(p.range.low for p in dot.products), max(p.range.high for p in dot.products))
        packed = _total(builder, [widened_pairs(builder, each, any_product) for each in pairs])
    else:
        packed = builder.resize(_total(builder, pairs), kind, signed=True)
    total = builder.mul(packed, dot.scale)
    for value, factor in dot.rest:
        total = builder.add(total, builder.mul(value, factor))
    allow_widest_vectors(builder.function)
    dot.root.replace(total)
    if guarded and loop and isinstance(packed, Instruction):
        _narrow_behind_guard(dot, loop, rights, pairs, packed)


def _narrow_behind_guard(
    dot: DotProduct, loop: Loop, weights: list[Value], pairs: list[Value], packed: Instruction
) -> None:
    versions = version_loop(loop, ".narrow")
    builder = versions.builder
    largest = max(abs(end) for product in dot.products for end in value_range(product.left))
    wide = [with_width(builder, each, 32) for each in weights]
    magnitude = _total(builder, [builder.intrinsic("abs", [each.type], each, 0) for each in wide])
    versions.take_fast_if(builder.icmp("ule", magnitude, Range.of_width(32).high // max(largest, 1)))
    copy = versions.copy.instructions[packed]
    builder = Builder(copy)
    narrow = _total(builder, [versions.copy.value(each) for each in pairs])
    copy.replace(builder.resize(narrow, packed.type, signed=True))


def _total(builder: Builder, vectors: list[Value]) -> Value:
    """The sum of all lanes of vectors that come widest first."""

    def add(total: Value, vector: Value) -> Value:
        while total.type.lanes > vector.type.lanes:
            total = builder.add(*halves(builder, total))
        return builder.add(total, vector)

    return combined(builder, "add", reduce(add, sorted(vectors, key=lambda vector: -vector.type.lanes)))


def _vector(builder: Builder, before: Builder, lanes: Pack, bits: int) -> Value:
    first, count = lanes.values[0], len(lanes.values)
    if lanes.kind == "fixed":
        kind = builder.context.integer(bits)
        vector = kind.vector(count).poison
        for index, value in enumerate(lanes.values):
            vector = before.insert(vector, before.resize(value, kind, signed=True), index)
        return vector
    if lanes.kind == "same":
        vector = builder.splat(first, count)
    elif lanes.kind == "operation":
        assert isinstance(first, Instruction)
        operands = [_vector(builder, before, each, each.values[0].type.bits) for each in lanes.operands]
        vector = lanewise(builder, first, operands)
    else:
        lowest = lanes.loads[0 if lanes.kind == "rising" else -1]
        vector = builder.load(first.type.vector(count), lowest.address, lowest.alignment)
        vector = vector if lanes.kind == "rising" else backwards(builder, vector)
    return with_width(builder, vector, bits)
