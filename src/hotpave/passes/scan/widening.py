"""Puts a wide loop in front of a scan, which skips the iterations that would not leave.

          .--> wide: guard ---------- fails ---.
          |     tests of many iterations       |
all stay  '-----'  | one leaves                |
                   skip those before it        |
                   one iteration of the original <-'  --> exits, or back to the wide loop
"""

from collections.abc import Mapping

from hotpave.analysis.bundles import Carried
from hotpave.analysis.cpu import has_masks
from hotpave.analysis.linear import Linear
from hotpave.ir import Block, Builder, Instruction, Phi, Value
from hotpave.passes.scan.exit_merging import MergedExit
from hotpave.passes.scan.guards import StepGuard
from hotpave.passes.scan.live_classes import bitmap_of, readable
from hotpave.passes.scan.merged_exits import write_exit
from hotpave.passes.scan.plans import Plan
from hotpave.passes.scan.scans import Lagging, Stepping
from hotpave.passes.scan.wide_tests import Lanes
from hotpave.rewrite.edges import (
    edges_into,
    merge_edges,
    refresh_phis,
    replace_terminator,
    retarget,
    split_block,
)
from hotpave.rewrite.guard import Guard, go_on_if, least
from hotpave.rewrite.moves import Lengths, masked_store, write_copy
from hotpave.rewrite.selects import firm_select


def widen(plan: Plan) -> None:
    _Widening(plan).write(plan.scan.loop.trips)


class _Widening:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._scan, self._loop = plan, plan.scan, plan.scan.loop
        self._header = header = self._loop.header
        self._top = header.function.add_block(f"{header.name}.wide", after=self._loop.entries[0])
        self._builder = Builder(self._top, like=header.terminator)
        self._word = header.context.i64
        self._now: dict[Value, Value] = {}
        """What the loop's values are in the first iteration of a step."""
        self._phis: dict[Phi, Phi] = {}
        self._cursors: dict[Phi, int] = {}
        self._guard = StepGuard(self._builder, plan, self._current)
        descending = plan.scan.steps[0] < 0
        self._lanes = Lanes(self._builder, plan.lanes, descending, plan.windows, self._current)

    def write(self, trips: float) -> None:
        plan, builder, header = self._plan, self._builder, self._header
        self._favour_exits(trips)
        self._take_over_edges()
        if self._scan.tables:
            self._read_tables()
        unsafe, onward, found = (self._block(name) for name in ("unsafe", "onward", "found"))
        room = self._guard.room()
        go_on_if(builder, self._guard.checks(room), unsafe, f"{header.name}.wide.guard")
        failures = self._lanes.failures(
            self._scan.passing, plan.iterations * self._scan.unrolled, as_word=True
        )
        for bundle in self._scan.bundles[1:]:
            self._lanes.vector(bundle)
        all_stay = builder.icmp("eq", failures.mask, 0)
        if room:
            all_stay = builder.freeze(builder.and_(all_stay, builder.icmp("uge", room, plan.iterations)))
        odds = min(max(1 - 1 / max(trips, 1), 0.5) ** plan.iterations + 0.05, 0.99)
        builder.branch(all_stay, onward, found, [odds, 1 - odds])

        builder.place = unsafe
        self._resume(self._phis)
        builder.place = onward
        self._step()
        builder.place = found
        self._finish(failures.first(builder, certain=room is None), room)

    def _block(self, name: str) -> Block:
        return self._header.function.add_block(f"{self._header.name}.wide.{name}", after=self._top)

    def _favour_exits(self, trips: float) -> None:
        """Raises the weights of the original loop's exits, since it now runs mostly to leave."""
        for block in dict.fromkeys(source for source, _ in self._loop.exits):
            if weights := block.terminator.weights:
                factor = max(trips, 1) * (1 if self._plan.after_first else 8)
                scales = (1.0 if to in self._loop else factor for to in block.terminator.successors)
                block.terminator.set_weights([w * scale for w, scale in zip(weights, scales, strict=True)])

    def _take_over_edges(self) -> None:
        loop, builder = self._loop, self._builder
        sources = [*loop.latches, *([] if self._plan.after_first else loop.entries)]
        edges = [source for source in sources for to in source.terminator.successors if to is self._header]
        for phi in self._header.phis:
            own = builder.phi(phi.type, [(phi.value_from(source), source) for source in edges], phi.name)
            self._now[phi] = self._phis[phi] = own
            phi.set_incoming([(value, source) for value, source in phi.incoming if source not in sources])
        for source in sources:
            retarget(source, self._header, self._top)
        if self._plan.after_first:
            self._add_cursors(edges)

    def _add_cursors(self, edges: list[Block]) -> None:
        """Adds a pointer for each window.

        Addresses follow from those that the iteration before has read, since this one may not compute them.
        """
        for window in self._plan.windows:
            address, stream = window.anchor.address, window.position.stream
            step = next(each.step for each in self._scan.elements if each.positions[0].stream == stream)
            stride = step * self._scan.unrolled
            following = Builder(window.anchor).offset(address, stride)
            cursor = self._builder.phi(address.type, [(following, source) for source in edges], "cursor")
            self._cursors[cursor] = stride
            self._now[address] = cursor

    def _read_tables(self) -> None:
        """Reads the tables anew after each iteration of the original, which alone may change them."""
        builder = self._builder
        placeholder = builder.unreachable()
        between = merge_edges(self._loop.latches, self._top, f"{self._top.name}.tables")
        values, unread = (
            {phi: own.value_from(between) for phi, own in self._phis.items()},
            self._block("unread"),
        )
        between.terminator.erase()
        placeholder.erase()
        builder.place = between
        checks = [check for each in self._scan.tables for check in readable(builder, each)]
        go_on_if(builder, checks, unread, between.name)
        self._lanes.bitmaps = {each: bitmap_of(builder, each) for each in self._scan.live_classes}
        builder.jump(self._top)
        refresh_phis(self._top, lambda _: between)
        builder.place = unread
        self._resume(values)
        builder.place = self._top

    def _current(self, value: Value) -> Value:
        """A counter or an address in the step's first iteration. It is computed at the top, for all blocks."""
        if not isinstance(value, Instruction) or value not in self._loop or value in self._plan.steady:
            return value
        if value not in self._now:
            operands = {operand: self._current(operand) for operand in value.operands}
            place = self._top if self._builder.block is self._top else self._top.terminator
            self._now[value] = Builder(place).speculate(value, operands)
        return self._now[value]

    def _step(self) -> None:
        builder, iterations = self._builder, self._plan.iterations
        if self._scan.output:
            builder.store(self._stored(), self._guard.store_start())
        self._store_counters(self._word.constant(iterations))
        for phi, value in self._advanced(iterations).items():
            self._phis[phi].add(value, builder.block)
        for cursor, stride in self._cursors.items():
            cursor.add(builder.offset(cursor, stride * iterations), builder.block)
        builder.jump(self._top)

    def _finish(self, lane: Value, room: Value | None) -> None:
        builder, unrolled, merged = self._builder, self._scan.unrolled, self._plan.merged
        failing = builder.binary("udiv", lane, unrolled)
        skipped = least(builder, (failing, room)) if room else failing
        values = self._advanced(skipped)
        if self._scan.output:
            self._store_some(skipped)
        self._store_counters(skipped)
        if not merged:
            self._resume(values)
            return
        if unrolled > 1:
            way = builder.binary("urem", lane, unrolled)
            leaves = builder.icmp("ult", failing, room) if room else None
        else:
            way, leaves = self._way_out(builder.icmp("eq", failing, skipped), skipped)
        if leaves:
            unsure = self._block("unsure")
            go_on_if(builder, [leaves], unsure, f"{self._header.name}.wide.found")
            sure, builder.place = builder.block, unsure
            self._resume(values)
            builder.place = sure
        self._resume(values)
        self._leave_directly(merged, way, builder.block)

    def _way_out(self, data_fails: Value, skipped: Value) -> tuple[Value, Value | None]:
        """Returns 1 if the count ends the scan and 0 if the data does, and whether either does in this iteration."""
        builder, loop = self._builder, self._loop
        if not self._scan.counts:
            return self._word.zero, None
        (count,) = self._scan.counts
        counter, bound = (self._current(each) for each in count.operands)
        later = self._plus(counter, count.counter.step, skipped)
        count_fails = builder.freeze(builder.not_(builder.icmp(count.predicate, later, bound)))
        count_first = all(loop.cfg.dominates(count.block, block) for block, _ in loop.exits)
        by_count = count_fails if count_first else builder.not_(data_fails)
        # Otherwise the counter may step over its bound, or wrap, and so outlast its room.
        is_exact = count.counter.stride in (1, -1) and not count.predicate.endswith(("le", "ge"))
        return builder.resize(by_count, self._word), None if is_exact else builder.or_(
            data_fails, count_fails
        )

    def _resume(self, values: Mapping[Phi, Value]) -> None:
        for phi, value in values.items():
            phi.add(value, self._builder.block)
        self._builder.jump(self._header)

    def _leave_directly(self, merged: MergedExit, lane: Value, found: Block) -> None:
        """The way leads through the header, whose values the exits use. LLVM threads the jump."""
        header, unknown = self._header, self._word.constant(-1)
        incoming = [(lane if source is found else unknown, source) for source in edges_into(header)]
        known = Builder(header).phi(self._word, incoming, "lane")
        tests, leave = split_block(header.terminator, f"{header.name}.tests"), self._block("leave")
        replace_terminator(header, lambda at: at.branch(at.icmp("sge", known, 0), leave, tests, (30, 1)))
        write_exit(Builder(leave, like=tests.terminator), merged, known)

    def _advanced(self, iterations: Value | int) -> dict[Phi, Value]:
        """The loop's variables after a whole step, or after fewer iterations."""
        builder, values = self._builder, {}
        count = self._word.constant(iterations) if isinstance(iterations, int) else iterations
        for phi, variable in self._scan.variables.items():
            match variable:
                case Stepping(step):
                    values[phi] = self._plus(self._phis[phi], step, count)
                case Lagging(counter, step):
                    later = self._plus(self._current(counter), step, builder.sub(count, 1))
                    values[phi] = builder.select(builder.icmp("eq", count, 0), self._phis[phi], later)
                case Carried(_, following) if isinstance(iterations, int):
                    values[phi] = self._lanes.element(self._lanes.vector(following), iterations - 1)
                case Carried():
                    values[phi] = self._lanes.element(self._lanes.vector(variable), count)
        return values

    def _plus(self, value: Value, step: Linear, count: Value) -> Value:
        return self._builder.advance(value, self._builder.mul(Guard(self._builder).integer(step), count))

    def _store_counters(self, iterations: Value) -> None:
        """Stores the counters as the last of so many iterations does. If there is none, they go to scratch space."""
        builder = self._builder
        for store, step in self._scan.mirrors:
            value = self._plus(self._current(store.operands[0]), step, builder.sub(iterations, 1))
            scratch = builder.opaque(builder.stack_slot(value.type, "scratch"))
            builder.store(
                value, firm_select(builder, builder.icmp("eq", iterations, 0), scratch, store.address)
            )

    def _stored(self) -> Value:
        assert self._scan.output
        return self._lanes.vector(self._scan.output.value)

    def _store_some(self, count: Value) -> None:
        """Writes just the first lanes, since the bytes after them may be another thread's, or not writable."""
        builder, vector, start = self._builder, self._stored(), self._guard.store_start()
        size, whole = vector.type.element.size, vector.type.size
        length = builder.mul(count, size)
        if has_masks(builder.function):
            masked_store(builder, vector, start, count, from_end=self._lanes.descending)
            return
        scratch = builder.stack_slot(vector.type, "lanes")
        builder.store(vector, scratch, scratch.alignment)
        skip = builder.sub(whole, length) if self._lanes.descending else 0
        lengths = Lengths(0, whole - size, size)
        write_copy(builder, builder.offset(start, skip), builder.offset(scratch, skip), length, lengths)
