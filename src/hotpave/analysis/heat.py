"""Where a program's time probably goes, from its counts alone."""

from collections.abc import Mapping

from hotpave.analysis.cfg import ControlFlow
from hotpave.analysis.frequency import Frequencies
from hotpave.ir import Block, Call, Function, Instruction

_FREE = ("phi", "alloca", "getelementptr", "zext", "trunc", "bitcast", "freeze", "ptrtoint", "inttoptr")
_DIVISIONS = ("udiv", "sdiv", "urem", "srem", "fdiv", "frem")


def block_heat(block: Block) -> int:
    return sum(map(instruction_heat, block))


def instruction_heat(instruction: Instruction) -> int:
    """Roughly in machine instructions. A library call counts for its caller, the only one who can avoid it."""
    if isinstance(instruction, Call):
        callee = instruction.callee
        if not isinstance(callee, Function) or not callee.is_declaration:
            return 4
        if callee.intrinsic.startswith(("lifetime", "assume", "experimental.noalias")):
            return 0
        return 1 if callee.intrinsic and not callee.intrinsic.startswith("mem") else 20
    return 0 if instruction.opcode in _FREE else 8 if instruction.opcode in _DIVISIONS else 1


def function_heat(function: Function) -> float:
    """Estimated from the branch weights."""
    if not function.entry_count:
        return 0.0
    frequencies = Frequencies(ControlFlow(function))
    counts = ((block, frequencies.count(block)) for block in frequencies.cfg.blocks)
    return sum(count * block_heat(block) for block, count in counts if count)


def counted_heat(function: Function, counts: Mapping[str, int]) -> int:
    """From exact counts, by the blocks' names."""
    return sum(count * block_heat(block) for block in function.blocks if (count := counts.get(block.name)))
