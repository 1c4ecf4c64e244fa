"""Writes a scheduled function as machine IR with bundles, which LLVM only has to print."""

import re
from collections.abc import Iterator, Mapping, Sequence

from hotpave.schedule.flow import Block, past_empty
from hotpave.schedule.machine import Kind
from hotpave.schedule.packing import Exit, Group, Strip
from hotpave.schedule.targets.hexagon.description import NAMES, Opcode, opcodes
from hotpave.schedule.targets.hexagon.instructions import operands
from hotpave.schedule.targets.hexagon.mir import FunctionText
from hotpave.schedule.targets.hexagon.packets import Operation, Packet

STORE_FIRST = 4  # a flag of BUNDLE


def write_function(old: FunctionText, strips: Sequence[Strip], cases: Mapping[int, Block]) -> FunctionText:
    parts = [(strip, part) for strip in strips for part in _parts(strip)]
    numbers: dict[Block, int] = {}
    for number, (strip, _) in enumerate(parts):
        numbers.setdefault(strip.block, number)
    lines = []
    for number, (strip, groups) in enumerate(parts):
        last = groups[-1:] == strip.groups[-1:]
        successors = [numbers[way.target] for group in groups for way in group.exits]
        successors += [number + 1] if strip.exits or not last else []
        if last and strip.block.is_switch:
            successors += [numbers[past_empty(each)] for each in strip.block.successors]
        lines.append(f"  bb.{number}:")
        lines.append("    successors: " + ", ".join(f"%bb.{each}" for each in dict.fromkeys(successors)))
        lines += (f"    {line}" for group in groups for line in _bundle(group, strip.block.count, numbers))

    def renumbered(reference: re.Match[str]) -> str:
        case = cases.get(int(reference[1]))
        return f"'%bb.{numbers.get(past_empty(case), 0) if case else 0}'"

    header = re.sub(r"'%bb\.(\d+)[^']*'", renumbered, old.header)
    return FunctionText(header, "\n".join(lines))


def _parts(strip: Strip) -> list[list[Group]]:
    """LLVM allows nothing after a branch or a conditional return in its block."""
    parts: list[list[Group]] = [[]]
    for group in strip.groups:
        before = parts[-1][-1] if parts[-1] else None
        if before and (before.exits or before.nodes[-1].instruction.kind is Kind.LEAVE):
            parts.append([])
        parts[-1].append(group)
    return parts


def _bundle(group: Group, count: float, numbers: Mapping[Block, int]) -> Iterator[str]:
    packet = group.packet
    assert isinstance(packet, Packet)
    if not packet.operations:
        yield group.nodes[0].instruction.opcode
        return
    exits = iter(group.exits)
    yield f"BUNDLE {STORE_FIRST if packet.store_first else 0} {{"
    for operation in packet.operations:
        kind = operation.instruction.kind
        location = group.nodes[operation.position].location if kind is not Kind.JUMP else ""
        if kind in (Kind.CALL, Kind.LEAVE, Kind.SWITCH):
            text = str(operation.instruction.constants[0])
            yield "  " + text.replace(operation.instruction.opcode, operation.opcode.name, 1)
        elif "branch" in operation.opcode.flags:
            way = next(exits)
            opcode = _branch_opcode(operation, way, likely=way.flow > count / 2)
            yield "  " + _line(opcode, [*_tested(operation), f"%bb.{numbers[way.target]}"], location)
        else:
            values = zip(
                operation.opcode.operands, operands(operation.instruction, operation.opcode), strict=True
            )
            texts = [str(value) if letter == "i" else f"${NAMES[int(value)]}" for letter, value in values]
            yield "  " + _line(operation.opcode, texts, location)
    yield "}"


def _branch_opcode(operation: Operation, way: Exit, likely: bool) -> Opcode:
    if way.sense is None:
        return operation.opcode
    sense = "t" if way.sense != operation.negated else "f"
    name = operation.opcode.name
    if name.endswith("_t_jumpnv_t"):
        return opcodes()[name.replace("_t_jumpnv_t", f"_{sense}_jumpnv_{'t' if likely else 'nt'}")]
    return opcodes()[name.replace("jumpt", f"jump{sense}") + "pt" * likely]


def _tested(operation: Operation) -> list[str]:
    instruction = operation.instruction
    constants = instruction.constants if instruction.kind is Kind.PLAIN else ()
    texts = [f"${NAMES[source]}" for source in instruction.sources] + [str(each) for each in constants]
    return texts[: len(operation.opcode.operands) - 1]


def _line(opcode: Opcode, explicit: list[str], location: str) -> str:
    results, others = explicit[: opcode.results], explicit[opcode.results :]
    others += [f"implicit-def ${name.lower()}" for name in opcode.writes]
    others += [f"implicit ${name.lower()}" for name in opcode.reads]
    others += [location] if location else []
    return f"{', '.join(results)}{' = ' if results else ''}{opcode.name} {', '.join(others)}"
