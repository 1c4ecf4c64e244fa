"""Computes a straight-line dot product with multiply-add instructions.

A 64-bit sum needs its lanes widened, unless it fits 32 bits. If one factor is fixed during a loop, a guard
before the loop can tell that from the sum of its magnitudes.
"""

from functools import reduce
from typing import TypeGuard

from hotpave.analysis.bundles import Bundle, Elements, Scalars
from hotpave.analysis.invariants import may_be_secret
from hotpave.analysis.loops import Loop
from hotpave.analysis.ranges import Range, value_range
from hotpave.ir import Builder, Instruction, Value
from hotpave.passes.lockstep.dot_products import DotProduct
from hotpave.passes.lockstep.products import FACTOR_BITS
from hotpave.rewrite.lanes import (
    Vectorizer,
    allow_widest_vectors,
    combined,
    from_scalars,
    halves,
    multiply_add,
    ordered,
    widened_pairs,
    with_width,
)
from hotpave.rewrite.versioning import version_loop, versioning_obstacle


def needs_widening(dot: DotProduct) -> bool:
    return dot.root.type.bits > 32 and not dot.range.fits(32)


def can_guard(dot: DotProduct, loop: Loop) -> bool:
    fixed = all(_is_fixed(chunk.right) for chunk in dot.chunks)
    public = not any(may_be_secret(product.right, dot.root) for product in dot.products)
    return needs_widening(dot) and fixed and public and not versioning_obstacle(loop)


def pack(dot: DotProduct, loop: Loop | None, *, guarded: bool) -> None:
    """The loop around the dot product, if there is one, must have a preheader."""
    builder, kind = Builder(dot.root), dot.root.type
    before = Builder(loop.entries[0].terminator) if loop else builder
    rights, pairs = [], []
    for chunk in dot.chunks:
        factors = _Factors(builder, len(chunk.products), before)
        left = factors.narrowed(chunk.left)
        rights.append(left if chunk.right is chunk.left else factors.narrowed(chunk.right))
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


def _is_fixed(bundle: Bundle) -> TypeGuard[Scalars]:
    """Whether a bundle's lanes are different constants, or values from before the loop."""
    return isinstance(bundle, Scalars) and len(set(bundle.values)) > 1


class _Factors(Vectorizer):
    def __init__(self, builder: Builder, count: int, before_loop: Builder) -> None:
        super().__init__(builder, count)
        self._before = before_loop

    def narrowed(self, bundle: Bundle) -> Value:
        if not _is_fixed(bundle):
            return with_width(self.builder, self.vector(bundle), FACTOR_BITS)
        kind = self.builder.context.integer(FACTOR_BITS)
        return from_scalars(
            self._before, [self._before.resize(each, kind, signed=True) for each in bundle.values]
        )

    def write(self, bundle: Bundle) -> Value:
        if isinstance(bundle, Elements):
            lowest = bundle.loads[0 if bundle.step > 0 else -1]
            loaded = self.builder.load(lowest.type.vector(self.count), lowest.address, lowest.alignment)
            return ordered(self.builder, loaded, bundle.step)
        return from_scalars(self._before, bundle.values) if _is_fixed(bundle) else super().write(bundle)
