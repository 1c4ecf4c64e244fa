"""Sorts the variables that a loop hands from one iteration to the next by how lanes can get their values."""

from dataclasses import dataclass, field

from hotpave.analysis.effects import is_speculatable
from hotpave.analysis.expressions import operation_of
from hotpave.analysis.induction import Induction
from hotpave.analysis.linear import Linear
from hotpave.analysis.loops import Loop
from hotpave.analysis.secrecy import is_secret
from hotpave.ir import Call, Instruction, Phi, Value
from hotpave.passes.lockstep.step_flow import NoLockstep, StepFlow

FLOAT_EXTREMES = ("fmin", "fmax")


@dataclass
class Carried:
    steps: dict[Phi, Linear] = field(default_factory=dict)
    """Induction variables, and with the step 0 those that only rare blocks change."""
    totals: dict[Phi, str] = field(default_factory=dict)
    """Integer accumulators and extremes of floats, with their operations. Each lane has one of its own."""
    leading: list[Phi] = field(default_factory=list)
    """Recurrences that need nothing from the body, such as `x += dx`. They run lane by lane before it."""
    trailing: list[Phi] = field(default_factory=list)
    """The others, such as a sum of floats. They run lane by lane after it."""
    waiting: set[Instruction] = field(default_factory=set)
    """The trailing ones and all that depends on them."""


def sort_carried(flow: StepFlow) -> Carried:
    carried = Carried(inductions(flow.loop))
    for phi in flow.loop.header.phis:
        if _is_unchanged(flow, phi):
            carried.steps[phi] = Linear()
        elif phi not in carried.steps and (
            operation := _accumulation(flow, phi) or _float_extreme(flow, phi)
        ):
            carried.totals[phi] = operation
    others = [phi for phi in flow.loop.header.phis if phi not in carried.steps and phi not in carried.totals]
    for phi in others:
        alone = all(flow.is_carried(each) or is_speculatable(each) for each in flow.sources([phi]))
        (carried.leading if alone else carried.trailing).append(phi)
    carried.waiting = flow.dependents(carried.trailing)
    for instruction in flow.instructions:
        if instruction in carried.waiting and not _can_wait(flow, instruction, carried.waiting):
            raise NoLockstep(
                "a branch, an address or an inner loop needs a result of the iteration before",
                remedy="migrate",
            )
    return carried


def inductions(loop: Loop) -> dict[Phi, Linear]:
    evolutions = {phi: Induction(loop).modular(phi) for phi in loop.header.phis if phi.type.bits >= 8}
    return {phi: evolution.step for phi, evolution in evolutions.items() if evolution}


def cycle_of(flow: StepFlow, phi: Phi) -> list[Instruction]:
    """The instructions through which it depends on itself, in order. Empty if it does not."""
    members = flow.dependents([phi]) & flow.sources([flow.following(phi)])
    return [each for each in flow.instructions if each in members] if phi in members else []


def _is_unchanged(flow: StepFlow, phi: Phi) -> bool:
    seen, pending = {phi}, [flow.following(phi)]
    while pending:
        if (value := pending.pop()) not in seen:
            if not isinstance(value, Phi) or value not in flow or flow.is_carried(value):
                return False
            seen.add(value)
            pending += flow.operands(value)
    return True


def _accumulation(flow: StepFlow, phi: Phi) -> str | None:
    """The one operation by which it takes in values, if nothing else in the loop looks at it."""
    members, following = flow.dependents([phi]), flow.following(phi)
    if not phi.type.is_integer or following not in members:
        return None
    operations = set()
    for member in members:
        operands = member.arguments if isinstance(member, Call) else flow.operands(member)
        inside = [operand in members for operand in operands]
        if member is not following and any(user not in flow.loop for user in member.users):
            return None
        if member.opcode == "phi":
            fits = all(inside) and (member is phi or not flow.is_carried(member))
        elif member.opcode == "select":
            fits = inside == [False, True, True]
        else:
            operations.add(operation_of(member))
            fits = inside == [True, False] or (inside == [False, True] and member.opcode != "sub")
        if not fits:
            return None
    return operations.pop() if len(operations) == 1 else None


def _float_extreme(flow: StepFlow, phi: Phi) -> str | None:
    choice = flow.following(phi)
    if not phi.type.is_float or not isinstance(choice, Instruction) or choice.opcode != "select":
        return None
    test, *arms = choice.operands
    if not isinstance(test, Instruction) or test.opcode != "fcmp" or test.predicate[1:2] not in ("l", "g"):
        return None
    alone = flow.dependents([phi]) == {phi, test, choice} and len(test.users) == 1
    if (
        not alone
        or is_secret(choice)
        or set(arms) != set(test.operands)
        or any(user not in flow.loop for user in phi.users)
    ):
        return None
    return "fmax" if (test.predicate[1] == "g") == (arms == test.operands) else "fmin"


def is_overwritten(flow: StepFlow, cycle: list[Instruction]) -> bool:
    """Whether it is a variable that some iterations set and none reads, as in `if (a[i]) last = i`."""
    (phi, *others) = [each for each in cycle if flow.is_carried(each)]
    assert isinstance(phi, Phi)
    for member in cycle:
        chooses = member.opcode == "phi" or (member.opcode == "select" and member.operands[0] not in cycle)
        leaves = member is not flow.following(phi) and any(user not in flow.loop for user in member.users)
        if not chooses or leaves or any(user not in cycle for user in flow.users(member)):
            return False
    return not others and not any(map(is_secret, cycle))


def _can_wait(flow: StepFlow, instruction: Instruction, waiting: set[Instruction]) -> bool:
    if flow.around(instruction.block) is not flow.loop:
        return False
    if instruction.opcode == "store":
        address: Value = instruction.address
        return address not in waiting
    if isinstance(instruction, Phi):
        # What an inner loop has computed is gone by then.
        operands = (each for each in flow.operands(instruction) if isinstance(each, Instruction))
        return all(flow.around(each.block) is flow.loop for each in operands if each in flow)
    return is_speculatable(instruction)
