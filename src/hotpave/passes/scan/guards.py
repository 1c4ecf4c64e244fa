"""What must hold for a widened scan to take a step, and how many iterations its counts leave room for."""

from collections.abc import Callable
from itertools import product

from hotpave.analysis.footprints import Extent, clusters
from hotpave.ir import Builder, Instruction, Value
from hotpave.passes.scan.plans import Plan
from hotpave.rewrite.guard import Guard, Span, apart, iterations_before, least, no_wrap_checks, span_at
from hotpave.rewrite.speculative_loads import window_checks


class StepGuard:
    """The guard of a step. `current` gives what one of the loop's values is in the step's first iteration."""

    def __init__(self, builder: Builder, plan: Plan, current: Callable[[Value], Value]) -> None:
        self._builder, self._plan, self._scan, self._current = builder, plan, plan.scan, current

    def checks(self, room: Value | None) -> list[Value]:
        plan, builder, output = self._plan, self._builder, self._scan.output
        checks = [builder.icmp("ne", room, 0)] if room and plan.needs_room else []
        checks += window_checks(builder, plan.windows, self._current)
        checks += no_wrap_checks(builder, plan.store_assumptions, self._current)
        for load, distances in plan.hazards:
            assert output
            checks.append(apart(builder, self._span(output.store, range(1)), self._span(load, distances)))
        return checks + self._overlap_checks()

    def _span(self, access: Instruction, offsets: range) -> Span:
        return span_at(self._builder, self._current(access.address), len(offsets), offsets.start)

    def _overlap_checks(self) -> list[Value]:
        """Tests that no store changes a table, and that no counter in memory is part of an array."""
        builder, scan, fixed = self._builder, self._scan, Guard(self._builder).fixed_span
        counters = [fixed(each) for each in clusters(Extent.of(store) for store, _ in scan.mirrors)]
        read = [self._span(each.anchor, range(each.low, each.high)) for each in self._plan.windows]
        tables = [fixed(Extent(each.start, each.size)) for each in scan.tables]
        size = abs(scan.output.step) * self._plan.lanes if scan.output else 0
        written = [span_at(builder, self.store_start(), size)] if size else []
        pairs = [*product(counters, read + written + tables), *product(written, tables)]
        return [apart(builder, *pair) for pair in pairs]

    def room(self) -> Value | None:
        """A number of iterations that the counts certainly allow."""
        builder, rooms = self._builder, []
        for count in self._scan.counts:
            kind = builder.context.integer(count.bits)
            operands = (builder.freeze(builder.resize(self._current(each), kind)) for each in count.operands)
            rooms.append(iterations_before(builder, count, *operands))
        return least(builder, rooms) if rooms else None

    def store_start(self) -> Value:
        output = self._scan.output
        assert output
        return self._builder.offset(
            self._current(output.store.address), min(output.step, 0) * (self._plan.lanes - 1)
        )
