"""Reads single instructions as linear combinations of their operands, in each of four algebras."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from hotpave.analysis.bitmaps import BitMap
from hotpave.analysis.bundles import CASTS
from hotpave.analysis.expressions import as_multiple, terms_of
from hotpave.analysis.induction import INVERSE
from hotpave.ir import Call, Instruction, Value

Algebra = Literal["words", "bits", "residues", "reals"]
"""Integers that wrap, words under xor, integers modulo a constant, and floating point that may be reordered."""
Factor = int | Value | BitMap
Carries = Callable[[Value], bool]
"""Whether a value depends on the variables in which the combination is to be linear."""


class Summand(NamedTuple):
    operand: Value
    factor: Factor = 1


def parts_of(algebra: Algebra, instruction: Instruction, carries: Carries) -> list[Summand]:
    """What the instruction sums, or nothing if it is not linear."""
    read = {"words": _words, "bits": _bits, "residues": _residues, "reals": _reals}[algebra]
    return read(instruction, carries)


def low_mask_bits(instruction: Instruction) -> int | None:
    """How many low bits an `and` keeps, if it clears all others."""
    mask = instruction.operands[1].unsigned if instruction.opcode == "and" else None
    return mask.bit_length() if mask and not mask & mask + 1 else None


class Remainder(NamedTuple):
    dividend: Value
    modulus: int
    limit: int
    """The bound below which the unsigned dividend must be for the value to be the remainder."""


def as_remainder(value: Value) -> Remainder | None:
    """Recognizes `x % p` for a constant p, and `x >= p ? x - p : x`."""
    if not isinstance(value, Instruction) or not value.type.is_integer:
        return None
    operands, bits = value.operands, value.type.bits
    if value.opcode in ("urem", "srem") and (modulus := operands[1].unsigned):
        return Remainder(operands[0], modulus, 1 << bits - (value.opcode == "srem"))
    is_minimum = isinstance(value, Call) and value.intrinsic == "umin"
    if not is_minimum and value.opcode != "select":
        return None
    arms = operands[:2] if is_minimum else operands[1:]
    for kept, lessened in (arms, arms[::-1]):
        subtracts = lessened.opcode == "add" and lessened.operands[0] is kept
        modulus = -(lessened.operands[1].integer or 0) if subtracts else 0
        if modulus > 0 and (is_minimum or _is_below(operands[0], kept is arms[0], kept, modulus)):
            return Remainder(kept, modulus, min(2 * modulus, 1 << bits - 1))
    return None


def _is_below(test: Value, outcome: bool, value: Value, bound: int) -> bool:
    """Whether the test has this outcome just when the value, which is not negative, is below the bound."""
    if not isinstance(test, Instruction) or test.opcode != "icmp" or test.operands[0] is not value:
        return False
    predicate = test.predicate if outcome else INVERSE[test.predicate]
    return (predicate[1:], test.operands[1].integer) in (("lt", bound), ("le", bound - 1))


def _sum(instruction: Instruction) -> list[Summand]:
    return [Summand(*term) for term in terms_of(instruction)]


def _product(left: Value, right: Value, carries: Carries) -> list[Summand]:
    variable, factor = (left, right) if carries(left) else (right, left)
    return [] if carries(factor) else [Summand(variable, factor)]


def _words(instruction: Instruction, carries: Carries) -> list[Summand]:
    """Casts and masks pass the low bits on, and no bit of a sum or product depends on higher ones."""
    opcode, operands = instruction.opcode, instruction.operands
    if opcode in ("add", "sub") or instruction.has("disjoint"):
        return _sum(instruction)
    if multiple := as_multiple(instruction):
        return [Summand(*multiple)]
    if opcode == "mul":
        return _product(operands[0], operands[1], carries)
    if opcode == "xor" and operands[1].integer == -1:
        return [Summand(operands[0], -1), Summand(operands[1])]
    return [Summand(operands[0])] if opcode in CASTS or low_mask_bits(instruction) else []


def _bits(instruction: Instruction, carries: Carries) -> list[Summand]:
    opcode, operands, bits = instruction.opcode, instruction.operands, instruction.type.bits
    if opcode == "xor" or instruction.has("disjoint"):
        return _sum(instruction)
    if opcode in ("and", "shl", "lshr") and (number := operands[1].unsigned) is not None:
        if opcode == "and":
            return [Summand(operands[0], BitMap.of(bits, [(0, number)]))]
        left = number if opcode == "shl" else -number
        return [Summand(operands[0], BitMap.shift(bits, left))] if number < bits else []
    is_funnel = isinstance(instruction, Call) and instruction.intrinsic == "fshl"
    if is_funnel and (left := (operands[2].unsigned or 0) % bits):
        return [
            Summand(operands[0], BitMap.shift(bits, left)),
            Summand(operands[1], BitMap.shift(bits, left - bits)),
        ]
    return []


def _residues(instruction: Instruction, carries: Carries) -> list[Summand]:
    """Reads an instruction modulo a constant. That is right only while nothing overflows, which the caller shows."""
    if remainder := as_remainder(instruction):
        return [Summand(remainder.dividend)]
    if instruction.opcode == "add" or instruction.has("disjoint"):
        return _sum(instruction)
    if (multiple := as_multiple(instruction)) and multiple.factor > 0:
        return [Summand(*multiple)]
    return [Summand(instruction.operands[0])] if instruction.opcode in CASTS else []


def _reals(instruction: Instruction, carries: Carries) -> list[Summand]:
    opcode, operands = instruction.opcode, instruction.operands
    if opcode == "fneg":
        return [Summand(operands[0], -1)]
    if opcode in ("fadd", "fsub"):
        return _sum(instruction)
    if opcode == "fmul":
        return _product(operands[0], operands[1], carries)
    if not isinstance(instruction, Call) or instruction.intrinsic not in ("fma", "fmuladd"):
        return []
    product = _product(operands[0], operands[1], carries)
    return product and [*product, Summand(operands[2])]
