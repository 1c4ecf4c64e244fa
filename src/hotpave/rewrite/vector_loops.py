"""Runs all but the last iteration of a reduction in vectors, ahead of the loop itself.

    count the iterations --- too few, or a sum left its window ---+
        whole vectors                                             |
        one partial vector                                        |
        combine the lanes ------> the original loop, resumed <----+

The original loop runs the last iteration, so whatever follows it gets its values in the usual way. No element
is read that the original would not read: the partial vector is masked, or overlaps the one before.
"""

from typing import NamedTuple

from hotpave.analysis.cpu import features, vector_bytes
from hotpave.analysis.expressions import EXTREMES
from hotpave.analysis.induction import Affine
from hotpave.analysis.products import FACTOR_BITS, Product, as_product
from hotpave.analysis.ranges import Range, value_range
from hotpave.analysis.reductions import Reduction, ReductionLoop, lane_operands
from hotpave.ir import Block, Builder, Instruction, Value
from hotpave.ir.metadata import Node
from hotpave.rewrite.edges import replace_terminator, split_edge
from hotpave.rewrite.guard import Guard
from hotpave.rewrite.lanes import (
    allow_widest_vectors,
    backwards,
    combined,
    lanewise,
    multiply_add,
    widened_pairs,
    with_width,
)

DONE = "hotpave.reduced"
"""Marks the back edge of a loop that already has its vector form."""

# With fewer iterations than this, the bounds on partial sums cannot wrap.
_MOST_CHECKED_TRIPS = 1 << 26
_FEWEST_MASKED_TRIPS = 3
_USUALLY = (0.9, 0.1)


class Part(NamedTuple):
    """What one vector accumulator collects: a term of a reduction, or that term's magnitude."""

    reduction: Reduction
    term: Value
    product: Product | None
    factor: int
    is_magnitude: bool = False

    @property
    def bits(self) -> int:
        return 64 if self.reduction.window else self.reduction.phi.type.bits

    @property
    def range(self) -> Range:
        return self.product.range if self.product else value_range(self.term)


def parts_of(found: ReductionLoop) -> list[Part]:
    parts = []
    for reduction in found.reductions:
        for value, factor in reduction.terms:
            wide_sum = reduction.operation == "add" and (reduction.window or value.type.bits > FACTOR_BITS)
            product = as_product(value) if wide_sum else None
            parts.append(Part(reduction, value, product, factor * (product.scale if product else 1)))
            if reduction.window and parts[-1].range.low < 0:
                parts.append(parts[-1]._replace(is_magnitude=True))
    return parts


def vectorize(found: ReductionLoop, trips: float, most_lanes: int) -> None:
    """`trips` is the mean number of iterations."""
    loop, function = found.loop, found.loop.function
    (preheader,) = loop.entries
    resume = split_edge(preheader, loop.header, f"{loop.header.name}.resume")
    states = {
        phi: Builder(resume).phi(phi.type, [(phi.value_from(resume), preheader)]) for phi in loop.header.phis
    }
    guard = Guard(Builder(preheader.terminator))
    count = _count(found, guard)
    widths = _widths(found, most_lanes)
    masked = "avx512bw" in features(function) and "avx512vl" in features(function)
    tiers = [_Tier(found, guard, count, lanes, masked) for lanes in (widths[:1] if masked else widths)]
    guard.require(guard.builder.icmp("uge", count, _FEWEST_MASKED_TRIPS if masked else widths[-1]))

    chooser = first = function.add_block("vector.choose", after=preheader)
    for tier in tiers:
        entry = function.add_block(f"vector{tier.lanes}", after=chooser)
        builder = Builder(chooser, like=preheader.terminator)
        if tier is tiers[-1]:
            builder.jump(entry)
        else:
            chooser = function.add_block("vector.choose", after=entry)
            odds = _USUALLY if trips > tier.lanes else _USUALLY[::-1]
            builder.branch(builder.icmp("uge", count, tier.lanes), entry, chooser, odds)
        last, values = tier.write(entry, trips)
        Builder(last, like=preheader.terminator).jump(resume)
        for phi, state in states.items():
            state.add(values[phi], last)
    condition = guard.builder.freeze(guard.condition)
    replace_terminator(preheader, lambda builder: builder.branch(condition, first, resume, _USUALLY))
    for phi, state in states.items():
        phi.set_incoming([(state if block is resume else value, block) for value, block in phi.incoming])
    allow_widest_vectors(function)
    _mark_done(found)


def _count(found: ReductionLoop, guard: Guard) -> Value:
    """The iterations that run in full."""
    builder = guard.builder
    count, *others = (guard.last_iteration(exit_) for exit_ in found.exits)
    for other in others:
        count = builder.intrinsic("umin", [count.type], count, other)
    count = builder.freeze(count)
    for evolution in (*found.elements.values(), *found.counters.values()):
        for assumption in evolution.assumptions:
            guard.stays_in_range(assumption, count)
    if found.is_checked:
        guard.require(builder.icmp("ult", count, _MOST_CHECKED_TRIPS))
    return count


def _widths(found: ReductionLoop, most_lanes: int) -> list[int]:
    """Numbers of lanes, the widest first. The narrower ones are for short loops."""
    lane_bytes = max(2, min(element.type.size for element in found.elements))
    sizes = [size for size in (64, 32, 16) if size <= vector_bytes(found.loop.function)]
    widths = list(dict.fromkeys(max(4, size // lane_bytes) for size in sizes))
    return [lanes for lanes in widths if lanes <= most_lanes] or widths[-1:]


def _mark_done(found: ReductionLoop) -> None:
    back_edge = found.loop.latches[0].terminator
    back_edge.mark(DONE)
    if not found.is_checked:
        # A few iterations at most are left to it.
        context = back_edge.context
        hints = (["llvm.loop.unroll.disable"], ["llvm.loop.isvectorized", context.i32.constant(1)])
        back_edge.set_metadata(
            "llvm.loop", Node.distinct(context, [Node.of(context, hint) for hint in hints])
        )


class _Tier:
    """The vector loop for one number of lanes."""

    def __init__(self, found: ReductionLoop, guard: Guard, count: Value, lanes: int, masked: bool) -> None:
        self.found, self.count, self.lanes, self.masked = found, count, lanes, masked
        self.parts = parts_of(found)
        self.bases = {value: guard.pointer(address.start) for value, address in found.elements.items()}
        self.steps = {phi: guard.integer(counter.step) for phi, counter in found.counters.items()}
        self.firsts: dict[Value, Value] = {
            phi: next(value for value, block in phi.incoming if block not in found.loop)
            for phi in found.loop.header.phis
        }

    def write(self, entry: Block, trips: float) -> tuple[Block, dict[Value, Value]]:
        """Returns its last block, and what the loop's phis resume with."""
        function, like = entry.function, self.found.loop.latches[0].terminator
        body = function.add_block(f"{entry.name}.body", after=entry)
        tail = function.add_block(f"{entry.name}.tail", after=body)
        builder = Builder(entry, like=like)
        whole = builder.and_(builder.sub(self.count, 1), -self.lanes)
        rounds = max(trips / self.lanes - 1, 0.5)
        builder.branch(builder.icmp("ne", whole, 0), body, tail, [rounds, 1.0])

        builder = Builder(body, like=like)
        index = builder.phi(whole.type, [(whole.type.zero, entry)])
        totals = []
        for part, vector in zip(self.parts, _Step(self, builder, index).vectors(), strict=True):
            neutral = vector.type.constant(_neutral(part))
            accumulator = builder.phi(vector.type, [(neutral, entry)])
            total = _combine(builder, part.reduction.operation, accumulator, vector)
            accumulator.add(total, body)
            totals.append(Builder(tail).phi(vector.type, [(neutral, entry), (total, body)]))
        index.add(following := builder.add(index, self.lanes), body)
        builder.branch(builder.icmp("ne", following, whole), body, tail, [rounds, 1.0])

        builder = Builder(tail, like=like)
        scalars = [
            combined(
                builder, part.reduction.operation, _combine(builder, part.reduction.operation, total, rest)
            )
            for part, total, rest in zip(self.parts, totals, self._rest(builder, whole), strict=True)
        ]
        return tail, self._resumed(builder, scalars)

    def _rest(self, builder: Builder, whole: Value) -> list[Value]:
        lane = builder.context.i16
        numbers = lane.vector(self.lanes).constants(list(range(self.lanes)))
        left = builder.resize(builder.sub(self.count, whole), lane)
        if self.masked:
            return _Step(
                self, builder, whole, builder.icmp("slt", numbers, builder.splat(left, self.lanes))
            ).vectors()
        fresh = builder.icmp("sge", numbers, builder.splat(builder.sub(self.lanes, left), self.lanes))
        return _Step(self, builder, builder.sub(self.count, self.lanes), fresh).vectors()

    def _resumed(self, builder: Builder, scalars: list[Value]) -> dict[Value, Value]:
        values, inside = {}, []
        for phi, first in self.firsts.items():
            if phi in self.steps:
                values[phi] = self.advanced(builder, phi, self.count)
            elif phi in self.bases:
                values[phi] = builder.load(phi.type, self.address(builder, phi, self.count))
            else:
                values[phi] = first
        for reduction in self.found.reductions:
            own = [(p, s) for p, s in zip(self.parts, scalars, strict=True) if p.reduction is reduction]
            for part, scalar in own:
                if not part.is_magnitude:
                    amount = builder.mul(builder.resize(scalar, reduction.phi.type), part.factor)
                    values[reduction.phi] = _combine(
                        builder, reduction.operation, values[reduction.phi], amount
                    )
            if reduction.window:
                inside.append(_stays_inside(builder, reduction.window, self.firsts[reduction.phi], own))
        won = builder.freeze(builder.all_of(inside))
        return {phi: builder.select(won, values[phi], first) for phi, first in self.firsts.items()}

    def advanced(self, builder: Builder, counter: Value, iterations: Value) -> Value:
        first, distance = self.firsts[counter], builder.mul(self.steps[counter], iterations)
        if counter.type.is_pointer:
            return builder.offset(first, distance)
        return builder.add(first, builder.resize(distance, counter.type))

    def address(self, builder: Builder, element: Value, iteration: Value) -> Value:
        return builder.offset(
            self.bases[element], builder.mul(iteration, _stride(self.found.elements[element]))
        )


class _Step:
    """The iterations from `index` on, one in each lane. Only the `live` lanes count."""

    def __init__(self, tier: _Tier, builder: Builder, index: Value, live: Value | None = None) -> None:
        self._tier, self._builder, self._index, self._live = tier, builder, index, live
        self._known: dict[Value, Value] = {}

    def vectors(self) -> list[Value]:
        return [
            self._pairs(part, part.product) if part.product else self._plain(part)
            for part in self._tier.parts
        ]

    def _plain(self, part: Part) -> Value:
        builder = self._builder
        vector = self._only_live(self._lanes(part.term), _neutral(part))
        if part.is_magnitude:
            return with_width(builder, builder.intrinsic("abs", [vector.type], vector, 0), 64, signed=False)
        return with_width(builder, vector, part.bits)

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
        return self._builder.select(self._live, vector, otherwise) if self._live else vector

    def _lanes(self, value: Value) -> Value:
        if value not in self._known:
            self._known[value] = self._compute(value)
        return self._known[value]

    def _compute(self, value: Value) -> Value:
        tier, builder = self._tier, self._builder
        if not isinstance(value, Instruction) or value not in tier.found.loop:
            return builder.splat(value, tier.lanes)
        if value in tier.found.joins:
            return self._lanes(tier.found.joins[value])
        if value in tier.bases:
            return self._load(value)
        if value in tier.steps:
            numbers = value.type.vector(tier.lanes).constants(list(range(tier.lanes)))
            step = builder.splat(builder.resize(tier.steps[value], value.type), tier.lanes)
            first = builder.splat(tier.advanced(builder, value, self._index), tier.lanes)
            return builder.add(first, builder.mul(numbers, step))
        return lanewise(builder, value, [self._lanes(operand) for operand in lane_operands(value)])

    def _load(self, element: Value) -> Value:
        tier, builder = self._tier, self._builder
        kind, falls = element.type.vector(tier.lanes), _stride(tier.found.elements[element]) < 0
        address = tier.address(builder, element, builder.add(self._index, tier.lanes - 1 if falls else 0))
        if self._live and tier.masked:
            mask = backwards(builder, self._live) if falls else self._live
            vector: Value = builder.intrinsic("masked.load", [kind, address.type], address, mask, kind.zero)
        else:
            vector = builder.load(kind, address)
        return backwards(builder, vector) if falls else vector


def _stays_inside(builder: Builder, window: Range, first: Value, totals: list[tuple[Part, Value]]) -> Value:
    """In whatever order the terms come, no partial sum passes the first value plus all terms of one sign."""
    word = builder.context.i64
    rise = fall = word.zero
    for (part, total), (following, magnitude) in (
        zip(totals, [*totals[1:], totals[-1]], strict=True) if totals else ()
    ):
        if part.is_magnitude:
            continue
        magnitude = magnitude if following.is_magnitude else total
        positive = builder.binary("lshr", builder.add(magnitude, total), 1)
        up, down = (
            builder.mul(each, abs(part.factor)) for each in (positive, builder.sub(magnitude, positive))
        )
        rise, fall = (
            builder.add(rise, up if part.factor > 0 else down),
            builder.add(fall, down if part.factor > 0 else up),
        )
    start = builder.resize(first, word, signed=True)
    return builder.all_of(
        [
            builder.icmp("sge", start, window.low),
            builder.icmp("sle", start, window.high),
            builder.icmp("ule", rise, builder.sub(window.high, start)),
            builder.icmp("ule", fall, builder.sub(start, window.low)),
        ]
    )


def _stride(address: Affine) -> int:
    assert address.stride
    return address.stride


def _neutral(part: Part) -> int:
    whole = Range.of_width(part.bits)
    return {"and": -1, "umin": -1, "smin": whole.high, "smax": whole.low}.get(part.reduction.operation, 0)


def _combine(builder: Builder, operation: str, left: Value, right: Value) -> Value:
    if operation in EXTREMES:
        return builder.intrinsic(operation, [left.type], left, right)
    return builder.binary(operation, left, right)
