"""Sorts the variables that a loop hands from one iteration to the next by how lanes can get their values."""

from dataclasses import dataclass, field

from hotpave.analysis.cfg import closure
from hotpave.analysis.effects import is_speculatable
from hotpave.analysis.linear import Linear
from hotpave.analysis.loop_body import LoopBody
from hotpave.analysis.secrecy import is_secret
from hotpave.ir import Instruction, Phi, Value
from hotpave.passes.lockstep.step_flow import NoLockstep, StepFlow

FLOAT_EXTREMES = ("fmin", "fmax")


@dataclass
class CarriedVariables:
    steps: dict[Phi, Linear] = field(default_factory=dict)
    """The induction variables with their steps. A variable that only rare blocks change has the step 0."""
    totals: dict[Phi, str] = field(default_factory=dict)
    """The integer accumulators and the extremes of floats, with their operations. Each lane has its own."""
    leading: list[Phi] = field(default_factory=list)
    """Recurrences that need nothing from the body, such as `x += dx`. They run lane by lane before it."""
    trailing: list[Phi] = field(default_factory=list)
    """The other recurrences, such as a sum of floats. They run lane by lane after the body."""
    waiting: set[Instruction] = field(default_factory=set)
    """The trailing ones and all that depends on them."""


def sort_carried(flow: StepFlow) -> CarriedVariables:
    carried = CarriedVariables(steps_of(flow))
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


def steps_of(body: LoopBody) -> dict[Phi, Linear]:
    return {phi: evolution.step for phi, evolution in body.inductions.items() if phi.type.bits >= 8}


def _is_unchanged(flow: StepFlow, phi: Phi) -> bool:
    """Whether only phis lead from the variable to its next value."""
    reached = closure(
        list[Value]([phi]), lambda each: flow.operands(each) if isinstance(each, Phi) and each in flow else ()
    )
    return all(
        each is phi or (isinstance(each, Phi) and each in flow and not flow.is_carried(each))
        for each in reached
    )


def _accumulation(flow: StepFlow, phi: Phi) -> str | None:
    """The operation of an integer accumulator of which only the total is used after the loop."""
    if not phi.type.is_integer or not (found := flow.accumulator(phi)):
        return None
    partial = (each for each in (phi, *found.links) if each is not flow.following(phi))
    return None if any(user not in flow.loop for each in partial for user in each.users) else found.operation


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
    """Whether the cycle is a variable that some iterations set and none reads, as in `if (a[i]) last = i`."""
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
