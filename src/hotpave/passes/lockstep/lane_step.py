"""One step in lockstep: the loop's blocks one after another, each for the lanes that reach it.

Each block has a mask, and a flag that says whether the mask has any lane. An edge adds to those of its target, and
gives the target's phis their values in its lanes. An inner loop goes round while any lane does.
"""

from contextlib import nullcontext

from hotpave.analysis.effects import is_hint, is_speculatable
from hotpave.analysis.loops import Loop
from hotpave.analysis.secrecy import mark_secret, secrets
from hotpave.ir import Block, Instruction, Phi, Value
from hotpave.passes.lockstep.carried import FLOAT_EXTREMES
from hotpave.passes.lockstep.lane_accesses import LaneAccesses
from hotpave.passes.lockstep.lane_recurrences import Recurrences
from hotpave.passes.lockstep.lane_values import LaneValues, Mask
from hotpave.passes.lockstep.legality import is_square_root
from hotpave.rewrite.lanes import any_lane

# A block that fewer steps than this need is worth a branch around it.
_USUALLY = 0.7
_NAN_OR_MINUS_ZERO = 0b100011


class StepWriter:
    def __init__(self, values: LaneValues, mask: Mask) -> None:
        """`mask` has the lanes that hold an iteration."""
        self._values, self._builder, self._slots = values, values.builder, values.slots
        self._plan, self._flow, self._divergence = values.plan, values.plan.flow, values.plan.divergence
        self._mask = mask
        self._accesses, self._secrets = LaneAccesses(values), secrets(self._flow.loop.function)

    def write(self, states: dict[Phi, Value]) -> None:
        """`states` has the loop's variables as the step begins, and for an accumulator a vector."""
        values, flow, carried = self._values, self._flow, self._plan.carried
        values.known |= {phi: states[phi] for phi in (*carried.steps, *carried.totals)}
        recurrences = Recurrences(values, states, self._mask)
        for block in self._plan.early_tests:
            self._test_early(block.terminator, recurrences)
        for row in self._plan.memory.rows:
            recurrences.demand(row.anchor)
        self._accesses.begin()
        for instruction in flow.instructions:
            if instruction.opcode == "load" and instruction in values.known:
                self._accesses.test(instruction, None)
        for phi in carried.leading:
            recurrences.demand(phi)
        self._set_lanes(flow.loop.header, values.filled(self._mask), self._true)
        self._iteration(flow.loop)
        for instruction in (each for each in flow.instructions if each in carried.waiting):
            if instruction.opcode == "store":
                recurrences.demand(instruction.operands[0])
                self._accesses.store(instruction, self._slots[instruction.block, "mask"])
            else:
                recurrences.demand(instruction)
        for phi, operation in carried.totals.items():
            if operation in FLOAT_EXTREMES:
                self._forbid_ties(phi)
        for original, value in values.known.items():
            if original in self._secrets and isinstance(value, Instruction):
                mark_secret(value)
        self._accesses.commit(partial=bool(self._mask))

    def _test_early(self, branch: Instruction, recurrences: Recurrences) -> None:
        values, condition = self._values, branch.operands[0]
        recurrences.demand(condition)
        taken = values.vector(condition)
        leaving = self._builder.not_(taken) if branch.successors[0] in self._flow else taken
        values.abandon_if(values.any_active(leaving, self._mask))

    def _forbid_ties(self, phi: Phi) -> None:
        """Abandons the step on a NaN or -0. Without them, the order in which floats are compared does not matter."""
        values, builder = self._values, self._builder
        candidates = map(values.vector, self._flow.following(phi).operands[1:])
        one, other = (
            builder.intrinsic("is.fpclass", [each.type], each, _NAN_OR_MINUS_ZERO) for each in candidates
        )
        values.abandon_if(values.any_active(builder.or_(one, other), self._mask))

    @property
    def _true(self) -> Value:
        return self._builder.context.i1.constant(1)

    def _set_lanes(self, name: object, mask: Value, reached: Value) -> None:
        self._slots[name, "mask"], self._slots[name, "reached"] = mask, reached

    def _clear(self, name: object) -> None:
        self._set_lanes(name, self._values.mask_type.zero, self._true.type.zero)

    def _iteration(self, loop: Loop) -> None:
        """The lanes that wait at an inner loop's header go by the loop's name."""
        values, items = self._values, list(self._flow.items(loop))
        for item in items[1:]:
            self._clear(item)
            block = item if isinstance(item, Block) else item.header
            for phi in block.phis:
                varies = self._divergence.stride(phi) is None
                self._slots[phi] = (phi.type.vector(values.count) if varies else phi.type).poison
            for source in self._flow.predecessors(block):
                self._slots[source, block] = values.mask_type.zero
        for item in items:
            if isinstance(item, Block):
                self._block(item, loop)
            else:
                self._inner_loop(item)

    def _inner_loop(self, loop: Loop) -> None:
        values, builder, slots = self._values, self._builder, self._slots
        self._accesses.enter(loop)
        done, head = values.new_block("left"), values.new_block("inner")
        builder.branch(slots[loop, "reached"], head, done, [20, 1])
        builder.place = head
        self._set_lanes(loop.header, slots[loop, "mask"], self._true)
        self._clear(loop)
        outside = dict(values.known)
        self._iteration(loop)
        values.known = outside
        builder.branch(slots[loop, "reached"], head, done, [max(loop.trips - 1, 0.5), 1.0])
        builder.place = done

    def _block(self, block: Block, loop: Loop) -> None:
        values, slots, twin = self._values, self._slots, self._flow.twins.get(block, block)
        self._set_lanes(block, slots[twin, "mask"], slots[twin, "reached"])
        whole = self._divergence.has_all_lanes(block)
        share = loop.count(block) / max(loop.iterations, 1e-9)
        share = share if whole else 1 - (1 - min(share, 1)) ** values.count
        skips = twin is not loop.header and (whole or share < _USUALLY or any(map(self._needs_lane, block)))
        with values.only_if(slots[block, "reached"], share) if skips else nullcontext():
            mask = self._mask if whole else slots[block, "mask"]
            for instruction in block:
                elsewhere = instruction in self._plan.carried.waiting or self._flow.is_carried(instruction)
                if not elsewhere and instruction not in values.known:
                    self._instruction(instruction, mask, certain=whole)
            self._branch(block, values.filled(mask), self._true if skips else slots[block, "reached"])

    def _needs_lane(self, instruction: Instruction) -> bool:
        """Whether the instruction may fault if no lane is active. What varies between the lanes is masked."""
        harmless = instruction.opcode in ("phi", "br", "store") or is_speculatable(instruction)
        return not harmless and not is_square_root(instruction) and self._divergence.is_uniform(instruction)

    def _instruction(self, instruction: Instruction, mask: Mask, *, certain: bool) -> None:
        if isinstance(instruction, Phi):
            self._values.known[instruction] = self._slots[instruction]
        elif instruction.opcode == "load":
            self._accesses.load(instruction, mask, certain=certain)
        elif instruction.opcode == "store":
            self._accesses.store(instruction, mask)
        elif not instruction.is_terminator and not is_hint(instruction):
            self._values.compute(instruction, mask, certain=certain)

    def _branch(self, block: Block, mask: Value, reached: Value) -> None:
        values, builder, branch = self._values, self._builder, block.terminator
        targets = [
            each for each in block.successors if each in self._flow.loop or each in self._flow.detours(block)
        ]
        if block is self._flow.latch:
            return
        if not branch.condition or len(targets) == 1:
            self._edge(block, targets[0], mask, reached)
            return
        uniform = self._divergence.is_uniform(branch.condition)
        condition = builder.freeze((values.first if uniform else values.vector)(branch.condition))
        edges = []
        for target, taken in zip(branch.successors, (condition, builder.not_(condition)), strict=True):
            lanes = builder.select(taken, mask, 0) if uniform else builder.and_(mask, taken)
            edges.append(
                (target, lanes, builder.and_(reached, taken) if uniform else any_lane(builder, lanes))
            )
        for target, lanes, any_taken in edges:
            if target not in self._flow:
                values.abandon_if(any_taken)
            elif self._flow.detours(block):
                self._edge(block, target, mask, reached)
            else:
                self._edge(block, target, lanes, any_taken)

    def _edge(self, source: Block, target: Block, mask: Value, reached: Value) -> None:
        values, builder, slots = self._values, self._builder, self._slots
        around = self._flow.around(target)
        name = around if around.header is target else target
        self._set_lanes(
            name, builder.or_(slots[name, "mask"], mask), builder.or_(slots[name, "reached"], reached)
        )
        if name is not around:
            # Lanes may leave an inner loop at different times.
            slots[source, target] = builder.or_(slots[source, target], mask)
        together = self._divergence.moves_together(source, target)
        for phi in (each for each in target.phis if each not in self._plan.carried.waiting):
            varies = self._divergence.stride(phi) is None
            value = (values.vector if varies else values.first)(phi.value_from(source))
            slots[phi] = (
                value if name is around else builder.select(reached if together else mask, value, slots[phi])
            )
