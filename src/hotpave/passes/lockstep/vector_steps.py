"""One step of a vectorized reduction: the terms of several iterations, one iteration in each lane."""

from typing import NamedTuple

from hotpave.analysis.ranges import Range, value_range
from hotpave.ir import Builder, Instruction, Value
from hotpave.passes.lockstep.lanes import backwards, lanewise, multiply_add, widened_pairs, with_width
from hotpave.passes.lockstep.products import FACTOR_BITS, Product, as_product, bare
from hotpave.passes.lockstep.reductions import Reduction, ReductionLoop, lane_operands
from hotpave.rewrite.guard import Guard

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
        self.steps = {phi: guard.integer(counter.step) for phi, counter in found.counters.items()}
        self.strides = {element: address.step.constant for element, address in found.elements.items()}
        self._bases = {element: guard.pointer(address.start) for element, address in found.elements.items()}

    def counter(self, builder: Builder, phi: Value, iteration: Value) -> Value:
        return builder.advance(self.firsts[phi], builder.mul(self.steps[phi], iteration))

    def state(self, builder: Builder, phi: Value, iteration: Value) -> Value:
        """Of a counter, or of a phi that hands an element on."""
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

    def mask(self, builder: Builder, numbers: range) -> Value:
        lanes = self.limit.type.vector(len(numbers)).constants(list(numbers))
        return builder.icmp(self.predicate, lanes, builder.splat(self.limit, len(numbers)))


class Step:
    """The iterations from `index` on. If some lanes are `live`, only they count."""

    def __init__(
        self, iterations: Iterations, builder: Builder, index: Value, lanes: int, live: Live | None = None
    ) -> None:
        self._iterations, self._builder, self._index = iterations, builder, index
        self._count, self._live = lanes, live
        self._known: dict[Value, Value] = {}

    def vector(self, part: Part) -> Value:
        if part.product:
            return self._pairs(part, part.product)
        builder, vector = self._builder, self._only_live(self._lanes(part.term), part.neutral)
        if part.is_magnitude:
            return with_width(builder, builder.intrinsic("abs", [vector.type], vector, 0), 64, signed=False)
        # After one rare event the next test may be poison, which must not hide the event.
        return with_width(builder, vector if part.reduction else builder.freeze(vector), part.bits)

    def _pairs(self, part: Part, product: Product) -> Value:
        builder, factors = self._builder, {}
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
        return self._builder.select(self._live.mask(self._builder, range(self._count)), vector, otherwise)

    def _lanes(self, value: Value) -> Value:
        if value not in self._known:
            self._known[value] = self._compute(value)
        return self._known[value]

    def _compute(self, value: Value) -> Value:
        iterations, builder, lanes = self._iterations, self._builder, self._count
        if not isinstance(value, Instruction) or value not in iterations.found.loop:
            return builder.splat(value, lanes)
        if value in iterations.found.joins:
            return self._lanes(iterations.found.joins[value])
        if value in iterations.strides:
            return self._load(value)
        if value in iterations.steps:
            numbers = value.type.vector(lanes).constants(list(range(lanes)))
            step = builder.splat(builder.resize(iterations.steps[value], value.type), lanes)
            first = builder.splat(iterations.counter(builder, value, self._index), lanes)
            return builder.add(first, builder.mul(numbers, step))
        return lanewise(builder, value, [self._lanes(operand) for operand in lane_operands(value)])

    def _load(self, element: Value) -> Value:
        builder, kind = self._builder, element.type.vector(self._count)
        falls = self._iterations.strides[element] < 0
        lowest = builder.add(self._index, self._count - 1 if falls else 0)
        address = self._iterations.address(builder, element, lowest)
        if self._live and self._live.masked:
            mask = self._live.mask(builder, range(self._count)[:: -1 if falls else 1])
            vector: Value = builder.intrinsic("masked.load", [kind, address.type], address, mask, kind.zero)
        else:
            vector = builder.load(kind, address)
        return backwards(builder, vector) if falls else vector
