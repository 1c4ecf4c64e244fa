"""Decides whether several iterations of a loop can run in lockstep, one in each lane of a vector.

A step changes nothing until its end, and can be abandoned for the original loop at any point before. So what
has to be proved is little: that nothing in it can fault or hang where the original would not.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from hotpave.analysis.aliasing import may_clobber
from hotpave.analysis.bundles import INTEGER_OPERATIONS, SLOWER_OPERATIONS
from hotpave.analysis.cfg import closure
from hotpave.analysis.effects import (
    DIVISIONS,
    is_hint,
    is_speculatable,
    may_write,
    only_sets_errno,
)
from hotpave.analysis.library import library_obstacle
from hotpave.analysis.loops import Loop
from hotpave.ir import Block, Call, Instruction, Type
from hotpave.passes.lockstep.carried import CarriedVariables, sort_carried
from hotpave.passes.lockstep.divergence import Divergence
from hotpave.passes.lockstep.lane_memory import LaneMemory
from hotpave.passes.lockstep.step_flow import UNCOUNTED, NoLockstep, StepFlow, may_end_loop

_SQUARE_ROOTS = {"sqrt": "dd", "sqrtf": "ff"}
_OPERATIONS = (
    *INTEGER_OPERATIONS, *SLOWER_OPERATIONS, "ctlz", "cttz", "bitreverse", "fadd", "fsub", "fmul", "fdiv", "fneg",
    "fcmp", "fabs", "copysign", "sqrt", "fma", "floor", "ceil", "llvm.trunc", "round", "rint", "nearbyint", "minnum",
    "maxnum", "fptoui", "fptosi", "uitofp", "sitofp", "fptrunc", "fpext", "ptrtoint", "inttoptr", "bitcast",
    "getelementptr", "phi", "br",
)  # fmt: skip


@dataclass(frozen=True)
class Lockstep:
    flow: StepFlow
    lanes: int
    carried: CarriedVariables
    divergence: Divergence
    memory: LaneMemory
    early_tests: Sequence[Block] = ()
    """Blocks that may lead out of the loop. No lane's condition may say so, whether it gets there or not."""


def plan_lockstep(loop: Loop, lanes: int, rare: Collection[Block]) -> Lockstep:
    """Plans a loop's steps, or raises NoLockstep. Steps that reach a `rare` block are left to the original loop."""
    flow = StepFlow(loop, rare)
    for instruction in flow.instructions:
        if may_end_loop(instruction):
            raise NoLockstep("it has a call, an atomic or a volatile access")
        if isinstance(instruction, Call) and instruction.intrinsic.startswith("lifetime"):
            raise NoLockstep("each iteration has an array of its own")
        if not has_vector_form(instruction):
            what = instruction.callee_name if isinstance(instruction, Call) else f"its {instruction.opcode}"
            raise NoLockstep(f"there is no vector form of {what or 'its call'}")
    carried = sort_carried(flow)
    divergence = Divergence(flow, carried.steps)
    memory = LaneMemory(flow, divergence, lanes)
    plan = Lockstep(flow, lanes, carried, divergence, memory, _early_tests(flow, carried))
    _check_waiting_stores(plan)
    check_outdated(plan)
    return plan


def is_risky(instruction: Instruction) -> bool:
    """Whether the instruction may fault in an iteration that the original never begins."""
    return instruction.opcode in ("load", *DIVISIONS) and not is_speculatable(instruction)


def _early_tests(flow: StepFlow, carried: CarriedVariables) -> list[Block]:
    """No lane may risk anything until it is known that none before it ends the loop.

    Returns the blocks whose tests have to be made as the step begins, for that.
    """
    growing = [phi for phi, step in carried.steps.items() if step.number != 0]
    early, risked = [], False
    for block in flow.blocks:
        risked = risked or flow.around(block) is not flow.loop or any(map(is_risky, block))
        if risked and any(_may_lead_out(flow, target) for target in flow.detours(block)):
            condition = block.terminator.condition
            if not condition or any(root not in growing for root in flow.roots(condition)):
                raise NoLockstep(UNCOUNTED, remedy="migrate")
            early.append(block)
    return early


def _may_lead_out(flow: StepFlow, start: Block) -> bool:
    reached = closure(
        [start], lambda block: (to for to in block.successors if block in flow.loop and to not in flow)
    )
    return any(block not in flow.loop or any(map(may_end_loop, block)) for block in reached)


def is_square_root(instruction: Instruction) -> bool:
    """The library's, which sets errno for a negative argument."""
    if not isinstance(instruction, Call) or instruction.callee_name not in _SQUARE_ROOTS:
        return False
    signature = _SQUARE_ROOTS[instruction.callee_name]
    return only_sets_errno(instruction) and not library_obstacle(instruction, signature)


def has_vector_form(instruction: Instruction) -> bool:
    if is_hint(instruction):
        return True
    values = instruction.inputs
    kinds = [value.type for value in (instruction, *values) if not isinstance(value, Block)]
    if not all(kind.kind == "void" or _fits_lane(kind) for kind in kinds):
        return False
    if instruction.is_plain_access:
        return instruction.accessed_type.bits in (8, 16, 32, 64)
    return instruction.operation in _OPERATIONS or is_square_root(instruction)


def _fits_lane(kind: Type) -> bool:
    if kind.is_integer:
        return kind.bits <= 64
    return str(kind) in ("float", "double", "ptr")


def _check_waiting_stores(plan: Lockstep) -> None:
    """A store of a trailing recurrence's result has no value yet while the body runs."""
    waiting = set()
    for access in plan.flow.instructions:
        column = plan.memory.columns.get(access)
        if column and access in plan.carried.waiting:
            waiting.add(column)
        elif column in waiting:
            raise NoLockstep("it goes on to use the place where it stored a recurrence")


def check_outdated(plan: Lockstep) -> None:
    """Refuses a plan in which lanes might fault on outdated values.

    Until a lane is seen to reach a rare block, the lanes after it work with what that block would change.
    """
    flow = plan.flow
    writers = [each for block in flow.left_out for each in block if may_write(each)]
    outdated: list[Instruction] = [phi for phi, step in plan.carried.steps.items() if step.number == 0]
    loads = (each for each in flow.instructions if each.opcode == "load")
    outdated += (load for load in loads if any(may_clobber(writer, load) for writer in writers))
    unsure = flow.dependents(outdated)
    if any(plan.memory.columns.get(each) for each in unsure if each.opcode == "store"):
        unsure |= flow.dependents([each for each in plan.memory.columns if each.opcode == "load"])
    exposed = _before_last_abandoning(flow)
    misled = [block for block in exposed if block.terminator in unsure]
    for block in exposed:
        certain = flow.around(block) is flow.loop and flow.is_certain(block)
        risky = list(filter(is_risky, block))
        if (
            any(operand in unsure for each in risky for operand in each.operands)
            or (misled and not certain and (risky or flow.around(block) is not flow.loop))
            or (block in misled and len(flow.successors(block)) > 1)
        ):
            raise NoLockstep("its rare path changes what later iterations read")


def _before_last_abandoning(flow: StepFlow) -> list[Block]:
    """The blocks that may run before a step learns that it reaches a rare one."""
    exposed: list[Block] = []
    passed: list[Block] = []
    for item in flow.items(flow.loop):
        blocks = [item] if isinstance(item, Block) else [block for block in item.blocks if block in flow]
        passed += blocks
        if any(map(flow.detours, blocks)):
            exposed = list(passed)
    return exposed
