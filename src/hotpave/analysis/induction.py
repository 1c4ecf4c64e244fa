"""How integers and addresses change from one iteration of a loop to the next, and when its exits are taken."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from hotpave.analysis.linear import Decomposer, Linear, NoWrap, Term
from hotpave.analysis.loops import Loop
from hotpave.ir import Block, Instruction, Phi, Value

INVERSE = {
    "eq": "ne", "ne": "eq", "ult": "uge", "uge": "ult", "ule": "ugt", "ugt": "ule",
    "slt": "sge", "sge": "slt", "sle": "sgt", "sgt": "sle",
}  # fmt: skip
SWAPPED = {predicate: predicate.translate(str.maketrans("lg", "gl")) for predicate in INVERSE}


@dataclass(frozen=True)
class Affine:
    """`start + k * step` in iteration k, counted from 0. Both forms can be computed before the loop."""

    start: Linear
    step: Linear
    assumptions: tuple[NoWrap, ...] = ()

    @property
    def stride(self) -> int | None:
        return self.step.number


@dataclass(frozen=True)
class CountedExit:
    """An exit at a count: the loop goes on past `block` only while `counter predicate bound` holds in `bits` bits."""

    block: Block
    counter: Affine
    predicate: str
    bound: Affine
    bits: int
    test: Instruction
    operands: tuple[Value, Value]
    """The test's operands: the counter, then the bound."""

    @property
    def stride(self) -> int:
        return self.counter.step.constant


class Induction:
    """The scalar evolution of one loop: its values as affine functions of the iteration's number.

    With `assume`, forms may rest on assumptions, which `rewrite.guard.Guard` turns into run-time tests. The loop
    needs a single entry edge (`rewrite.edges.ensure_preheader`), or a phi that starts with the same value on all of
    them. `is_invariant` names values inside the loop that the caller will compute before it.
    """

    def __init__(
        self, loop: Loop, *, assume: bool = False, is_invariant: Callable[[Value], bool] = lambda _: False
    ) -> None:
        self.loop = loop
        self.forms = Decomposer(assume=assume)
        self._assume = assume
        self._is_invariant = is_invariant

    def affine(self, value: Value, *, signed: bool = False) -> Affine | None:
        """The evolution of a pointer, or of an integer after extending it to 64 bits."""
        if not _is_scalar(value):
            return None
        return self.evolve(self.forms.exact(value, signed))

    def modular(self, value: Value) -> Affine | None:
        """An evolution that agrees with the value in the value's own bits only."""
        return self.evolve(self.forms.modular(value), value.type.bits) if _is_scalar(value) else None

    def evolve(self, form: Linear, bits: int = 64) -> Affine | None:
        start, step = Linear(constant=form.constant), Linear()
        assumptions: list[NoWrap] = []
        for term, factor in form.terms.items():
            if not (part := self._term(term, bits)):
                return None
            start, step = start + part.start * factor, step + part.step * factor
            assumptions += part.assumptions
        for assumed in form.assumptions:
            if not (ranged := self.evolve(assumed.form)):
                return None
            assumptions += (*ranged.assumptions, assumed._replace(form=ranged.start, step=ranged.step))
        return Affine(start, step, tuple(dict.fromkeys(assumptions)))

    def _term(self, term: Term, bits: int) -> Affine | None:
        value, loop = term.value, self.loop
        if self._holds_still(value):
            return Affine(Linear({term: 1}), Linear())
        if not isinstance(value, Phi) or value.block is not loop.header:
            return None
        firsts = [each for each, block in value.incoming if block not in loop]
        nexts = [each for each, block in value.incoming if block in loop]
        if len(set(firsts)) != 1 or len(set(nexts)) != 1:
            return None
        start, own = Decomposer().exact(firsts[0], term.signed), Linear({term: 1})
        if not all(self._holds_still(each.value) for each in start.terms):
            return None
        if (step := self._step(Decomposer().exact(nexts[0], term.signed) - own)) is not None:
            return Affine(start, step)
        if (step := self._step(Decomposer().modular(nexts[0], term.signed) - own)) is None:
            return None
        if value.type.bits >= bits:
            return Affine(start, step)
        no_wrap = NoWrap(start, value.type.bits, term.signed, step=step)
        return Affine(start, step, (no_wrap,)) if self._assume else None

    def _step(self, difference: Linear) -> Linear | None:
        return difference if all(self._holds_still(term.value) for term in difference.terms) else None

    def _holds_still(self, value: Value) -> bool:
        return value not in self.loop or self._is_invariant(value)

    def counted_exits(self) -> list[CountedExit]:
        """The tests that every iteration passes and that bound the number of iterations."""
        found = []
        for block in dict.fromkeys(source for source, _ in self.loop.exits):
            branch = block.terminator
            if branch.opcode == "br" and branch.condition and self.loop.runs_every_iteration(block):
                for test, holds in conjuncts(branch.condition, branch.successors[0] in self.loop):
                    if counted := self._counted(block, test, holds):
                        found.append(counted)
        return found

    def _counted(self, block: Block, test: Value, holds: bool) -> CountedExit | None:
        if not isinstance(test, Instruction) or test.opcode != "icmp":
            return None
        predicate = test.predicate if holds else INVERSE[test.predicate]
        counter, bound = (self.modular(operand) for operand in test.operands)
        if not counter or not bound:
            return None
        left, right = test.operands
        if counter.stride == 0:
            counter, bound, left, right, predicate = bound, counter, right, left, SWAPPED[predicate]
        if not counter.stride or bound.stride != 0:
            return None
        bits = test.operands[0].type.bits
        approaches = predicate == "ne" or predicate[1] == ("l" if counter.stride > 0 else "g")
        if not approaches or abs(counter.stride) >= 1 << min(bits - 1, 31):
            return None
        return CountedExit(block, counter, predicate, bound, bits, test, (left, right))


def conjuncts(condition: Value, holds: bool = True) -> list[tuple[Value, bool]]:
    """The simple conditions, each with its outcome, that together give `condition` the outcome `holds`."""
    operands = condition.operands if condition.opcode else []
    if condition.opcode == "xor" and operands[1].integer == -1:
        return conjuncts(operands[0], not holds)
    if condition.opcode == ("and" if holds else "or"):
        return conjuncts(operands[0], holds) + conjuncts(operands[1], holds)
    if condition.opcode == "select" and operands[2 if holds else 1].integer == (0 if holds else -1):
        return conjuncts(operands[0], holds) + conjuncts(operands[1 if holds else 2], holds)
    return [(condition, holds)]


def _is_scalar(value: Value) -> bool:
    return value.type.is_pointer or (value.type.is_integer and value.type.bits <= 64)
