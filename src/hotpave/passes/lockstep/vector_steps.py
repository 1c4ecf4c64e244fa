"""One step of a vectorized reduction: the terms of several iterations, one iteration in each lane."""

from typing import NamedTuple

from hotpave.analysis.bundles import Bundle, Counting, Elements
from hotpave.analysis.ranges import Range, value_range
from hotpave.ir import Builder, Value
from hotpave.passes.lockstep.products import FACTOR_BITS, Product, as_product, bare
from hotpave.passes.lockstep.reductions import Reduction, ReductionLoop
from hotpave.rewrite.guard import Guard
from hotpave.rewrite.lanes import (
    Vectorizer,
    lane_numbers,
    load_lanes,
    multiply_add,
    widened_pairs,
    with_width,
)

# It keeps the bounds on partial sums from wrapping.
_LARGEST_SCALE = 1 << 16


class Part(NamedTuple):
    """What one vector accumulator collects: a term of a reduction, that term's magnitude, or a rare event."""

    reduction: Reduction | None
    operation: str
    bits: int
    term: Value
    product: Product | None = None
    factor: int = 1
    is_magnitude: bool = False

    @property
    def range(self) -> Range:
        return self.product.range if self.product else value_range(self.term)

    @property
    def neutral(self) -> int:
        whole = Range.of_width(self.bits)
        return {"and": -1, "umin": -1, "smin": whole.high, "smax": whole.low}.get(self.operation, 0)


def parts_of(found: ReductionLoop) -> list[Part]:
    parts = [Part(None, "and" if usual else "or", FACTOR_BITS, test) for test, usual in found.bets]
    for reduction in found.reductions:
        bits = 64 if reduction.window else reduction.phi.type.bits
        for value, factor in reduction.terms:
            wide_sum = reduction.operation == "add" and bits > FACTOR_BITS
            product = as_product(found.joins.get(bare(value), value)) if wide_sum else None
            product = product if product and abs(product.scale) <= _LARGEST_SCALE else None
            part = Part(
                reduction,
                reduction.operation,
                bits,
                value,
                product,
                factor * (product.scale if product else 1),
            )
            parts.append(part)
            if reduction.window and part.range.low < 0:
                parts.append(part._replace(is_magnitude=True))
    return parts


class Iterations:
    """The loop's counters and addresses in any iteration. What they start from is computed in the guard."""

    def __init__(self, found: ReductionLoop, guard: Guard) -> None:
        self.found = found
        self.firsts: dict[Value, Value] = {
            phi: next(value for value, block in phi.incoming if block not in found.loop)
            for phi in found.loop.header.phis
        }
        self.steps: dict[Value, Value] = {
            phi: guard.integer(counter.step) for phi, counter in found.counters.items()
        }
        self.strides = {element: address.step.constant for element, address in found.elements.items()}
        self._bases = {element: guard.pointer(address.start) for element, address in found.elements.items()}

    def counter(self, builder: Builder, phi: Value, iteration: Value) -> Value:
        return builder.advance(self.firsts[phi], builder.mul(self.steps[phi], iteration))

    def state(self, builder: Builder, phi: Value, iteration: Value) -> Value:
        """The value in some iteration of a counter, or of a phi that hands an element on."""
        if phi in self.steps:
            return self.counter(builder, phi, iteration)
        return builder.load(phi.type, self.address(builder, phi, iteration))

    def address(self, builder: Builder, element: Value, iteration: Value) -> Value:
        return builder.offset(self._bases[element], builder.mul(iteration, self.strides[element]))


class Live(NamedTuple):
    """The lanes whose numbers compare so with the limit."""

    predicate: str
    limit: Value
    masked: bool
    """Whether the other lanes must not even be loaded."""

    def mask(self, builder: Builder, count: int, *, falling: bool = False) -> Value:
        numbers = lane_numbers(self.limit.type, count, falling=falling)
        return builder.icmp(self.predicate, numbers, builder.splat(self.limit, count))


class ReductionStep(Vectorizer):
    """The iterations from `index` on. If some lanes are `live`, only they count."""

    def __init__(
        self, iterations: Iterations, builder: Builder, index: Value, lanes: int, live: Live | None = None
    ) -> None:
        super().__init__(builder, lanes)
        self._iterations, self._index, self._live = iterations, index, live

    def term(self, part: Part) -> Value:
        if part.product:
            return self._pairs(part, part.product)
        builder, vector = self.builder, self._only_live(self._lanes(part.term), part.neutral)
        if part.is_magnitude:
            return with_width(builder, builder.intrinsic("abs", [vector.type], vector, 0), 64, signed=False)
        # After one rare event the next test may be poison, which must not hide the event.
        return with_width(builder, vector if part.reduction else builder.freeze(vector), part.bits)

    def _pairs(self, part: Part, product: Product) -> Value:
        builder, factors = self.builder, {}
        for value in dict.fromkeys((product.left, product.right)):
            factor = self._only_live(with_width(builder, self._lanes(value), FACTOR_BITS), 0)
            if part.is_magnitude:
                # The magnitude of -32768 does not fit, but every negated magnitude does.
                factor = builder.intrinsic("smin", [factor.type], factor, builder.sub(0, factor))
            factors[value] = factor
        pairs = multiply_add(builder, factors[product.left], factors[product.right])
        if part.bits <= 32:
            return pairs
        return widened_pairs(builder, pairs, Range(0, 1 << 30) if part.is_magnitude else product.range)

    def _only_live(self, vector: Value, otherwise: int) -> Value:
        if not self._live:
            return vector
        return self.builder.select(self._live.mask(self.builder, self.count), vector, otherwise)

    def _lanes(self, value: Value) -> Value:
        return self.vector(self._iterations.found.lanes_of(value))

    def write(self, bundle: Bundle) -> Value:
        iterations, builder, count = self._iterations, self.builder, self.count
        match bundle:
            case Counting(phi):
                step = builder.splat(builder.resize(iterations.steps[phi], phi.type), count)
                first = builder.splat(iterations.counter(builder, phi, self._index), count)
                return builder.add(first, builder.mul(lane_numbers(phi.type, count), step))
            case Elements((load,), _, stride):
                live = self._live
                mask = live.mask(builder, count, falling=stride < 0) if live and live.masked else None
                first = iterations.address(builder, load, self._index)
                return load_lanes(builder, load.type.vector(count), first, stride, mask)
        return super().write(bundle)
