"""Runs a reduction in vectors, ahead of the loop itself.

    count the iterations --- too few ---> the original loop
        whole vectors                       ^           |
        one partial vector                  | resume    |
        combine the lanes ------------------+---------> exit

If more than the accumulators is used after the loop, the original runs the last iteration, and so provides it.
A sum that may saturate goes stretch by stretch, and the original takes over before the first stretch in which it
might. No element is read that the original would not read: the partial vector is masked, or overlaps the one
before.
"""

from collections.abc import Mapping

from hotpave.analysis.cpu import has_masks, vector_bytes
from hotpave.analysis.loops import Loop
from hotpave.analysis.ranges import Range
from hotpave.ir import Block, Builder, Instruction, Phi, Value
from hotpave.ir.marks import REDUCED
from hotpave.passes.lockstep.reductions import ReductionLoop
from hotpave.passes.lockstep.vector_steps import Iterations, Live, Part, ReductionStep, parts_of
from hotpave.rewrite.edges import replace_terminator, split_edge
from hotpave.rewrite.guard import Guard
from hotpave.rewrite.lanes import allow_widest_vectors, combined, leave_alone
from hotpave.rewrite.trees import combine

Totals = Mapping[Phi, Value]
PartTotals = list[tuple[Part, Value]]


# A bet covers this many vectors. So a lost one wastes little, and the bounds on partial sums stay tight.
_VECTORS_PER_BET = 6
_USUALLY = (0.9, 0.1)


def vectorize(found: ReductionLoop, most_lanes: int) -> None:
    loop, function, trips = found.loop, found.loop.function, found.loop.trips
    (preheader,) = loop.entries
    results = found.results
    guard = Guard(Builder(preheader.terminator))
    iterations = Iterations(found, guard)
    count = _count(found, guard)
    count = guard.builder.add(count, 1) if results else count
    widths = _widths(found, most_lanes)
    masked = has_masks(function)
    guard.require(guard.builder.icmp("uge", count, 1 if masked else widths[-1]))
    condition = guard.builder.freeze(guard.condition)
    join, merges = _join_after(loop, results) if results else _join_before(loop)

    chooser = first = function.add_block("vector.choose", after=preheader)
    for lanes in widths[:1] if masked else widths:
        entry = function.add_block(f"vector{lanes}", after=chooser)
        builder = Builder(chooser, like=preheader.terminator)
        if masked or lanes == widths[-1]:
            builder.jump(entry)
        else:
            chooser = function.add_block("vector.choose", after=entry)
            odds = _USUALLY if trips > lanes else _USUALLY[::-1]
            builder.branch(builder.icmp("uge", count, lanes), entry, chooser, odds)
        tier = _Tier(iterations, count, lanes, masked)
        builder, reached, totals = tier.write(entry, trips)
        for merge, phi in merges.items():
            merge.add(totals.get(phi) or iterations.state(builder, phi, reached), builder.block)
        builder.jump(join)
    (scalar,) = preheader.successors
    replace_terminator(preheader, lambda builder: builder.branch(condition, first, scalar, _USUALLY))
    allow_widest_vectors(function)
    loop.latches[0].terminator.mark(REDUCED)
    if not found.is_checked:
        leave_alone(loop.latches[0].terminator)


def _join_before(loop: Loop) -> tuple[Block, dict[Phi, Phi]]:
    """A block where the loop resumes, with a phi for each of the loop's."""
    (preheader,) = loop.entries
    join, merges = split_edge(preheader, loop.header, f"{loop.header.name}.resume"), {}
    for phi in loop.header.phis:
        merge = Builder(join).phi(phi.type, [(phi.value_from(join), preheader)])
        phi.set_incoming([(merge if block is join else value, block) for value, block in phi.incoming])
        merges[merge] = phi
    return join, merges


def _join_after(loop: Loop, results: Mapping[Instruction, Phi]) -> tuple[Block, dict[Phi, Phi]]:
    """A block on the loop's exit, with a phi for each result."""
    ((latch, target),) = loop.exits
    join, merges = split_edge(latch, target, f"{loop.header.name}.reduced"), {}
    for result, phi in results.items():
        users = [user for user in result.users if user not in loop]
        merge = Builder(join).phi(phi.type, [(result, latch)])
        for user in users:
            user.replace_operand(result, merge)
        merges[merge] = phi
    return join, merges


def _count(found: ReductionLoop, guard: Guard) -> Value:
    """The iterations that run in full."""
    count = guard.builder.freeze(guard.last_iteration(*found.exits))
    for evolution in found.elements.values():
        guard.no_wrap(evolution.assumptions, count)
    return count


def _widths(found: ReductionLoop, most_lanes: int) -> list[int]:
    """Numbers of lanes, the widest first. The narrower ones are for short loops."""
    lane_bytes = max(2, min(element.type.size for element in found.elements))
    sizes = [size for size in (64, 32, 16) if size <= vector_bytes(found.loop.function)]
    widths = list(dict.fromkeys(max(4, size // lane_bytes) for size in sizes))
    return [lanes for lanes in widths if lanes <= most_lanes] or widths[-1:]


class _Tier:
    """The vector loop for one number of lanes."""

    def __init__(self, iterations: Iterations, count: Value, lanes: int, masked: bool) -> None:
        self.iterations, self.count, self.lanes, self.masked = iterations, count, lanes, masked
        self.found = iterations.found
        self.parts = parts_of(self.found)

    def write(self, entry: Block, trips: float) -> tuple[Builder, Value, Totals]:
        """Returns a builder at its end, the number of iterations done, and the accumulators after them."""
        firsts = {each.phi: self.iterations.firsts[each.phi] for each in self.found.reductions}
        if self.found.is_checked:
            return self._bet_by_bet(entry, firsts, trips)
        builder, scalars = self._run(entry, self.count.type.zero, self.count, trips)
        return builder, self.count, _accumulated(builder, firsts, scalars)

    def _bet_by_bet(self, entry: Block, firsts: Totals, trips: float) -> tuple[Builder, Value, Totals]:
        """Stops before the first stretch whose bet is lost, and says which iteration that is."""
        head = entry.function.add_block(f"{entry.name}.bet", after=entry)
        self._builder(entry).jump(head)
        builder, stretch = self._builder(head), _VECTORS_PER_BET * self.lanes
        begin = builder.phi(self.count.type, [(self.count.type.zero, entry)])
        before = {phi: builder.phi(phi.type, [(first, entry)]) for phi, first in firsts.items()}
        end = builder.intrinsic("umin", [begin.type], builder.add(begin, stretch), self.count)
        builder, scalars = self._run(head, begin, end, min(trips, stretch))

        bets = [builder.icmp("eq", scalar, part.neutral) for part, scalar in scalars if not part.reduction]
        for reduction in self.found.reductions:
            if reduction.window:
                own = [pair for pair in scalars if pair[0].reduction is reduction]
                bets.append(
                    builder.freeze(_stays_inside(builder, reduction.window, before[reduction.phi], own))
                )
        won, after = builder.all_of(bets), _accumulated(builder, before, scalars)
        begin.add(end, builder.block)
        for phi, total in after.items():
            before[phi].add(total, builder.block)
        done = entry.function.add_block(f"{entry.name}.done", after=builder.block)
        builder.branch(
            builder.and_(won, builder.icmp("ne", end, self.count)), head, done, [trips / stretch + 0.1, 1.0]
        )

        builder = self._builder(done)
        kept = {phi: builder.select(won, total, before[phi]) for phi, total in after.items()}
        return builder, builder.select(won, end, begin), kept

    def _run(self, entry: Block, begin: Value, end: Value, trips: float) -> tuple[Builder, PartTotals]:
        """Runs the iterations from `begin` to `end`: at least one, and `end` is at least a vector from the start."""
        body = entry.function.add_block(f"{entry.name}.body", after=entry)
        tail = entry.function.add_block(f"{entry.name}.tail", after=body)
        builder = self._builder(entry)
        whole = builder.and_(builder.sub(end, 1), -self.lanes)
        weights = [max(trips / self.lanes - 1, 0.5), 1.0]
        builder.branch(builder.icmp("ne", whole, begin), body, tail, weights)

        builder = self._builder(body)
        index = builder.phi(whole.type, [(begin, entry)])
        step, totals = ReductionStep(self.iterations, builder, index, self.lanes), []
        for part in self.parts:
            vector = step.term(part)
            neutral = vector.type.constant(part.neutral)
            accumulator = builder.phi(vector.type, [(neutral, entry)])
            accumulator.add(total := combine(builder, part.operation, accumulator, vector), body)
            totals.append(Builder(tail).phi(vector.type, [(neutral, entry), (total, body)]))
        index.add(following := builder.add(index, self.lanes), body)
        back_edge = builder.branch(builder.icmp("ne", following, whole), body, tail, weights)
        if trips <= _VECTORS_PER_BET * self.lanes:
            leave_alone(back_edge)

        builder, scalars = self._builder(tail), []
        step = self._last_step(builder, whole, end)
        for part, total in zip(self.parts, totals, strict=True):
            vector = combine(builder, part.operation, total, step.term(part))
            scalars.append((part, combined(builder, part.operation, vector)))
        return builder, scalars

    def _last_step(self, builder: Builder, whole: Value, end: Value) -> ReductionStep:
        left = builder.resize(builder.sub(end, whole), builder.context.i16)
        if self.masked:
            return ReductionStep(self.iterations, builder, whole, self.lanes, Live("slt", left, masked=True))
        fresh = Live("sge", builder.sub(self.lanes, left), masked=False)
        return ReductionStep(self.iterations, builder, builder.sub(end, self.lanes), self.lanes, fresh)

    def _builder(self, block: Block) -> Builder:
        return Builder(block, like=self.found.loop.latches[0].terminator)


def _accumulated(builder: Builder, before: Totals, scalars: PartTotals) -> Totals:
    totals = dict(before)
    for part, scalar in scalars:
        if part.reduction and not part.is_magnitude:
            phi = part.reduction.phi
            amount = builder.mul(builder.resize(scalar, phi.type), part.factor)
            totals[phi] = combine(builder, part.operation, totals[phi], amount)
    return totals


def _stays_inside(builder: Builder, window: Range, first: Value, totals: PartTotals) -> Value:
    """Tests that a sum stays in its window.

    In whatever order the terms come, no partial sum passes the first value plus all terms of one sign.
    """
    word = builder.context.i64
    rise = fall = word.zero
    magnitudes = {part.term: total for part, total in totals if part.is_magnitude}
    for part, total in totals:
        if not part.is_magnitude:
            magnitude = magnitudes.get(part.term, total)
            positive = builder.binary("lshr", builder.add(magnitude, total), 1)
            sides = [positive, builder.sub(magnitude, positive)]
            up, down = (
                builder.mul(side, abs(part.factor)) for side in sides[:: 1 if part.factor > 0 else -1]
            )
            rise, fall = builder.add(rise, up), builder.add(fall, down)
    start = builder.resize(first, word, signed=True)
    return builder.all_of(
        [
            builder.icmp("sge", start, window.low),
            builder.icmp("sle", start, window.high),
            builder.icmp("ule", rise, builder.sub(window.high, start)),
            builder.icmp("ule", fall, builder.sub(start, window.low)),
        ]
    )
