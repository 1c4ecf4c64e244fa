"""What must hold for a widened scan to take a step, and how many iterations its counts leave room for."""

from collections.abc import Callable
from functools import reduce
from itertools import product
from typing import NamedTuple

from hotpave.analysis.footprints import Extent, clusters
from hotpave.analysis.induction import CountedExit
from hotpave.analysis.linear import linear
from hotpave.ir import Builder, Value
from hotpave.passes.scan.live_classes import first_entry
from hotpave.passes.scan.plans import Plan
from hotpave.rewrite.guard import Guard
from hotpave.rewrite.speculative_loads import leeway_checks, window_checks


class _Span(NamedTuple):
    """The bytes from `low` up to but not including `high`, counted from an address."""

    origin: Value
    low: int
    high: int


def _lie_apart(builder: Builder, one: _Span, other: _Span) -> Value:
    first, second = (builder.resize(each.origin, builder.context.i64) for each in (one, other))
    overlapping = range(other.low - one.high + 1, other.high - one.low)
    return builder.icmp("uge", builder.sub(builder.sub(first, second), overlapping.start), len(overlapping))


class StepGuard:
    """`current` gives what one of the loop's values is in the first iteration of the step."""

    def __init__(self, builder: Builder, plan: Plan, current: Callable[[Value], Value]) -> None:
        self._builder, self._plan, self._scan, self._current = builder, plan, plan.scan, current
        self._word = builder.context.i64

    def checks(self, room: Value | None) -> list[Value]:
        plan, builder, output = self._plan, self._builder, self._scan.output
        checks = [builder.icmp("ne", room, 0)] if room and plan.needs_room else []
        checks += window_checks(builder, plan.windows, self._current)
        checks += leeway_checks(builder, plan.store_leeways, self._current)
        for load, distances in plan.hazards:
            assert output
            written, read = (
                builder.resize(self._current(each.address), self._word) for each in (output.store, load)
            )
            apart = builder.sub(builder.sub(written, read), distances.start)
            checks.append(builder.icmp("uge", apart, len(distances)))
        return checks + self._overlap_checks()

    def _overlap_checks(self) -> list[Value]:
        """No store may change a table, and no counter in memory may be part of an array."""
        builder, scan = self._builder, self._scan
        extents = clusters(
            Extent(linear(store.address), store.accessed_type.size) for store, _ in scan.mirrors
        )
        counters = [_Span(Guard(builder).pointer(each.start), 0, each.size) for each in extents]
        read = [_Span(self._current(each.anchor.address), each.low, each.high) for each in self._plan.windows]
        tables = [_Span(first_entry(builder, each), 0, each.size) for each in scan.tables]
        written = (
            [_Span(self.store_start(), 0, abs(scan.output.step) * self._plan.lanes)] if scan.output else []
        )
        pairs = [*product(counters, read + written + tables), *product(written, tables)]
        return [_lie_apart(builder, *pair) for pair in pairs]

    def room(self) -> Value | None:
        """A number of iterations that the counts certainly allow."""
        rooms = [self._room_of(count) for count in self._scan.counts]
        return reduce(self.least, rooms) if rooms else None

    def least(self, one: Value, other: Value) -> Value:
        return self._builder.intrinsic("umin", [self._word], one, other)

    def _room_of(self, count: CountedExit) -> Value:
        builder, stride, kind = self._builder, count.counter.stride, self._builder.context.integer(count.bits)
        assert stride
        counter, bound = (
            builder.freeze(builder.resize(self._current(each), kind)) for each in count.operands
        )
        gap = builder.sub(bound, counter) if stride > 0 else builder.sub(counter, bound)
        if count.predicate == "ne":
            return builder.resize(builder.binary("udiv", gap, abs(stride)), self._word)
        further = builder.binary("udiv", builder.sub(gap, int(count.predicate.endswith("t"))), abs(stride))
        room = builder.select(builder.icmp(count.predicate, counter, bound), builder.add(further, 1), 0)
        return builder.resize(room, self._word)

    def store_start(self) -> Value:
        output = self._scan.output
        assert output
        return self._builder.offset(
            self._current(output.store.address), min(output.step, 0) * (self._plan.lanes - 1)
        )
