"""Describes several exits as one, in terms of the lane whose test failed.

    if (a[0] != b[0]) return a[0] > b[0];
    if (a[1] != b[1]) return a[1] > b[1];      =>      return a[lane] > b[lane];

Which exit is taken is then data, and no branch has to predict it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hotpave.analysis.cfg import ControlFlow
from hotpave.analysis.effects import has_side_effects, is_speculatable
from hotpave.analysis.linear import Decomposer, Linear
from hotpave.ir import Block, Call, Constant, Instruction, Phi, Value

Edge = tuple[Block, Block]

_ALIKE = (
    "add", "sub", "mul", "and", "or", "xor", "shl", "lshr", "ashr", "zext", "sext", "trunc", "icmp", "fcmp", "select",
    "freeze", "getelementptr", "ptrtoint", "fadd", "fsub", "fmul", "fneg", "sitofp", "uitofp", "fpext", "load", "call",
)  # fmt: skip
_MOST_DECISIONS = 2
_DEPTH_LIMIT = 12


@dataclass(frozen=True, eq=False)
class Shifted:
    """A form plus a constant for each lane."""

    like: Value
    form: Linear
    constants: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Alike:
    """The same operation in each lane."""

    instructions: tuple[Instruction, ...]
    operands: tuple[PerLane, ...]


@dataclass(frozen=True, eq=False)
class Either:
    """A choice between two lanes whose values are both computed, which must do no harm."""

    first: PerLane
    second: PerLane


PerLane = Value | Shifted | Alike | Either


@dataclass(frozen=True)
class Jump:
    target: Block
    values: dict[Phi, PerLane]


@dataclass(frozen=True)
class Decision:
    like: Instruction
    condition: PerLane
    if_true: MergedExit
    if_false: MergedExit


MergedExit = Jump | Decision


class ExitMerger:
    """Merges exits.

    The merged exit is to leave from the end of `head`. Nothing may write to memory between there and the edges.
    `is_fresh` says whether a load would still give the same value there.
    """

    def __init__(self, cfg: ControlFlow, head: Block, is_fresh: Callable[[Instruction], bool]) -> None:
        self._cfg = cfg
        self._head = head
        self._is_fresh = is_fresh
        self._forms = Decomposer()
        self._made: dict[tuple[Value, ...], PerLane | None] = {}

    def merge(self, edges: Sequence[Edge], decisions: int = _MOST_DECISIONS) -> MergedExit | None:
        edges = [self._past_jumps(edge) for edge in edges]
        targets = [target for _, target in edges]
        if len(set(targets)) == 1:
            return self._jump([source for source, _ in edges], targets[0])
        if not decisions or not all(self._is_private(to) and to.terminator.condition for to in targets):
            return None
        branches = [target.terminator for target in targets]
        condition = self._per_lane([branch.operands[0] for branch in branches])
        if_true, if_false = (
            self.merge([(branch.block, branch.successors[side]) for branch in branches], decisions - 1)
            for side in (0, 1)
        )
        return (
            Decision(branches[0], condition, if_true, if_false)
            if condition and if_true and if_false
            else None
        )

    def _past_jumps(self, edge: Edge) -> Edge:
        while self._is_private(block := edge[1]) and not block.terminator.condition:
            edge = (block, block.successors[0])
        return edge

    def _is_private(self, block: Block) -> bool:
        only_computes = block.terminator.opcode == "br" and not any(map(has_side_effects, block))
        return len(self._cfg.predecessors[block]) == 1 and only_computes

    def _jump(self, sources: list[Block], target: Block) -> Jump | None:
        # Otherwise the target may use values that the new edge passes by.
        if not self._cfg.dominates(self._cfg.immediate_dominator[target], self._head):
            return None
        values = {}
        for phi in target.phis:
            incoming = {source: value for value, source in phi.incoming}
            if not (value := self._per_lane([incoming[source] for source in sources])):
                return None
            values[phi] = value
        return Jump(target, values)

    def _is_available(self, value: Value) -> bool:
        return not isinstance(value, Instruction) or self._cfg.dominates(value.block, self._head)

    def _per_lane(self, values: Sequence[Value], depth: int = _DEPTH_LIMIT) -> PerLane | None:
        key = tuple(self._past_phis(value) for value in values)
        if len(set(key)) == 1 and self._is_available(key[0]):
            return key[0]
        if key not in self._made and depth and len({value.type for value in key}) == 1:
            self._made[key] = self._shifted(key) or self._alike(key, depth) or self._either(key, depth)
        return self._made.get(key)

    def _past_phis(self, value: Value) -> Value:
        while isinstance(value, Phi) and len(value.operands) == 1 and not self._is_available(value):
            value = value.operands[0]
        return value

    def _shifted(self, values: Sequence[Value]) -> Shifted | None:
        kind = values[0].type
        if not (kind == kind.context.ptr or (kind.is_integer and kind.bits <= 64)):
            return None
        forms = [self._forms.modular(value) for value in values]
        shared = Linear(forms[0].terms)
        if any(form.terms != shared.terms for form in forms) or (kind.is_pointer and not shared.base):
            return None
        if not all(self._is_available(term.value) for term in shared.terms):
            return None
        return Shifted(values[0], shared, tuple(form.constant for form in forms))

    def _alike(self, values: Sequence[Value], depth: int) -> Alike | None:
        instructions = [
            each for each in values if isinstance(each, Instruction) and self._is_repeatable(each)
        ]
        if len(instructions) < len(values) or len({_signature(each) for each in instructions}) > 1:
            return None
        columns = zip(*(each.operands for each in instructions), strict=True)
        operands = [self._per_lane(column, depth - 1) for column in columns]
        return Alike(tuple(instructions), tuple(filter(None, operands))) if all(operands) else None

    def _either(self, values: Sequence[Value], depth: int) -> Either | None:
        if len(values) != 2 or (not values[0].type.is_integer and not values[0].type.is_pointer):
            return None
        first, second = (self._per_lane([value], depth - 1) for value in values)
        return (
            Either(first, second) if first and second and not _loads(first) and not _loads(second) else None
        )

    def _is_repeatable(self, instruction: Instruction) -> bool:
        if instruction.opcode == "load":
            return instruction.is_plain_access and self._is_fresh(instruction)
        return instruction.opcode in _ALIKE and is_speculatable(instruction)


def _signature(instruction: Instruction) -> object:
    """All that two instructions must share for one to stand for the other."""
    opcode, operands = instruction.opcode, instruction.operands
    detail: object = None
    if opcode in ("icmp", "fcmp"):
        detail = instruction.predicate
    elif opcode == "getelementptr":
        detail = instruction.indexed_type, tuple(each.integer for each in operands[2:])
    elif isinstance(instruction, Call):
        detail = tuple(each if isinstance(each, Constant) else None for each in operands)
    return opcode, len(operands), instruction.fast_math, detail


def _loads(value: PerLane) -> bool:
    return isinstance(value, Alike) and (
        value.instructions[0].opcode == "load" or any(map(_loads, value.operands))
    )


def needs_lane(merged: MergedExit | PerLane) -> bool:
    """Whether the merged exit needs to know which of the exits was taken."""
    match merged:
        case Jump(_, values):
            return any(map(needs_lane, values.values()))
        case Decision(_, condition, if_true, if_false):
            return any(map(needs_lane, (condition, if_true, if_false)))
        case Shifted(_, _, constants):
            return len(set(constants)) > 1
        case Either():
            return True
        case Alike(_, operands):
            return any(map(needs_lane, operands))
    return False
