"""The loads and small copies that may read what several stores wrote, and the writes that they read from."""

from typing import NamedTuple

from hotpave.analysis.effects import is_barrier
from hotpave.ir import Call, Instruction, Value

WORD = 8
WIDEST = 64
"""The size in bytes of the longest copy that counts. Most of a longer one is too far from any recent store."""


class Access(NamedTuple):
    address: Value
    size: int


def wide_read(instruction: Instruction) -> Access | None:
    if isinstance(instruction, Call):
        size = _fixed_size(instruction, ("memcpy", "memmove"))
        return Access(instruction.arguments[1], size) if size > 1 else None
    if instruction.opcode != "load" or not instruction.is_plain_access:
        return None
    kind = instruction.type
    is_bits = (kind.scalar.is_integer or kind.scalar.is_float) and kind.scalar.bits in (8, 16, 32, 64, 128)
    return Access(instruction.address, kind.size) if is_bits and kind.size in (2, 4, 8, 16, 32, 64) else None


def small_write(instruction: Instruction) -> Access | None:
    if isinstance(instruction, Call):
        size = _fixed_size(instruction, ("memcpy", "memmove", "memset"))
        return Access(instruction.arguments[0], size) if size else None
    is_small = instruction.opcode == "store" and instruction.accessed_type.size <= WIDEST
    return Access(instruction.address, instruction.accessed_type.size) if is_small else None


def _fixed_size(call: Call, intrinsics: tuple[str, ...]) -> int:
    size = call.arguments[2].unsigned or 0 if call.intrinsic in intrinsics and not is_barrier(call) else 0
    return size if size <= WIDEST else 0
