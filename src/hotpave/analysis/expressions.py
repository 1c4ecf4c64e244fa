"""Back substitution: a chain of one associative, commutative operation, read as a flat list of terms.

r9 = r1 + r2;  r10 = r9 - r3;  r11 = r10 * 4        r11 = 4 r1 + 4 r2 - 4 r3
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from hotpave.ir import Instruction, Value

STRICT_FLOATS = "reordering floating-point arithmetic would change its rounding, which the flags do not allow"
EXTREMES = ("smin", "smax", "umin", "umax")
_OPERATIONS = {
    **{name: name for name in ("add", "mul", "and", "or", "xor", "fadd", "fmul", *EXTREMES)},
    "sub": "add",
    "fsub": "fadd",
}
# Shared values can make the number of terms grow exponentially.
_MOST_TERMS = 256


class Multiple(NamedTuple):
    value: Value
    factor: int = 1
    """What the value is multiplied by. Only the terms of a sum have a factor other than 1."""


@dataclass(frozen=True)
class Expression:
    operation: str
    terms: list[Multiple]
    substituted: list[Instruction]
    """The instructions that the expression stands for, the root first."""


def operation_of(value: Value) -> str | None:
    """The operation whose chains the value can be part of, whatever its flags. A subtraction is part of sums."""
    operation = _OPERATIONS.get(value.operation)
    return operation if operation and is_number(value) else None


def is_number(value: Value) -> bool:
    """Whether the value is a number, or a vector of a fixed number of them, unlike the scalable ones of SVE."""
    return value.type.scalar.kind in ("integer", "float")


def may_reassociate(instruction: Instruction) -> bool:
    return instruction.type.scalar.is_integer or instruction.has("reassoc")


def terms_of(instruction: Instruction) -> list[Multiple]:
    left, right = instruction.operands[:2]
    return [Multiple(left), Multiple(right, -1 if instruction.opcode in ("sub", "fsub") else 1)]


def as_multiple(instruction: Instruction) -> Multiple | None:
    """An integer multiplication or left shift by a constant."""
    if instruction.opcode not in ("mul", "shl"):
        return None
    value, amount = instruction.operands
    if (number := amount.integer) is None:
        return None
    if instruction.opcode == "mul":
        return Multiple(value, number)
    return Multiple(value, 1 << number) if 0 <= number < value.type.bits else None


def back_substitute(
    root: Instruction, may_substitute: Callable[[Instruction], bool], *, distribute: bool = False
) -> Expression:
    """Flattens the chain that ends in `root`.

    With `distribute`, a sum of integers also takes in multiplications by constants.
    """
    operation = operation_of(root)
    assert operation
    terms: list[Multiple] = []
    substituted, pending = [root], terms_of(root)[::-1]
    while pending:
        value, factor = term = pending.pop()
        room = len(terms) + len(pending) < _MOST_TERMS
        if not (room and isinstance(value, Instruction) and may_substitute(value)):
            terms.append(term)
        elif parts := _parts(value, operation, distribute):
            substituted.append(value)
            pending += (Multiple(part.value, part.factor * factor) for part in reversed(parts))
        else:
            terms.append(term)
    if operation == "add" and root.type.is_integer:
        terms = _collect(terms, root)
    return Expression(operation, terms, list(dict.fromkeys(substituted)))


def _parts(instruction: Instruction, operation: str, distribute: bool) -> list[Multiple]:
    if operation_of(instruction) == operation and may_reassociate(instruction):
        return terms_of(instruction)
    multiple = as_multiple(instruction) if distribute and operation == "add" else None
    return [multiple] if multiple else []


def _collect(terms: list[Multiple], root: Instruction) -> list[Multiple]:
    """Combines the literals, and the multiples of each value."""
    half = 1 << root.type.bits - 1
    literal, factors = 0, dict[Value, int]()
    for value, factor in terms:
        if value.integer is None:
            factors[value] = (factors.get(value, 0) + factor + half) % (2 * half) - half
        else:
            literal += value.integer * factor
    collected = [Multiple(value, factor) for value, factor in factors.items() if factor]
    constant = root.type.constant(literal)
    return [Multiple(constant), *collected] if constant.integer or not collected else collected
