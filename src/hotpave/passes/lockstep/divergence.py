"""Divergence analysis: which values differ between the lanes, and which blocks the same lanes reach.

A value's stride is what it grows by from one lane to the next, in its own bits. A uniform value has the stride 0,
and a varying one has none. Blocks belong to one group if they are reached by the same lanes or by none.
"""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from hotpave.analysis.linear import Linear, Term, offset_in
from hotpave.analysis.loops import Loop
from hotpave.ir import Block, Instruction, Phi, Value
from hotpave.passes.lockstep.step_flow import StepFlow

UNIFORM = Linear()
_LARGEST_INDEX_STRIDE = 1 << 20


class Extension(NamedTuple):
    """The low 32 bits of `source`, extended and then multiplied. It has a stride while these do not wrap."""

    source: Value
    signed: bool
    factor: int = 1


def as_extension(value: Instruction) -> Extension | None:
    if not value.type.is_integer or value.type.bits != 64 or not value.operands:
        return None
    source, amount = value.operands[0], value.operands[-1].integer
    if value.opcode in ("sext", "zext") and source.type.bits == 32:
        return Extension(source, value.opcode == "sext")
    # These two are how LLVM writes an index that it has widened and must keep wrapping.
    if value.opcode == "and" and amount == 0xFFFFFFFF:
        return Extension(source, False)
    if value.opcode == "ashr" and amount and 16 <= amount <= 32 and source.opcode == "shl":
        return (
            Extension(source.operands[0], True, 1 << 32 - amount)
            if source.operands[1].integer == 32
            else None
        )
    return None


class Divergence:
    def __init__(self, flow: StepFlow, steps: Mapping[Phi, Linear]) -> None:
        """`steps` has the steps of the loop's induction variables."""
        self.flow = flow
        self._strides: dict[Value, Linear | None] = {phi: steps.get(phi) for phi in flow.loop.header.phis}
        self._groups: dict[Block, Hashable] = {}
        self._divergent: set[Loop] = set()
        self._indices = flow.sources([each.address for each in flow.instructions if each.is_plain_access])
        while self._sweep():
            pass

    def stride(self, value: Value) -> Linear | None:
        return self._strides.get(value, UNIFORM)

    def is_uniform(self, value: Value) -> bool:
        return self.stride(value) == UNIFORM

    def has_all_lanes(self, block: Block) -> bool:
        """Whether all lanes reach the block, if any does."""
        return self._groups[block] is self.flow.loop.header

    def splits(self, block: Block) -> bool:
        """Whether lanes may go different ways from it."""
        condition = block.terminator.condition
        return len(self.flow.successors(block)) > 1 and not (condition and self.is_uniform(condition))

    def moves_together(self, source: Block, target: Block) -> bool:
        """Whether the lanes that take the edge are all those that then run the target."""
        if self.flow.around(target).header is target:
            return True
        return (
            not self._leaves_divergent(source, target) and self._edge(source, target) == self._groups[target]
        )

    def _leaves_divergent(self, source: Block, target: Block) -> bool:
        """Whether the edge leaves a divergent loop, so that lanes take it at different times."""
        loop = self.flow.around(source)
        return target not in loop and loop in self._divergent

    def _edge(self, source: Block, target: Block) -> Hashable:
        apart = self.splits(source) or self._leaves_divergent(source, target)
        return (source, target) if apart else self._groups[source]

    def _sweep(self) -> bool:
        """Starts from the hope that all is uniform, and says whether any of it was lost."""
        before = dict(self._strides), set(self._divergent), dict(self._groups)
        for block in self.flow.blocks:
            self._groups[block] = self._group(block)
            for instruction in block:
                if not self.flow.is_carried(instruction):
                    stride = self._evaluate(instruction)
                    same = self._strides.get(instruction, stride) == stride
                    self._strides[instruction] = stride if same else None
        for loop in self.flow.inner:
            for source, target in (*loop.exits, (loop.latches[0], loop.header)):
                taken = source in self.flow and target in self.flow
                if taken and self._edge(source, target) != self._groups[loop.header]:
                    self._divergent.add(loop)
        return before != (self._strides, self._divergent, self._groups)

    def _group(self, block: Block) -> Hashable:
        flow, around = self.flow, self.flow.around(block)
        if block in flow.twins:
            return self._groups[flow.twins[block]]
        if block is around.header:
            alone = around is flow.loop or around in self._divergent
            return block if alone else self._edge(around.entries[0], block)
        first, *others = (self._edge(source, block) for source in flow.predecessors(block))
        return first if all(other == first for other in others) else block

    def _evaluate(self, value: Instruction) -> Linear | None:
        if isinstance(value, Phi):
            return self._merged(value)
        strides = [self.stride(operand) for operand in value.operands]
        if all(stride == UNIFORM for stride in strides):
            return UNIFORM
        if value in self._indices and (extension := as_extension(value)):
            stride = self.stride(extension.source)
            small = stride is not None and abs(stride.constant) < _LARGEST_INDEX_STRIDE
            return stride * extension.factor if stride is not None and small else None
        known = [stride for stride in strides if stride is not None]
        return self._linear(value, known) if len(known) == len(strides) else None

    def _merged(self, phi: Phi) -> Linear | None:
        incoming = self.flow.incoming(phi)
        if not all(self.moves_together(source, phi.block) for _, source in incoming):
            return None
        seen = [
            self.stride(value) for value, _ in incoming if value not in self.flow or value in self._strides
        ]
        return seen[0] if all(stride == seen[0] for stride in seen) else None

    def _linear(self, value: Instruction, strides: list[Linear]) -> Linear | None:
        opcode, operands = "add" if value.has("disjoint") else value.opcode, value.operands
        if opcode == "getelementptr" and all(operand.type.bits == 64 for operand in operands[:1]):
            return self._element(value, strides)
        if opcode == "trunc" and value.type.bits >= 8:
            return strides[0]
        if opcode in ("add", "sub"):
            return strides[0] + strides[1] * (1 if opcode == "add" else -1)
        number = operands[-1].integer
        if opcode == "xor" and number == -1:
            return strides[0] * -1
        if opcode == "shl" and number is not None and 0 <= number < value.type.bits:
            return strides[0] * (1 << number)
        if opcode == "mul" and number is not None:
            return strides[0] * number
        for stride, factor in zip(strides, reversed(operands), strict=True) if opcode == "mul" else ():
            if factor not in self.flow.loop and stride.number is not None:
                return Linear({Term(factor, factor.type.bits < 64): 1}) * stride.number
        return None

    def _element(self, address: Instruction, strides: list[Linear]) -> Linear | None:
        indices = address.operands[1:]
        if any(index.type.bits != 64 and not self.is_uniform(index) for index in indices):
            return None
        # Field numbers have to be given as they are, and their offsets taken off again.
        fixed = [Linear(constant=index.integer or 0) for index in indices]
        moved = [each + stride for each, stride in zip(fixed, strides[1:], strict=True)]
        return strides[0] + offset_in(address.indexed_type, moved) - offset_in(address.indexed_type, fixed)
