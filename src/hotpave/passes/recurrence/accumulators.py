"""The two kinds of variable that tie an unrolled loop's iterations together: accumulators and induction variables."""

from dataclasses import dataclass

from hotpave.analysis.expressions import is_number, may_reassociate, operation_of
from hotpave.analysis.latency import latency
from hotpave.analysis.loops import Loop
from hotpave.ir import Call, Instruction, Phi, Value
from hotpave.passes.recurrence.recurrences import dependents_of


@dataclass(frozen=True)
class Accumulator:
    """`x = x + y`, with any associative operation, where the loop uses x for nothing else."""

    variable: Phi
    operation: str
    links: list[Instruction]
    """What the loop computes from it: each is the variable combined with something."""

    @property
    def may_reassociate(self) -> bool:
        return all(may_reassociate(link) for link in self.links if not _chooses(link))

    @property
    def period(self) -> int:
        return sum(map(latency, self.links))


@dataclass(frozen=True)
class InductionVariable:
    """`x = x + y`, `x = x - y` or `p = &p[y]`, where y is invariant."""

    variable: Phi
    update: Instruction
    step: Value


def induction_variables(loop: Loop) -> list[InductionVariable]:
    """The loop has one latch."""
    found = []
    for variable in loop.header.phis:
        update = variable.value_from(loop.latches[0])
        if not isinstance(update, Instruction) or len(update.operands) != 2:
            continue
        first, step = update.operands
        if update.opcode == "add" and step is variable:
            first, step = step, first
        advances = (update.opcode in ("add", "sub") and is_number(update)) or (
            update.opcode == "getelementptr" and update.type.is_pointer
        )
        if advances and first is variable and step not in loop:
            found.append(InductionVariable(variable, update, step))
    return found


def accumulators(loop: Loop) -> list[Accumulator]:
    """Also those that only the flags forbid to expand. The loop has one latch."""
    inductions = [each.variable for each in induction_variables(loop)]
    candidates = (
        _accumulator(loop, phi) for phi in loop.header.phis if is_number(phi) and phi not in inductions
    )
    return [each for each in candidates if each]


def _accumulator(loop: Loop, variable: Phi) -> Accumulator | None:
    members = dependents_of(loop, [variable])
    links = [each for each in loop.instructions if each in members and each is not variable]
    if variable.value_from(loop.latches[0]) not in links:
        return None
    others = (phi for phi in loop.header.phis if phi is not variable)
    if any(operand in members for phi in others for operand in phi.operands):
        return None
    operations = set()
    for link in links:
        carried = [operand in members for operand in link.operands]
        if not _chooses(link):
            operations.add(_operation(link, carried))
        elif carried != [link.opcode == "phi", *[True] * (len(carried) - 1)]:
            return None
    operation = operations.pop() if len(operations) == 1 else None
    return Accumulator(variable, operation, links) if operation else None


def _chooses(link: Instruction) -> bool:
    return link.opcode in ("phi", "select")


def _operation(link: Instruction, carried: list[bool]) -> str | None:
    if isinstance(link, Call) and link.intrinsic in ("fma", "fmuladd"):
        return "fadd" if carried[:3] == [False, False, True] else None
    if sum(carried) != 1 or (link.opcode in ("sub", "fsub") and not carried[0]):
        return None
    return operation_of(link)
