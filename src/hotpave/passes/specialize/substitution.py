"""Copies of a loop, a function or one instruction, in which some values are replaced by what a guard found."""

from collections.abc import Iterable, Mapping, Sequence

from hotpave.analysis.cfg import ControlFlow
from hotpave.analysis.invariants import is_arithmetic
from hotpave.analysis.loops import Loop
from hotpave.ir import Block, Builder, Function, Instruction, Value
from hotpave.rewrite.cloning import Cloner
from hotpave.rewrite.edges import ensure_preheader, replace_terminator, split_block, split_edge

Region = Sequence[Block]
"""Blocks that are entered only through the first, to which a block outside jumps."""

_DEPTH_LIMIT = 12
# Code that seems never to run is optimized for size, which would make a lost bet dearer than it need be.
_MOST_ODDS = 0.97


def loop_region(loop: Loop) -> Region:
    loop = ensure_preheader(loop)
    return [split_edge(loop.entries[0], loop.header, f"{loop.header.name}.enter"), *loop.blocks]


def instruction_region(instruction: Instruction) -> Region:
    alone = split_block(instruction, f"{instruction.block.name}.{instruction.opcode}")
    split_block(instruction.next, f"{alone.name}.done")
    return [alone]


def function_region(function: Function) -> Region:
    """The whole function as a region, but for the stack slots, which must stay in the entry block."""
    entry = function.entry
    slots = [each for each in entry if each.opcode == "alloca" and each.operands[0].integer is not None]
    first = next(each for each in entry if each not in slots)
    for slot in slots:
        Builder(first).move(slot)
    split_block(first, f"{entry.name}.body")
    return ControlFlow(function).blocks[1:]


def guard_builder(region: Region) -> Builder:
    """Writes code that runs just before the region."""
    (before,) = region[0].predecessors
    return Builder(before.terminator)


def add_version(region: Region, known: Mapping[Value, Value], odds: float) -> None:
    """Runs a copy of the region instead if each value equals its replacement. It can get further versions."""
    entry = region[0]
    builder = guard_builder(region)
    # A value that the original would not have used may be poison, which must not hide that another differs.
    tests = [builder.freeze(builder.icmp("eq", old, new)) for old, new in known.items()]
    condition, guard = builder.all_of(tests), builder.block
    landing = split_edge(guard, entry, f"{entry.name}.usual")
    cloner = Cloner(entry.function)
    copy = cloner.clone([landing, *region], ".usual")
    odds = min(float(odds), _MOST_ODDS)
    replace_terminator(
        guard, lambda at: at.branch(condition, copy.blocks[landing], landing, [odds, 1 - odds])
    )
    cloner.finish()
    _substitute(copy.blocks.values(), Builder(copy.blocks[landing].start), known)


def _substitute(blocks: Iterable[Block], before: Builder, known: Mapping[Value, Value]) -> None:
    """What was computed from the known values ahead of the blocks is computed again, so that it folds too."""
    inside, replacements = dict.fromkeys(blocks), dict(known)

    def replacement(value: Value, depth: int) -> Value:
        if value not in replacements:
            replacements[value] = value
            if (
                depth
                and isinstance(value, Instruction)
                and value.block not in inside
                and is_arithmetic(value)
            ):
                operands = {operand: replacement(operand, depth - 1) for operand in value.operands}
                if any(old is not new for old, new in operands.items()):
                    replacements[value] = before.copy(value, operands)
        return replacements[value]

    for instruction in [each for block in inside for each in block]:
        for index, operand in enumerate(instruction.operands):
            if (new := replacement(operand, _DEPTH_LIMIT)) is not operand:
                instruction.set_operand(index, new)
