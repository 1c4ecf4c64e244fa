"""Puts a loop of steps in lockstep ahead of the original loop, which takes whatever they leave.

enter <------------------------------.
  |                                   | after one step's worth
whole steps --- abandoned ---> the original loop
  |                              ^    |
a partial step, or else ---------'    |
  |                                   |
exit <--------------------------------'
"""

from hotpave.ir import Block, Builder, Phi, Value
from hotpave.passes.lockstep.carried import FLOAT_EXTREMES
from hotpave.passes.lockstep.lane_step import StepWriter
from hotpave.passes.lockstep.lane_values import LaneValues, Slots
from hotpave.passes.lockstep.legality import Lockstep
from hotpave.rewrite.edges import add_edge, replace_terminator, split_edge
from hotpave.rewrite.guard import Guard
from hotpave.rewrite.lanes import combined, halves, lane_numbers, leave_alone
from hotpave.rewrite.trees import identity

_LEFT = "iterations left"


def run_in_lockstep(plan: Lockstep, *, partial: bool) -> None:
    """Writes the loop of steps. With `partial`, the last few iterations run as a step under a mask."""
    _LoopWriter(plan).write(partial)


def whole_iterations(plan: Lockstep, guard: Guard) -> Value:
    last = guard.last_iteration(*plan.flow.counted)
    return guard.builder.add(last, 1) if plan.flow.ends_at_latch else last


class _LoopWriter:
    def __init__(self, plan: Lockstep) -> None:
        self._plan, self._loop = plan, plan.flow.loop
        self._trips = self._loop.trips
        (self._preheader,) = self._loop.entries
        self._phis = self._loop.header.phis
        self._setup = Guard(Builder(self._preheader.terminator))
        self._builder = Builder(self._preheader, like=plan.flow.latch.terminator)
        self._slots = Slots(self._builder)

    def _block(self, name: str) -> Block:
        return self._loop.function.add_block(f"lockstep.{name}", after=self._preheader)

    def write(self, partial: bool) -> None:
        builder, slots, lanes = self._builder, self._slots, self._plan.lanes
        count = whole_iterations(self._plan, self._setup)
        resume = split_edge(self._preheader, self._loop.header, "lockstep.resume")
        finish, abandoned, rest, step, enter = map(
            self._block, ("finish", "abandoned", "rest", "step", "enter")
        )
        builder.place = self._preheader.terminator
        for phi in self._phis:
            slots[phi] = phi.value_from(resume)
        slots[_LEFT] = count

        builder.place = enter
        for phi, operation in self._plan.carried.totals.items():
            if operation in FLOAT_EXTREMES:
                slots[phi, "lanes"] = builder.splat(slots[phi], lanes)
            else:
                slots[phi, "lanes"] = builder.insert(
                    identity(operation, phi.type.vector(lanes)), slots[phi], 0
                )
        steps = max(self._trips / lanes, 0.1)
        builder.branch(builder.icmp("uge", slots[_LEFT], lanes), step, rest, [3 * steps, 1.0])
        self._whole_step(step, abandoned, rest, finish, steps)
        builder.place = rest
        if partial:
            self._partial_step(finish)
        else:
            builder.jump(finish)
        self._resume(resume, enter, {abandoned: lanes, finish: 0})

        # Only now are all the conditions known. If one fails, no iteration is left for the steps.
        builder.place = self._preheader.terminator
        slots[_LEFT] = builder.freeze(builder.select(self._setup.condition, count, 0))
        replace_terminator(self._preheader, lambda builder: builder.jump(enter))

    def _step(self, abandoned: Block, mask: Value | None) -> LaneValues:
        values = LaneValues(self._plan, self._builder, self._setup, abandoned)
        totals = self._plan.carried.totals
        states = {phi: self._slots[(phi, "lanes") if phi in totals else phi] for phi in self._phis}
        StepWriter(values, mask).write(states)
        for phi in totals:
            after = values.vector(self._plan.flow.following(phi))
            self._slots[phi, "lanes"] = self._builder.select(mask, after, states[phi]) if mask else after
        return values

    def _whole_step(self, step: Block, abandoned: Block, rest: Block, finish: Block, steps: float) -> None:
        builder, slots, plan = self._builder, self._slots, self._plan
        builder.place = step
        values = self._step(abandoned, None)
        count = builder.context.i64.constant(plan.lanes)
        self._advance(values, count)
        slots[_LEFT] = left = builder.sub(slots[_LEFT], plan.lanes)
        done, fewer = values.new_block("done"), values.new_block("fewer")
        leave_alone(
            builder.branch(builder.icmp("uge", left, plan.lanes), step, fewer, [max(steps - 1, 0.3), 1.0])
        )
        builder.place = fewer
        builder.branch(builder.icmp("eq", left, 0), done, rest, [1, 1])
        builder.place = done
        self._leave(values, count, finish)

    def _advance(self, values: LaneValues, count: Value) -> None:
        builder, slots, plan = self._builder, self._slots, self._plan
        for phi in self._phis:
            if (growth := plan.carried.steps.get(phi)) is None:
                slots[phi] = builder.extract(values.vector(plan.flow.following(phi)), builder.sub(count, 1))
            elif growth.number != 0:
                slots[phi] = builder.advance(slots[phi], builder.mul(values.amount(growth), count))

    def _partial_step(self, finish: Block) -> None:
        builder, left, lanes = self._builder, self._slots[_LEFT], self._plan.lanes
        step = builder.function.add_block("lockstep.partial", after=builder.block)
        builder.branch(builder.icmp("ugt", left, 1), step, finish, [4, 1])
        builder.place = step
        numbers = lane_numbers(builder.context.i8, lanes)
        mask = builder.icmp("ult", numbers, builder.splat(builder.resize(left, builder.context.i8), lanes))
        values = self._step(finish, mask)
        self._advance(values, left)
        self._leave(values, left, finish)

    def _total(self, phi: Phi) -> Value:
        builder, operation, vector = self._builder, self._plan.carried.totals[phi], self._slots[phi, "lanes"]
        if operation not in FLOAT_EXTREMES:
            return combined(builder, operation, vector)
        # LLVM's own reduction need not keep the bits of a NaN that all lanes began with.
        while vector.type.lanes > 1:
            one, other = halves(builder, vector)
            vector = builder.select(
                builder.fcmp("ogt" if operation == "fmax" else "olt", one, other), one, other
            )
        return builder.extract(vector, 0)

    def _leave(self, values: LaneValues, count: Value, finish: Block) -> None:
        """Leaves the loop after the last step, which had `count` iterations."""
        flow = self._plan.flow
        if not flow.ends_at_latch:
            self._builder.jump(finish)
            return
        (target,) = (target for source, target in self._loop.exits if source is flow.latch)
        totals = {flow.following(phi): phi for phi in self._plan.carried.totals}

        def result(phi: Phi) -> Value:
            value = phi.value_from(flow.latch)
            if value not in self._loop:
                return value
            if value in totals:
                return self._total(totals[value])
            return self._builder.extract(values.vector(value), self._builder.sub(count, 1))

        add_edge(self._builder.block, target, result)
        self._builder.jump(target)

    def _resume(self, resume: Block, enter: Block, stretches: dict[Block, int]) -> None:
        """The original loop returns to the steps after a stretch of iterations. One of 0 never ends."""
        builder, slots, header, latch = self._builder, self._slots, self._loop.header, self._plan.flow.latch
        for block, stretch in stretches.items():
            builder.place = block
            slots["stretch"] = builder.context.i64.constant(stretch)
            builder.jump(resume)
        builder.place = resume.terminator
        for phi in self._phis:
            state = self._total(phi) if phi in self._plan.carried.totals else slots[phi]
            phi.set_incoming(
                [(state if source is resume else value, source) for value, source in phi.incoming]
            )
        counting = split_edge(latch, header, "lockstep.count")
        back = builder.function.add_block("lockstep.back", after=counting)
        builder.place = counting.terminator
        slots["stretch"] = remaining = builder.sub(slots["stretch"], 1)
        ends = builder.icmp("eq", remaining, 0)
        replace_terminator(counting, lambda builder: builder.branch(ends, back, header, [1, 100]))
        builder.place = back
        for phi in self._phis:
            slots[phi] = phi.value_from(counting)
        slots[_LEFT] = builder.sub(slots[_LEFT], self._plan.lanes)
        builder.jump(enter)
