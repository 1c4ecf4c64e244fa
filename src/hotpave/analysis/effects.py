"""What an instruction does besides computing its value."""

from hotpave.analysis.cpu import is_x86_or_aarch64
from hotpave.ir import Call, Instruction, Type, Value
from hotpave.ir.attributes import ARGUMENT_MEMORY, ERRNO_MEMORY, INACCESSIBLE_MEMORY, READS, WRITES
from hotpave.ir.marks import KEEPS_ERRNO

_ORDERING = ("fence", "cmpxchg", "atomicrmw", "va_arg")
_HINTS = ("assume", "experimental.noalias.scope.decl", "prefetch")
_PINNED = ("phi", "alloca", "landingpad", "load", "store", "other", *_ORDERING)
# The code generator turns every other intrinsic on floats, such as `log` and `pow`, into a call of libm.
_ERRNO_FREE = (
    "fabs", "copysign", "floor", "ceil", "trunc", "round", "rint", "nearbyint", "min", "max", "fma", "fmuladd",
    "is.fpclass", "canonicalize", "fptosi.sat", "fptoui.sat", "vector.", "x86.", "aarch64.",
)  # fmt: skip
DIVISIONS = ("udiv", "sdiv", "urem", "srem")
BLOCK_MOVES = ("memcpy", "memmove", "memset")


def is_hint(instruction: Instruction) -> bool:
    """A call that only informs the optimizer or the cache. Dropping it is safe; speculating it is not."""
    return isinstance(instruction, Call) and instruction.intrinsic in _HINTS


def may_read(instruction: Instruction) -> bool:
    if isinstance(instruction, Call):
        return bool(instruction.memory & READS) and not is_hint(instruction)
    return instruction.opcode == "load" or is_barrier(instruction)


def may_write(instruction: Instruction) -> bool:
    if isinstance(instruction, Call):
        return bool(instruction.memory & WRITES) and not is_hint(instruction)
    return instruction.opcode == "store" or is_barrier(instruction)


def is_barrier(instruction: Instruction) -> bool:
    """Whether no memory may stay in a register across it: an unknown call, a fence, an atomic and so on."""
    if isinstance(instruction, Call):
        if instruction.intrinsic in BLOCK_MOVES:
            pointers = (each.type for each in instruction.arguments if each.type.is_pointer)
            return instruction.arguments[3].integer != 0 or any(each != each.context.ptr for each in pointers)
        if asm := instruction.asm:
            return asm.has_side_effects or bool(instruction.memory & WRITES)
        confined = instruction.promises("nosync") and not instruction.memory & ~ARGUMENT_MEMORY
        return bool(instruction.memory) and not confined and not is_hint(instruction)
    if instruction.opcode in ("load", "store"):
        return not instruction.is_plain_access
    return instruction.opcode in _ORDERING


def only_sets_errno(instruction: Instruction) -> bool:
    """Whether the instruction is a call such as libm's, which writes errno and no other memory."""
    return isinstance(instruction, Call) and instruction.memory & WRITES == ERRNO_MEMORY & WRITES


def may_change_rounding(instruction: Instruction) -> bool:
    """Whether the instruction may change the rounding mode.

    LLVM counts the floating-point environment as memory that the program cannot address.
    """
    if not isinstance(instruction, Call) or is_hint(instruction):
        return False
    if instruction.asm and instruction.asm.has_side_effects:
        return True
    return bool(instruction.memory & INACCESSIBLE_MEMORY & WRITES)


def may_not_return(instruction: Instruction) -> bool:
    """Whether the instruction may throw, exit, longjmp or hang, so that what follows it need not run."""
    return isinstance(instruction, Call) and not (
        instruction.promises("nounwind") and instruction.promises("willreturn")
    )


def has_side_effects(instruction: Instruction) -> bool:
    return may_write(instruction) or is_barrier(instruction) or may_not_return(instruction)


def is_speculatable(instruction: Instruction) -> bool:
    """Whether the instruction may run where the source would not, once its promises are dropped. No load may."""
    return is_pure(instruction) and not becomes_libm_call(instruction)


def is_pure(instruction: Instruction) -> bool:
    """Whether, as LLVM sees it, it only computes a value and cannot trap."""
    if isinstance(instruction, Call):
        return (
            instruction.promises("speculatable") and not instruction.memory and instruction.opcode == "call"
        )
    if instruction.opcode in ("udiv", "urem"):
        return instruction.operands[1].integer not in (None, 0)
    if instruction.opcode in ("sdiv", "srem"):
        return instruction.operands[1].integer not in (None, 0, -1)
    return instruction.opcode not in _PINNED and not instruction.is_terminator


def becomes_libm_call(instruction: Instruction) -> bool:
    """Whether a pure instruction may set errno all the same.

    LLVM takes `log(x)` for pure where it knows that x is positive, and the machine code still calls libm.
    """
    if not isinstance(instruction, Call):
        return instruction.opcode == "frem"
    kinds = [each.type.scalar for each in instruction.arguments if each.type.scalar.is_float]
    if not kinds or not instruction.intrinsic or instruction.intrinsic.startswith(_ERRNO_FREE):
        return False
    has_instruction = kinds[0].bits <= 80 and is_x86_or_aarch64(instruction.function)
    return not (instruction.intrinsic == "sqrt" and has_instruction)


def is_libm_call(instruction: Instruction) -> bool:
    """Whether it is or becomes a call of libm that has no effect if all its operands are 1."""
    if isinstance(instruction, Call) and KEEPS_ERRNO in instruction.attributes:
        return instruction.opcode == "call" and only_sets_errno(instruction)
    return is_pure(instruction) and becomes_libm_call(instruction)


def is_function_of_inputs(instruction: Instruction) -> bool:
    """Whether a second run with the same operands, memory and rounding does just what the first did."""
    if not isinstance(instruction, Call):
        if instruction.opcode == "load":
            return instruction.is_plain_access
        return instruction.opcode not in _PINNED and not instruction.is_terminator
    if instruction.opcode != "call" or instruction.asm or instruction.type.kind in ("void", "token"):
        return False
    if instruction.promises("convergent") or instruction.must_be_tail:
        return False
    if only_sets_errno(instruction):
        return not instruction.memory & READS & ~ARGUMENT_MEMORY
    return not instruction.memory & (WRITES | INACCESSIBLE_MEMORY)


def is_lane_type(kind: Type) -> bool:
    scalar = kind.is_integer or kind == kind.context.ptr or repr(kind) in ("float", "double")
    return scalar and kind.bits in (1, 8, 16, 32, 64)


def is_movable(access: Instruction) -> bool:
    """Whether the instruction is a plain load or store of something that fits a lane."""
    kind = access.accessed_type if access.is_plain_access else None
    return bool(kind and is_lane_type(kind) and kind.bits > 1)


def alternatives(value: Value) -> list[Value]:
    """The values that a phi or a select chooses from. Anything else has none."""
    return value.operands[value.opcode == "select" :] if value.opcode in ("phi", "select") else []
