"""Removes what a rewrite has left unused, without running LLVM's passes, which invalidate every value."""

from collections.abc import Iterable

from hotpave.analysis.cfg import closure
from hotpave.analysis.effects import is_pure
from hotpave.ir import Call, Function, Instruction, Value


def erase_unused(candidates: Iterable[Instruction]) -> None:
    """Erases the candidates that nothing uses, and then their operands likewise."""
    pending = list(candidates)
    while pending:
        instruction = pending.pop()
        if not instruction.is_erased and not instruction.users and _only_computes(instruction):
            pending += (each for each in instruction.operands if isinstance(each, Instruction))
            instruction.erase()


def erase_dead_code(function: Function) -> None:
    """Erases all that no side effect needs, including variables that only feed themselves."""
    instructions = function.instructions
    needed: list[Value] = [each for each in instructions if not _only_computes(each)]
    live = closure(needed, lambda value: value.operands if value.opcode else ())
    dead = [each for each in instructions if each not in live]
    for instruction in dead:
        if instruction.users:
            instruction.replace_uses(instruction.type.poison)
    for instruction in dead:
        instruction.erase()


def _only_computes(instruction: Instruction) -> bool:
    if isinstance(instruction, Call) and instruction.type.kind == "void":
        return False
    return instruction.opcode == "phi" or is_pure(instruction)
