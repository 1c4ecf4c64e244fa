"""One description of a loop: its induction variables, accumulators, recurrences and counted exits.

A pass may leave out the blocks that it expects not to run. A phi then has only the operands that arrive through the
other blocks, and dependences are followed along those alone.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from hotpave.analysis.cfg import closure
from hotpave.analysis.effects import is_speculatable
from hotpave.analysis.expressions import may_reassociate, operation_of
from hotpave.analysis.induction import Affine, CountedExit, Induction, conjuncts
from hotpave.analysis.loops import Loop
from hotpave.ir import Block, Instruction, Phi, Value


@dataclass(frozen=True)
class Accumulator:
    """`x = x + y`, with any associative operation, where the loop uses x for nothing else."""

    variable: Phi
    operation: str
    links: list[Instruction]
    """What the loop computes from the variable, in order."""

    @property
    def may_reassociate(self) -> bool:
        return all(may_reassociate(link) for link in self.links if link.opcode not in ("phi", "select"))


class LoopBody:
    """A snapshot of some of a loop's blocks, by default all. An iteration ends with `latch`."""

    def __init__(self, loop: Loop, blocks: Sequence[Block] = (), latch: Block | None = None) -> None:
        self.loop, self.cfg = loop, loop.cfg
        self.blocks = list(blocks or loop.blocks)
        self.latch = latch or loop.latches[0]
        self._members = set(self.blocks)

    def __contains__(self, value: Value) -> bool:
        return (value.block if isinstance(value, Instruction) else value) in self._members

    @cached_property
    def instructions(self) -> list[Instruction]:
        return [instruction for block in self.blocks for instruction in block]

    # The trip count

    @cached_property
    def counted(self) -> list[CountedExit]:
        """The exits that bound the trip count. A guard has to test their no-wrap assumptions."""
        return Induction(self.loop, assume=True).counted_exits()

    @cached_property
    def side_exits(self) -> list[Block]:
        """The blocks that may leave the loop for another reason than a count."""
        return [source for source, _ in self.loop.exits if not self._is_counted(source)]

    def _is_counted(self, block: Block) -> bool:
        branch, tests = block.terminator, [each.test for each in self.counted if each.block is block]
        if not tests or not branch.condition:
            return False
        return all(
            test in tests for test, _ in conjuncts(branch.condition, branch.successors[0] in self.loop)
        )

    # Dependences

    def is_carried(self, value: Value) -> bool:
        """Whether the value is a variable that one iteration hands to the next."""
        return isinstance(value, Phi) and value.block is self.loop.header

    def following(self, phi: Phi) -> Value:
        """A variable's value in the next iteration."""
        return phi.value_from(self.latch)

    def incoming(self, phi: Phi) -> list[tuple[Value, Block]]:
        return [(value, source) for value, source in phi.incoming if source in self]

    def operands(self, instruction: Instruction) -> list[Value]:
        if isinstance(instruction, Phi):
            return [value for value, _ in self.incoming(instruction)]
        return instruction.operands

    def users(self, value: Instruction) -> list[Instruction]:
        return [user for user in value.users if user in self and value in self.operands(user)]

    def dependents(self, values: Iterable[Instruction], *, across: bool = True) -> set[Instruction]:
        """The values and what is computed from them, `across` iterations or within one."""
        return set(
            closure(values, lambda each: (u for u in self.users(each) if across or not self.is_carried(u)))
        )

    def sources(self, values: Iterable[Value]) -> set[Instruction]:
        """The values and what they are computed from, in this iteration and in earlier ones."""
        return set(closure(self._own(values), lambda each: self._own(self.operands(each))))

    def roots(self, value: Value) -> list[Instruction]:
        """The phis, loads and calls of the loop from which arithmetic that may run early computes the value."""
        found = closure(
            self._own([value]), lambda each: self._own(each.operands if is_speculatable(each) else ())
        )
        return [each for each in found if not is_speculatable(each)]

    def _own(self, values: Iterable[Value]) -> list[Instruction]:
        return [each for each in values if isinstance(each, Instruction) and each in self]

    # Variables

    @cached_property
    def inductions(self) -> dict[Phi, Affine]:
        """The variables that grow by an invariant step. Each form holds in its variable's own bits."""
        induction = Induction(self.loop)
        return {phi: evolution for phi in self.loop.header.phis if (evolution := induction.modular(phi))}

    def cycle(self, phi: Phi) -> list[Instruction]:
        """The recurrence through which a variable depends on itself, in order. Empty if it does not."""
        members = self.dependents([phi]) & self.sources([self.following(phi)])
        return [each for each in self.instructions if each in members] if phi in members else []

    def accumulator(self, phi: Phi) -> Accumulator | None:
        members = self.dependents([phi])
        links = [each for each in self.instructions if each in members and each is not phi]
        if self.following(phi) not in links or any(map(self.is_carried, links)):
            return None
        operations = {self._combining(link, members) for link in links} - {"choice"}
        operation = operations.pop() if len(operations) == 1 else None
        return Accumulator(phi, operation, links) if operation else None

    def _combining(self, link: Instruction, members: Collection[Value]) -> str | None:
        """How a link takes in a value that does not depend on the accumulator, or "choice" if it only chooses."""
        inside = [operand in members for operand in self.operands(link)]
        if link.opcode in ("phi", "select"):
            return "choice" if inside[0] == (link.opcode == "phi") and all(inside[1:]) else None
        if link.operation in ("fma", "fmuladd"):
            return "fadd" if inside[:3] == [False, False, True] else None
        return (
            operation_of(link)
            if sum(inside) == 1 and (inside[0] or link.opcode not in ("sub", "fsub"))
            else None
        )
