"""Reads memory that the original might not have read, without the risk of a fault."""

from hotpave.analysis.cpu import protection_granule
from hotpave.ir import Builder, Type, Value
from hotpave.ir.attributes import READS

_X86 = {1: "movsbq ($1), $0", 2: "movswq ($1), $0", 4: "movslq ($1), $0", 8: "movq ($1), $0"}
_AARCH64 = {1: "ldrsb $0, [$1]", 2: "ldrsh $0, [$1]", 4: "ldrsw $0, [$1]", 8: "ldr $0, [$1]"}


def readable_beside(builder: Builder, address: Value, size: int, witness: Value) -> tuple[Value, Value]:
    """An address at which `size` bytes, at most a granule, can be read, and whether it is `address`.

    It is if they lie in the same granule as `witness`, which must be readable.
    """
    word, granule = builder.context.i64, protection_granule(builder.function)
    start = builder.intrinsic("ptrmask", [witness.type, word], witness, -granule)
    within = builder.sub(builder.resize(address, word), builder.resize(start, word))
    is_near = builder.icmp("ule", within, granule - size)
    return builder.select(is_near, address, start), is_near


def load_unbounded(builder: Builder, kind: Type, address: Value) -> Value:
    """Loads a scalar that may lie outside its object, which only assembly may do."""
    template = (_X86 if builder.function.module.is_x86 else _AARCH64)[kind.size]
    value = builder.asm(
        template, "=r,r", kind if kind.is_pointer else builder.context.i64, address, memory=READS
    )
    if kind.is_pointer:
        return value
    return builder.cast("bitcast", builder.resize(value, builder.context.integer(kind.bits)), kind)
