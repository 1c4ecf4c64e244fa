"""Keeps code that may be constant-time on purpose that way.

A function whose source neither branches on the data that it loads nor indexes by it has that data marked as
secret before inlining. No pass may add a branch on a secret.
"""

from collections.abc import Iterable, Iterator

from hotpave.ir import Call, Function, Instruction, Value

_MARK = "hotpave.secret"


def mark_secrets(function: Function) -> None:
    """Expects the function as its source has it, with variables in registers."""
    instructions = function.instructions
    if any(_is_data(value) for value in _slice(_revealed(instructions))):
        return
    # Everything computed from the data is marked too, since LLVM drops the mark when it rewrites a load.
    pending = [instruction for instruction in instructions if _is_data(instruction)]
    while pending:
        instruction = pending.pop()
        if not instruction.metadata(_MARK) and instruction.type.kind != "void":
            instruction.mark(_MARK)
            pending += instruction.users


def is_secret(value: Value) -> bool:
    """Whether the value is computed from a secret."""
    return any(instruction.metadata(_MARK) for instruction in _slice([value]))


def _is_data(instruction: Instruction) -> bool:
    return instruction.opcode == "load" and not instruction.type.is_pointer


def _revealed(instructions: list[Instruction]) -> Iterator[Value]:
    for instruction in instructions:
        if instruction.is_terminator and instruction.condition:
            yield instruction.condition
        elif instruction.opcode == "getelementptr":
            yield from instruction.operands[1:]


def _slice(values: Iterable[Value]) -> Iterator[Instruction]:
    """The instructions that compute the values, back to loads and to calls of other functions."""
    seen = set()
    for root in values:
        pending = [root]
        while pending:
            value = pending.pop()
            if isinstance(value, Instruction) and value not in seen:
                seen.add(value)
                yield value
                if value.opcode != "load" and not (
                    isinstance(value, Call) and value.callee_name and value.memory
                ):
                    pending += value.operands
