"""Turns a function of machine IR, taken after register allocation, into the scheduler's flow graph."""

import re
from dataclasses import dataclass

from hotpave.schedule.flow import Block, Function
from hotpave.schedule.machine import Guard, Instruction, Kind, union
from hotpave.schedule.targets.hexagon import instructions
from hotpave.schedule.targets.hexagon.accesses import FunctionFacts
from hotpave.schedule.targets.hexagon.description import (
    CALLEE_SAVED,
    CALLER_SAVED,
    EVERYTHING,
    FRAME,
    LINK,
    REGISTERS,
    Opcode,
    opcodes,
    registers_named,
    unpredicated,
)
from hotpave.schedule.targets.hexagon.machine import Hexagon
from hotpave.schedule.targets.hexagon.mir import BlockText, FunctionText, Line, ModuleText, parse_line

NOT_CODE = ("KILL", "IMPLICIT_DEF", "DBG_")
BRANCH_REACH = 65_000  # bytes
TOO_LONG = "it would be longer than the 64 KB that a branch spans"
OBSTACLES = {
    "address-taken": "it takes the address of a label",
    "landing-pad": "it catches exceptions",
    "inlineasm-br": "it has an asm goto",
    "exposesReturnsTwice: true": "it calls a function that returns twice",
    "callsEHReturn:   true": "it returns to an exception handler",
}


class UnschedulableError(Exception):
    """The function stays with LLVM. The message says why."""


@dataclass
class ReadFunction:
    function: Function
    machine: Hexagon
    blocks: list[Block]  # in the order of the text
    cases: dict[int, Block]  # the anchors, by the numbers that jump tables give


def read_function(module: ModuleText, text: FunctionText) -> ReadFunction:
    texts = text.blocks()
    attributes = text.header + "".join(block.attributes for block in texts)
    if reasons := [reason for mark, reason in OBSTACLES.items() if mark in attributes]:
        raise UnschedulableError(reasons[0])
    if sum(not line.startswith(NOT_CODE) for block in texts for line in block.lines) > BRANCH_REACH / 4:
        raise UnschedulableError(TOO_LONG)
    reader = _Reader(module.facts.of_function(text.name, text.header), texts)
    for block, following in zip(texts, [*texts[1:], None], strict=True):
        reader.read_block(block, following.number if following else None)
    start, blocks = Block(), list(reader.blocks.values())
    start.link(blocks[0])
    function = Function(text.name, [start, *reader.cases.values()])
    reachable = set(function.blocks())
    for target in reachable:
        target.predecessors = [each for each in target.predecessors if each in reachable]
    saved = registers_named(re.findall(r"callee-saved-register: '\$(\w+)'", text.header))
    written = union(n.instruction.defs for b in blocks for n in b.nodes if n.instruction.kind is Kind.PLAIN)
    return ReadFunction(function, Hexagon(saved & written), blocks, reader.cases)


class _Reader:
    def __init__(self, facts: FunctionFacts, texts: list[BlockText]) -> None:
        self.facts = facts
        self.blocks = {text.number: Block() for text in texts}
        self.cases: dict[int, Block] = {}

    def read_block(self, text: BlockText, following: int | None) -> None:
        block, taken, sense = self.blocks[text.number], None, True
        for raw in text.lines:
            line = parse_line(raw)
            if line and line.opcode.startswith(NOT_CODE):
                continue
            target = re.fullmatch(r"%bb\.(\d+).*", line.explicit[-1]) if line and line.explicit else None
            if line and target and line.opcode == "J2_jump":
                following = int(target[1])
                break
            if taken is not None or (target and line and not re.fullmatch("J2_jump[tf](pt)?", line.opcode)):
                raise UnschedulableError(f"it branches in a way that is not described: {raw}")
            if line and target:
                taken, sense = int(target[1]), line.opcode.startswith("J2_jumpt")
                block.append(instructions.branch(REGISTERS[line.explicit[0]], False), line.location)
            else:
                block.append(self._instruction(raw, line, text), line.location if line else "")
        self._link(block, text, [following] if taken is None else [taken, following][:: 1 if sense else -1])

    def _link(self, block: Block, text: BlockText, targets: list[int | None]) -> None:
        if block.is_switch:
            for number, odds in text.successors.items():
                if number not in self.cases:
                    self.cases[number] = Block()
                    self.cases[number].link(self.blocks[number])
                block.link(self.cases[number], odds)
        elif set(targets) == set(text.successors):
            weights = [text.successors[number] + 1e-9 for number in targets if number is not None]
            for target, weight in zip(targets, weights, strict=True):
                block.link(self.blocks[target or 0], weight / sum(weights))
        elif text.successors or block.branch:
            raise UnschedulableError("a block's branches and successors disagree")

    def _instruction(self, raw: str, line: Line | None, block: BlockText) -> Instruction:
        opcode = opcodes().get(line.opcode) if line else None
        if not (line and opcode) or len(line.explicit) != len(opcode.operands):
            if opcode and {"branch", "call", "return"} & set(opcode.flags):
                raise UnschedulableError(f"it branches in a way that is not described: {raw}")
            return instructions.barrier(raw)
        if {"branch", "call", "return"} & set(opcode.flags):
            return _transfer(raw, line, opcode, bool(block.successors))
        return (opcode.understood and self._plain(line, opcode)) or instructions.barrier(raw)

    def _plain(self, line: Line, opcode: Opcode) -> Instruction | None:
        operands = list(zip(opcode.operands, line.explicit, strict=True))
        if any(kind != "i" and text not in REGISTERS for kind, text in operands):
            return None
        registers = [REGISTERS[text] for kind, text in operands if kind != "i"]
        constants = [int(t) if re.fullmatch(r"-?\d+", t) else t for kind, t in operands if kind == "i"]
        results, sources, guard = registers[: opcode.results], registers[opcode.results :], None
        if "predicated" in opcode.flags:
            if opcode.name not in unpredicated():
                return None
            opcode, sense = unpredicated()[opcode.name]
            guard = Guard(sources.pop(0), sense)
        access = self.facts.access(line.memory) if {"load", "store"} & set(opcode.flags) else None
        partial = guard is not None and len(results) > len(opcode.tied)
        return instructions.make(
            opcode.name, tuple(results), tuple(sources), tuple(constants), guard, partial, access
        )


def _transfer(raw: str, line: Line, opcode: Opcode, has_successors: bool) -> Instruction:
    named = tuple(REGISTERS[text] for text in line.explicit[opcode.results :] if text in REGISTERS)
    uses, defs = registers_named(line.implicit_uses) | FRAME, 0
    if line.opcode == "J2_jumpr" and has_successors:
        kind, uses = Kind.SWITCH, 0
    elif "call" in opcode.flags and "return" not in opcode.flags:
        kind = Kind.CALL
        defs = CALLER_SAVED | LINK | registers_named(line.implicit_defs)
        if not line.clobbers or "predicated" in opcode.flags:
            # It may skip what it seems to write, or be a routine with a convention of its own.
            uses = defs = EVERYTHING
    else:
        kind = Kind.LEAVE
        uses |= CALLEE_SAVED | (0 if opcode.name == "L4_return" else LINK)
        if has_successors and "predicated" not in opcode.flags:
            raise UnschedulableError(f"it branches in a way that is not described: {raw}")
    return instructions.transfer(line.opcode, kind, raw.partition(" :: ")[0], named, uses, defs)
