"""Writes the run-time tests that bets rest on: trip counts, no wrap-around, and ranges that do not overlap."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from hotpave.analysis.footprints import Extent
from hotpave.analysis.induction import Affine, CountedExit
from hotpave.analysis.linear import Linear, NoWrap, Term
from hotpave.ir import Block, Builder, Value
from hotpave.ir.values import Global

NEARLY_ALWAYS = (2000, 1)
"""The branch weights of a test that is expected to pass."""
# With fewer iterations than this, and strides below the next, no 64-bit product of the two overflows.
_ITERATION_LIMIT = 1 << 32
_STRIDE_LIMIT = 1 << 30


class Span(NamedTuple):
    """The `size` bytes from the address `low` on. Both are 64-bit integers, or vectors of them."""

    low: Value
    size: Value


def span_at(builder: Builder, address: Value, size: int, offset: int = 0) -> Span:
    word = builder.context.i64
    return Span(builder.add(builder.resize(address, word), offset), word.constant(size))


def swept(builder: Builder, first: Span, stride: Value, steps: Value | int) -> Span:
    """The bytes that a span covers on its way, if it moves so many times by the stride."""
    travel = builder.mul(stride, steps)
    backward = builder.select(builder.icmp("slt", stride, 0), travel, 0)
    distance = builder.sub(travel, builder.mul(backward, 2))
    return Span(builder.add(first.low, backward), builder.add(distance, first.size))


def apart(builder: Builder, one: Span, other: Span) -> Value:
    """Whether two spans have no byte in common. If they move together, LLVM sees that the answer is invariant."""
    reach = builder.add(builder.sub(one.low, other.low), builder.sub(one.size, 1))
    return builder.icmp("uge", reach, builder.sub(builder.add(one.size, other.size), 1))


def overlap(builder: Builder, one: Span, other: Span) -> Value:
    return builder.not_(apart(builder, one, other))


def reaches_between(builder: Builder, span: Span, low: Value, high: Value) -> Value:
    """Whether a span overlaps the bytes from `low` up to `high`, which may be none or nearly all."""
    return builder.and_(builder.icmp("ult", span.low, high), builder.icmp("ugt", builder.add(*span), low))


def stops_short(builder: Builder, one: Span, other: Span) -> Value:
    """Whether two spans are apart, in the form of a counted exit for a span that rises towards the other."""
    beyond = builder.sub(one.low, builder.add(*other))
    return builder.icmp("ult", beyond, builder.sub(builder.sub(1, one.size), other.size))


def fits(builder: Builder, word: Value, bits: int, signed: bool, slack: int = 0) -> Value:
    """Whether a 64-bit integer, plus anything up to `slack`, lies in the range of a narrower one."""
    room, biased = max((1 << bits) - slack, 0), builder.add(word, 1 << bits - 1) if signed else word
    return builder.icmp("ult", biased, room) if room < 1 << 64 else builder.context.i1.constant(1)


def no_wrap_checks(
    builder: Builder, assumptions: Iterable[NoWrap], resolve: Callable[[Value], Value] = lambda value: value
) -> list[Value]:
    """Tests the assumptions, at once if they differ by constants. `resolve` gives what stands for a value here."""
    reached: dict[tuple[Linear, int, bool], list[int]] = {}
    for form, bits, signed, slack, _ in assumptions:
        reached.setdefault((Linear(form.terms), bits, signed), []).extend(
            (form.constant, form.constant + slack)
        )
    checks = []
    for (form, bits, signed), ends in reached.items():
        lowest = Guard(builder, {value: resolve(value) for value, _ in form.terms}).integer(form + min(ends))
        checks.append(fits(builder, lowest, bits, signed, max(ends) - min(ends)))
    return checks


def iterations_before(builder: Builder, exit_: CountedExit, counter: Value, bound: Value) -> Value:
    """How often the exit's test passes at least, given its operands now."""
    kind, stride, predicate = builder.context.integer(exit_.bits), exit_.stride, exit_.predicate
    counter, bound = builder.resize(counter, kind), builder.resize(bound, kind)
    gap = builder.sub(bound, counter) if stride > 0 else builder.sub(counter, bound)
    steps = builder.binary("udiv", builder.sub(gap, 1) if predicate.endswith("t") else gap, abs(stride))
    if predicate != "ne":
        steps = builder.select(builder.icmp(predicate, counter, bound), builder.add(steps, 1), 0)
    return builder.resize(steps, builder.context.i64)


def least(builder: Builder, counts: Iterable[Value]) -> Value:
    return reduce(lambda one, other: builder.intrinsic("umin", [one.type], one, other), counts)


def go_on_if(
    builder: Builder,
    checks: Sequence[Value],
    otherwise: Block,
    name: str,
    weights: Sequence[int] = NEARLY_ALWAYS,
) -> None:
    """Ends the builder's block with a branch for each check, and moves the builder to where all have passed."""
    for check in checks:
        passed = builder.function.add_block(name, after=builder.block)
        builder.branch(builder.freeze(check), passed, otherwise, weights)
        builder.place = passed


class Guard:
    """Collects conditions. Every value that it returns is meaningful only if `condition` holds.

    `values` replaces values in linear forms by what the caller has computed in their place.
    """

    def __init__(self, builder: Builder, values: Mapping[Value, Value] | None = None) -> None:
        self.builder = builder
        self._values = values or {}
        self._conditions: list[Value] = []
        self._tested: set[tuple[NoWrap, Value | None]] = set()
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
        self.no_wrap(form.assumptions, None)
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

    def stride(self, form: Linear) -> Value:
        """The form as an integer that is small enough to be multiplied by a number of iterations."""
        stride = self.integer(form)
        self.require(fits(self.builder, stride, _STRIDE_LIMIT.bit_length(), True))
        return stride

    def last_iteration(self, *exits: CountedExit) -> Value:
        """The number, counted from 0, of the iteration that takes one of these exits if no other comes first."""
        return least(self.builder, map(self._last_iteration, exits))

    def _last_iteration(self, exit_: CountedExit) -> Value:
        builder, kind, stride = self.builder, self.builder.context.integer(exit_.bits), exit_.stride
        first, bound = (
            builder.resize(self.integer(each.start), kind) for each in (exit_.counter, exit_.bound)
        )
        if exit_.predicate == "ne":
            gap = builder.sub(bound, first) if stride > 0 else builder.sub(first, bound)
            self.require(builder.icmp("eq", builder.binary("urem", gap, abs(stride)), 0))
        elif overshoot := abs(stride) - exit_.predicate.endswith("t"):
            # The counter must be able to pass the bound without wrapping.
            beyond = builder.add(bound, overshoot if stride > 0 else -overshoot)
            self.require(builder.icmp(exit_.predicate[:2] + "t", bound, beyond))
        last = iterations_before(builder, exit_, first, bound)
        self.require(builder.icmp("ult", last, _ITERATION_LIMIT))
        self.no_wrap((*exit_.counter.assumptions, *exit_.bound.assumptions), last)
        return last

    def no_wrap(self, assumptions: Iterable[NoWrap], last: Value | None) -> None:
        """Requires the assumptions of iterations 0 to `last`, or of iteration 0 alone."""
        for each in (each for each in assumptions if (each, last) not in self._tested):
            self._tested.add((each, last))
            ends = [self.integer(each.form)]
            if last and each.step and each.step.number != 0:
                ends.append(self.builder.add(ends[0], self.builder.mul(last, self.stride(each.step))))
            for end in ends:
                self.require(fits(self.builder, end, each.bits, each.signed, each.slack))

    def span(self, address: Affine, size: int, last: Value | None) -> Span:
        """The bytes that accesses of `size` bytes touch in iterations 0 to `last`."""
        self.no_wrap(address.assumptions, last)
        first = self.fixed_span(Extent(address.start, size))
        return (
            swept(self.builder, first, self.stride(address.step), last)
            if last and address.stride != 0
            else first
        )

    def fixed_span(self, extent: Extent) -> Span:
        return Span(self.integer(extent.start), self._i64.constant(extent.size))

    def disjoint(self, first: Span, second: Span) -> None:
        self.require(apart(self.builder, first, second))
