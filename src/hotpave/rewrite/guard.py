"""Writes the run-time tests that bets rest on: trip counts, no wrap-around, and ranges that do not overlap."""

from collections.abc import Mapping
from typing import NamedTuple

from hotpave.analysis.footprints import Extent
from hotpave.analysis.induction import Affine, CountedExit, StaysInRange, as_range
from hotpave.analysis.linear import Linear, Term
from hotpave.ir import Builder, Value
from hotpave.ir.values import Global

# With fewer iterations than this, and steps of less than half of it, no 64-bit product below overflows.
_ITERATION_LIMIT = 1 << 32


class Span(NamedTuple):
    """The bytes from `low` up to but not including `high`, as integers."""

    low: Value
    high: Value


class Guard:
    """Collects conditions. Every value that it returns is meaningful only if `condition` holds.

    `values` replaces values in linear forms by what the caller has computed in their place.
    """

    def __init__(self, builder: Builder, values: Mapping[Value, Value] | None = None) -> None:
        self.builder = builder
        self._values = values or {}
        self._conditions: list[Value] = []
        self._tested: set[tuple[StaysInRange, Value | None]] = set()
        self._terms: dict[Term, Value] = {}
        self._i64 = builder.context.i64

    def require(self, condition: Value) -> None:
        self._conditions.append(condition)

    @property
    def condition(self) -> Value:
        return self.builder.all_of(self._conditions)

    def integer(self, form: Linear) -> Value:
        """The form as a 64-bit integer."""
        builder, total = self.builder, None
        for fits in form.assumptions:
            self.stays_in_range(as_range(fits), None)
        for term, factor in form.terms.items():
            value = self._term(term)
            part = value if factor == 1 else builder.mul(value, factor)
            total = builder.add(total, part) if total else part
        if total is None:
            return self._i64.constant(form.constant)
        return builder.add(total, form.constant) if form.constant else total

    def _term(self, term: Term) -> Value:
        if term not in self._terms:
            value = self._values.get(term.value, term.value)
            # The original may never use it, so it may be poison, which would spoil the other conditions too.
            if not isinstance(value, Global):
                value = self.builder.freeze(value)
            self._terms[term] = self.builder.resize(value, self._i64, signed=term.signed)
        return self._terms[term]

    def pointer(self, form: Linear) -> Value:
        """The form as an address derived from its base."""
        if not (base := form.base):
            return self.builder.cast("inttoptr", self.integer(form), self.builder.context.ptr)
        return self.builder.offset(self._values.get(base, base), self.integer(form - Linear({Term(base): 1})))

    def last_iteration(self, exit_: CountedExit) -> Value:
        """The number, counted from 0, of the iteration in which this exit is taken if no other comes first."""
        builder, kind = self.builder, self.builder.context.integer(exit_.bits)
        stride, predicate = exit_.counter.stride, exit_.predicate
        assert stride
        first = builder.resize(self.integer(exit_.counter.start), kind)
        bound = builder.resize(self.integer(exit_.bound.start), kind)
        gap, step = builder.sub(bound, first) if stride > 0 else builder.sub(first, bound), abs(stride)
        if predicate == "ne":
            self.require(builder.icmp("eq", builder.binary("urem", gap, step), 0))
            steps = builder.binary("udiv", gap, step)
        else:
            strict = predicate.endswith("t")
            # The counter must be able to pass the bound without wrapping.
            if overshoot := step - strict:
                beyond = builder.add(bound, overshoot if stride > 0 else -overshoot)
                self.require(builder.icmp(predicate[:2] + "t", bound, beyond))
            whole = builder.binary("udiv", builder.sub(gap, 1) if strict else gap, step)
            steps = builder.select(builder.icmp(predicate, first, bound), builder.add(whole, 1), 0)
        last = builder.resize(steps, self._i64)
        self.require(builder.icmp("ult", last, _ITERATION_LIMIT))
        for assumption in (*exit_.counter.assumptions, *exit_.bound.assumptions):
            self.stays_in_range(assumption, last)
        return last

    def stays_in_range(self, assumption: StaysInRange, last: Value | None) -> None:
        """Requires it of iterations 0 to `last`, or of iteration 0 alone."""
        if (assumption, last) in self._tested:
            return
        self._tested.add((assumption, last))
        bias = 1 << assumption.bits - 1 if assumption.signed else 0
        for end in self._ends(assumption.start + bias, assumption.step, last):
            self.require(self.builder.icmp("ult", end, 1 << assumption.bits))

    def span(self, address: Affine, size: int, last: Value | None) -> Span:
        """The bytes that accesses of `size` bytes touch in iterations 0 to `last`."""
        builder = self.builder
        for assumption in address.assumptions:
            self.stays_in_range(assumption, last)
        ends = self._ends(address.start, address.step, last)
        low, high = ends[0], ends[-1]
        if address.stride is None:
            rises = builder.icmp("sge", self.integer(address.step), 0)
            low, high = builder.select(rises, low, high), builder.select(rises, high, low)
        elif address.stride < 0:
            low, high = high, low
        span = Span(low, builder.add(high, size))
        if len(ends) > 1:
            self.require(builder.icmp("ult", span.low, span.high))
        return span

    def fixed_span(self, extent: Extent) -> Span:
        return Span(self.integer(extent.start), self.integer(extent.start + extent.size))

    def disjoint(self, first: Span, second: Span) -> None:
        below = self.builder.icmp("ule", first.high, second.low)
        self.require(self.builder.or_(below, self.builder.icmp("ule", second.high, first.low)))

    def _ends(self, start: Linear, step: Linear, last: Value | None) -> list[Value]:
        first = self.integer(start)
        if last is None or step.number == 0:
            return [first]
        builder, stride = self.builder, self.integer(step)
        self.require(builder.icmp("ult", builder.add(stride, _ITERATION_LIMIT // 4), _ITERATION_LIMIT // 2))
        return [first, builder.add(first, builder.mul(last, stride))]
