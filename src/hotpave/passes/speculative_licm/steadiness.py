"""Which values of a loop are steady: invariant along its frequent paths.

Steadiness is a guess from the branch weights. It says what is worth caching, never what is legal.
"""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import TypeVar

from hotpave.analysis.aliasing import distance, may_clobber
from hotpave.analysis.cfg import closure
from hotpave.analysis.effects import is_function_of_inputs, may_change_rounding, may_read, may_write
from hotpave.analysis.loops import Loop
from hotpave.ir import Block, Call, Instruction, Phi, Value

_RARE_SHARE = 0.2
# Without weights, each side of a branch gets half, and either may be the rare one.
_UNWEIGHTED_SHARE = 0.5
_NEUTRAL = {"add": 0, "sub": 0, "or": 0, "xor": 0, "mul": 1}
_RECORDS = ("smax", "smin", "umax", "umin", "maxnum", "minnum")

T = TypeVar("T")


class Steadiness:
    """Finds a loop's steady values. `varying` are the sites of loads that were seen to change often."""

    def __init__(self, loop: Loop, varying: Collection[int] = ()) -> None:
        self.loop = loop
        self.frequencies = loop.frequencies
        self.writers = [each for each in loop.instructions if may_write(each) or may_change_rounding(each)]
        self._rounding_changes = list(filter(may_change_rounding, self.writers))
        self._clobberers: dict[Instruction, list[Instruction]] = {}
        self._varying = varying
        weighted = any(block.terminator.weights for block in loop.blocks)
        self._share = _RARE_SHARE if weighted else _UNWEIGHTED_SHARE
        self._steady: set[Instruction] = set()
        self.inner_loops: list[Loop] = []
        """The inner loops that do nothing but compute steady values from steady values."""
        self._solve()

    def __contains__(self, value: Value) -> bool:
        return value not in self.loop or value in self._steady

    def frequent(self, writers: Sequence[Instruction], block: Block) -> list[Instruction]:
        """The writers that remain when the rarest are left out, compared with how often `block` runs."""

        def count(writer: Instruction) -> float:
            always = writer.block is block or self.loop.runs_every_iteration(writer.block)
            return float("inf") if always else self.frequencies.count(writer.block)

        return self._without_rarest(writers, count, self.frequencies.count(block))

    def clobberers(self, reader: Instruction) -> list[Instruction]:
        """What may make a second run with the same operands give another result."""
        if reader not in self._clobberers:
            found = [each for each in self.writers if may_clobber(each, reader)] if may_read(reader) else []
            rounding = self._rounding_changes if _rounds(reader) else []
            self._clobberers[reader] = list(dict.fromkeys(found + rounding))
        return self._clobberers[reader]

    def _without_rarest(self, items: Sequence[T], count: Callable[[T], float], total: float) -> list[T]:
        allowance, rare = total * self._share, set()
        for item in sorted(items, key=count):
            if (allowance := allowance - count(item)) >= 0:
                rare.add(item)
        return [item for item in items if item not in rare]

    def _solve(self) -> None:
        """Goes round until nothing is added, since a phi can depend on a value further down."""
        pending = self.loop.instructions
        while True:
            for inner in self.loop.children:
                if inner not in self.inner_loops and self._is_steady_loop(inner):
                    self.inner_loops.append(inner)
                    self._steady.update(inner.instructions)
            unsteady = []
            for instruction in pending:
                if instruction in self._steady or self._is_steady(instruction):
                    self._steady.add(instruction)
                else:
                    unsteady.append(instruction)
            if len(unsteady) == len(pending):
                return
            pending = unsteady

    def _is_steady_loop(self, inner: Loop) -> bool:
        if len(inner.entries) != 1 or len(inner.exits) != 1:
            return False
        (entry,) = inner.entries
        if any(block.terminator.opcode not in ("br", "switch") for block in (entry, *inner.blocks)):
            return False
        body = [each for block in inner.blocks for each in block.body]
        inputs = (each for user in inner.instructions for each in user.operands if each not in inner)
        return (
            all(map(is_function_of_inputs, body))
            and all(isinstance(each, Block) or each in self for each in inputs)
            and not any(self.frequent(self.clobberers(each), entry) for each in body)
        )

    def _is_steady(self, instruction: Instruction) -> bool:
        if all(each in self for each in instruction.operands) and is_function_of_inputs(instruction):
            return self._is_left_alone(instruction)
        if self._usual_operands(instruction) is None:
            return False
        sources = self._sources(instruction)
        return all(each in self for each in sources) and (
            len(sources) <= 1 or self._is_steady_choice(instruction)
        )

    def _is_left_alone(self, instruction: Instruction) -> bool:
        if instruction.opcode != "load" and not isinstance(instruction, Call) and not _rounds(instruction):
            return True
        frequent = self.frequent(self.clobberers(instruction), instruction.block)
        if instruction.opcode != "load":
            return not frequent
        overwritten = any(
            each.opcode == "store"
            and (apart := distance(each, instruction)) is not None
            and -instruction.type.size < apart < each.accessed_type.size
            for each in frequent
        )
        return not overwritten and instruction.site not in self._varying

    def _is_steady_choice(self, merge: Instruction) -> bool:
        if not isinstance(merge, Phi) or any(
            self.loop.cfg.dominates(merge.block, b) for _, b in merge.incoming
        ):
            return False
        condition = self.loop.cfg.immediate_dominator[merge.block].terminator.condition
        return condition is not None and condition in self

    def _sources(self, merge: Instruction) -> list[Value]:
        """The values that usually reach it unchanged. A variable that keeps its value has none."""

        @cache
        def usual(value: Value) -> list[Value] | None:
            return (
                self._usual_operands(value) if isinstance(value, Instruction) and value not in self else None
            )

        return [
            each
            for each in closure(list[Value]([merge]), lambda each: usual(each) or ())
            if usual(each) is None
        ]

    def _usual_operands(self, merge: Instruction) -> list[Value] | None:
        """The operands that an instruction usually passes on, or None if it computes something new."""
        if isinstance(merge, Phi):
            block, frequencies = merge.block, self.frequencies
            edges = [source for source in self.loop.cfg.predecessors[block] if source in self.loop]
            usual = self._without_rarest(
                edges, lambda source: frequencies.edge_count(source, block), frequencies.count(block)
            )
            if len(edges) == 1 or not usual:
                usual = edges
            return [merge.value_from(source) for source in usual]
        if merge.opcode == "select":
            arm = self._usual_arm(merge)
            return [arm] if arm else None
        return self._carried_past(merge)

    def _usual_arm(self, select: Instruction) -> Value | None:
        arms = select.operands[1:]
        if not (weights := select.weights):
            carried = [arm for arm in arms if self._is_carried(arm)]
            return carried[0] if len(carried) == 1 else None
        return arms[weights[1] > weights[0]] if min(weights) <= sum(weights) * self._share else None

    def _carried_past(self, update: Instruction) -> list[Value] | None:
        """The variable that an update usually leaves as it is.

        LLVM writes `if (rare) x += y` and `if (y > x) x = y` without a branch or a select of x.
        """
        if isinstance(update, Call):
            carried = [each for each in update.arguments if self._is_carried(each)]
            return carried if update.intrinsic in _RECORDS and len(carried) == 1 else None
        if update.opcode not in _NEUTRAL:
            return None
        for kept, change in (update.operands, update.operands[::-1]):
            is_flag = change.opcode in ("zext", "sext") and change.operands[0].type.bits == 1
            arm = self._usual_arm(change) if change.opcode == "select" else None  # type: ignore[arg-type]
            if self._is_carried(kept) and (is_flag or (arm and arm.integer == _NEUTRAL[update.opcode])):
                return [kept]
        return None

    def _is_carried(self, value: Value) -> bool:
        return isinstance(value, Phi) and value.block is self.loop.header


def _rounds(instruction: Instruction) -> bool:
    """Whether the instruction's result may depend on the rounding mode."""
    if isinstance(instruction, Call) and not instruction.intrinsic:
        return True
    has_floats = any(each.type.scalar.is_float for each in (instruction, *instruction.operands))
    return has_floats and instruction.opcode not in ("load", "select", "bitcast")
