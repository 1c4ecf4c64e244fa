"""Runs a loop's prefix in lockstep, and lets the next iterations of the original loop take its results.

    header --- results waiting? ---> replay one ---.
      | no                             ^            |
    a step's worth left? --------->  step           |
      | no, or abandoned                            v
    the prefix as it was ------------------------> the rest

A store into the extent that the step has read drops the results that are still waiting.
"""

from hotpave.analysis.cfg import ControlFlow
from hotpave.analysis.effects import is_speculatable
from hotpave.ir import Block, Builder, Instruction, Type, Value
from hotpave.passes.lockstep.lane_step import StepWriter
from hotpave.passes.lockstep.lane_values import LaneValues
from hotpave.passes.lockstep.legality import Lockstep
from hotpave.passes.lockstep.step_loop import whole_iterations
from hotpave.rewrite.edges import replace_terminator, split_block
from hotpave.rewrite.guard import Guard, reaches_between, span_at
from hotpave.rewrite.ssa import repair_uses

# All count the iterations that are left: now, when the waiting results end, and when a step may be tried again.
_LEFT, _UNTIL, _RETRY = "left", "until", "retry"
_NEVER = 1 << 62
_PAUSE = 4
"""The steps that are not tried after results were dropped."""


def run_prefix_ahead(plan: Lockstep) -> None:
    _PrefixWriter(plan).write()


class _PrefixWriter:
    def __init__(self, plan: Lockstep) -> None:
        self._plan, self._flow, self._loop = plan, plan.flow, plan.flow.loop
        self._entry = self._loop.entries[0].terminator
        self._setup = Guard(Builder(self._entry))
        self._builder = Builder(self._entry, like=plan.flow.latch.terminator)
        self._abandoned = self._block("abandoned")
        self._values = LaneValues(plan, self._builder, self._setup, self._abandoned)
        self._slots = self._values.slots
        self._buffers: dict[Instruction, Instruction] = {}

    def _block(self, name: str) -> Block:
        return self._loop.function.add_block(f"lockstep.{name}", after=self._entry.block)

    def _number(self, number: int) -> Value:
        return self._builder.context.i64.constant(number)

    def write(self) -> None:
        builder, slots, flow = self._builder, self._slots, self._flow
        (rest,) = flow.latch.successors
        inside = {*flow.instructions} - {*self._loop.header.phis}
        results = [each for each in flow.instructions if each in inside and self._is_result(each, rest)]
        replay, step = self._block("replay"), self._block("step")
        slots[_LEFT] = count = whole_iterations(self._plan, self._setup)
        slots[_UNTIL] = slots[_RETRY] = self._number(_NEVER)
        self._forget_extents()

        builder.place = step
        self._step(results)
        builder.jump(replay)
        builder.place = replay
        replayed = {each: self._replayed(each) for each in results}
        builder.jump(rest)
        self._dispatch(step, replay)
        builder.place = rest.start
        slots[_LEFT] = builder.sub(slots[_LEFT], 1)
        for extent, stores in self._plan.memory.spoilers.items():
            for store in stores:
                self._watch(store, extent)
        builder.place = self._entry
        slots[_LEFT] = builder.freeze(builder.select(self._setup.condition, count, 0))
        cfg = ControlFlow(self._loop.function)
        for result, value in replayed.items():
            repair_uses(cfg, result, {result.block: result, replay: value})

    def _is_result(self, instruction: Instruction, rest: Block) -> bool:
        cfg = self._loop.cfg
        return any(
            self._flow.is_carried(user) or user not in self._loop or cfg.dominates(rest, user.block)
            for user in instruction.users
        )

    def _forget_extents(self) -> None:
        for extent in self._plan.memory.spoilers:
            self._slots[extent, "low"], self._slots[extent, "high"] = self._number(-1), self._number(0)

    def _step(self, results: list[Instruction]) -> None:
        builder, values = self._builder, self._values
        self._slots[_UNTIL] = builder.sub(self._slots[_LEFT], values.count)
        self._forget_extents()
        StepWriter(values, None).write({phi: phi for phi in self._plan.carried.steps})
        for result in (each for each in results if not self._is_recomputed(each)):
            vector, kind = values.vector(result), _stored_as(result.type).vector(values.count)
            self._buffers[result] = builder.stack_slot(kind)
            builder.store(
                vector if vector.type == kind else builder.resize(vector, kind), self._buffers[result]
            )

    def _is_recomputed(self, value: Value) -> bool:
        """Indices and addresses are, so that LLVM still sees how they grow."""
        if not isinstance(value, Instruction) or value not in self._loop or self._flow.is_carried(value):
            return True
        even = self._plan.divergence.stride(value) is not None
        return even and is_speculatable(value) and all(map(self._is_recomputed, value.operands))

    def _replayed(self, value: Value) -> Value:
        builder, slots = self._builder, self._slots
        if not isinstance(value, Instruction) or value not in self._loop or self._flow.is_carried(value):
            return value
        if value not in self._buffers:
            return builder.copy(value, {each: self._replayed(each) for each in value.operands})
        lane, kind = (
            builder.sub(builder.add(slots[_UNTIL], self._plan.lanes), slots[_LEFT]),
            _stored_as(value.type),
        )
        loaded = builder.load(kind, builder.offset(self._buffers[value], lane, kind))
        return loaded if kind == value.type else builder.resize(loaded, value.type)

    def _dispatch(self, step: Block, replay: Block) -> None:
        builder, slots, header, lanes = self._builder, self._slots, self._loop.header, self._plan.lanes
        original, empty = split_block(header.start, "lockstep.original"), self._block("empty")
        builder.place = header.terminator
        waiting = builder.icmp("sgt", slots[_LEFT], slots[_UNTIL])
        replace_terminator(header, lambda builder: builder.branch(waiting, replay, empty, [lanes - 1, 1]))
        builder.place = empty
        fits = [builder.icmp("sge", slots[_LEFT], lanes), builder.icmp("sle", slots[_LEFT], slots[_RETRY])]
        builder.branch(builder.all_of(fits), step, original, [3, 1])
        builder.place = self._abandoned
        self._drop_results(1)
        builder.jump(original)

    def _drop_results(self, pause: int) -> None:
        self._slots[_UNTIL] = self._number(_NEVER)
        self._slots[_RETRY] = self._builder.sub(self._slots[_LEFT], pause * self._plan.lanes)
        self._forget_extents()

    def _watch(self, store: Instruction, extent: Value) -> None:
        builder, slots, block = self._builder, self._slots, store.block
        after, spoiled = split_block(store.next, "lockstep.stored"), self._block("spoiled")
        builder.place = block.terminator
        written = span_at(builder, store.address, store.accessed_type.size)
        inside = builder.freeze(
            reaches_between(builder, written, slots[extent, "low"], slots[extent, "high"])
        )
        replace_terminator(block, lambda builder: builder.branch(inside, spoiled, after, [1, 2000]))
        builder.place = spoiled
        self._drop_results(_PAUSE)
        builder.jump(after)


def _stored_as(kind: Type) -> Type:
    """The lanes of a vector of odd-sized integers have no addresses."""
    return kind.context.integer(8 * kind.stride) if kind.is_integer else kind
