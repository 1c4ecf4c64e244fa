"""More registers for a leaf function: a frame in which it saves those that its caller keeps."""

from hotpave.schedule.flow import Block, Function
from hotpave.schedule.machine import Instruction, Kind, Registers, union
from hotpave.schedule.memory import Access
from hotpave.schedule.targets.hexagon.description import (
    CALLEE_SAVED,
    FRAME,
    FRAME_POINTER,
    LINK,
    REGISTERS,
    STACK_POINTER,
)
from hotpave.schedule.targets.hexagon.instructions import UNKNOWN_ACCESS, make, transfer

PAIRS = [REGISTERS[f"d{number}"] for number in range(8, 13)]
SLOT = Access(spill=True, dereferenceable=True)
RETURN = "$d15 = L4_return $r30, implicit-def $pc, implicit-def $r29, implicit $framekey"
# Saving and restoring take about a cycle for each pair, which only a long call wins back.
LEAST_INSTRUCTIONS_A_CALL = 400


def can_use_frame(function: Function) -> bool:
    """Whether it runs long, and touches neither the stack nor anything that its caller keeps."""
    blocks = function.blocks()
    executed = sum(block.count * len(block.nodes) for block in blocks)
    instructions = [node.instruction for block in blocks for node in block.nodes]
    returns = [each for each in instructions if each.opcode == "PS_jmpret"]
    others = [each for each in instructions if each.opcode != "PS_jmpret"]
    return (
        executed > LEAST_INSTRUCTIONS_A_CALL * function.anchors[0].count
        and bool(returns)
        and all(each.kind in (Kind.PLAIN, Kind.BRANCH, Kind.SWITCH) for each in others)
        and not union(each.defs | each.uses for each in others) & (CALLEE_SAVED | FRAME | LINK)
    )


def add_frame(function: Function) -> Registers:
    """Returns the registers that are saved."""
    start = function.anchors[0]
    for block in function.blocks():
        if block.nodes and block.nodes[-1].instruction.kind is Kind.LEAVE:
            leave = block.nodes.pop()
            for instruction in _epilogue(leave.instruction):
                block.append(instruction, leave.location)
    entry, body = Block(start.count), start.successors[0]
    for instruction in _prologue():
        entry.append(instruction)
    start.redirect(body, entry)
    entry.link(body)
    return union(PAIRS)


def _prologue() -> list[Instruction]:
    stack, size = (STACK_POINTER,), (8 * len(PAIRS),)
    saves = (
        make("S2_storerd_io", (), (STACK_POINTER, pair), (8 * index,), None, False, SLOT)
        for index, pair in enumerate(PAIRS)
    )
    return [make("S2_allocframe", stack, stack, size, None, False, UNKNOWN_ACCESS), *saves]


def _epilogue(leave: Instruction) -> list[Instruction]:
    restores = (
        make("L2_loadrd_io", (pair,), (STACK_POINTER,), (8 * index,), None, False, SLOT)
        for index, pair in enumerate(PAIRS)
    )
    return [*restores, transfer("L4_return", Kind.LEAVE, RETURN, (FRAME_POINTER,), leave.uses & ~LINK, 0)]
