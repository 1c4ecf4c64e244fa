"""Where a program's time probably goes, from its counts alone."""

from collections.abc import Mapping

from hotpave.analysis.cfg import ControlFlow
from hotpave.analysis.effects import DIVISIONS
from hotpave.analysis.frequency import Frequencies
from hotpave.analysis.stdio_calls import fast_path
from hotpave.ir import Block, Call, Function, Instruction

_FREE = ("phi", "alloca", "getelementptr", "zext", "trunc", "bitcast", "freeze", "ptrtoint", "inttoptr")
_DIVISIONS = (*DIVISIONS, "fdiv", "frem")
_LIBRARY_CALL = 20
_ALLOCATOR = ("malloc", "calloc", "realloc", "free", "_Znwm", "_Znam", "_ZdlPv", "_ZdlPvm", "_ZdaPv")
_ALLOCATOR_CALL = 50
_DEAR_CALLS = {
    **dict.fromkeys(_ALLOCATOR, _ALLOCATOR_CALL),
    **dict.fromkeys(("exp", "log", "log2", "log10", "sin", "cos", "tan", "atan", "fmod"), 50),
    **dict.fromkeys(("pow", "atan2", "sincos"), 100),
    "qsort": 1000,
}
"""The cost of dear library calls, in instructions. `fast_path` knows the stream and conversion functions."""


def block_heat(block: Block) -> int:
    return sum(map(instruction_heat, block))


def instruction_heat(instruction: Instruction) -> int:
    """An instruction's cost, roughly in machine instructions. A library call counts for its caller."""
    if not isinstance(instruction, Call):
        return 0 if instruction.opcode in _FREE else 8 if instruction.opcode in _DIVISIONS else 1
    callee = instruction.callee
    if not isinstance(callee, Function) or not callee.is_declaration:
        return 4
    if path := fast_path(instruction):
        # A cycle holds about two instructions.
        return max(2 * path.cycles, _LIBRARY_CALL)
    if callee.intrinsic.startswith(("lifetime", "assume", "experimental.noalias")):
        return 0
    usual = 1 if callee.intrinsic and not callee.intrinsic.startswith("mem") else _LIBRARY_CALL
    return _DEAR_CALLS.get(callee.intrinsic or callee.name, usual)


def function_heat(function: Function) -> float:
    """The function's heat, estimated from the branch weights."""
    if not function.entry_count:
        return 0.0
    frequencies = Frequencies(ControlFlow(function))
    counts = ((block, frequencies.count(block)) for block in frequencies.cfg.blocks)
    return sum(count * block_heat(block) for block, count in counts if count)


def counted_heat(function: Function, counts: Mapping[str, int]) -> int:
    """The function's heat from exact counts, which go by the blocks' names."""
    return sum(count * block_heat(block) for block in function.blocks if (count := counts.get(block.name)))


def allocating_part(function: Function, counts: Mapping[str, int]) -> float:
    """The share of a function's heat that is calls of the allocator.

    What the library allocates for a function, the function usually frees itself.
    """
    calls = sum(counts.get(call.block.name, 0) for call in function.calls if call.callee_name in _ALLOCATOR)
    return _ALLOCATOR_CALL * calls / counted_heat(function, counts) if calls else 0.0
