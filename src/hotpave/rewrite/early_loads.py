"""Reads memory that the original might not have read, without the risk of a fault."""

from hotpave.analysis.cpu import protection_granule
from hotpave.ir import Builder, Type, Value
from hotpave.ir.attributes import READS

_X86 = {1: "movsbq ($1), $0", 2: "movswq ($1), $0", 4: "movslq ($1), $0", 8: "movq ($1), $0"}
_AARCH64 = {1: "ldrsb $0, [$1]", 2: "ldrsh $0, [$1]", 4: "ldrsw $0, [$1]", 8: "ldr $0, [$1]"}
_WIDEST = max(_X86)


def load_beside(builder: Builder, kind: Type, address: Value, witness: Value) -> tuple[Value, Value]:
    """Loads a scalar if it lies in the same granule as `witness`, a readable byte, and says whether it does.

    Otherwise the value is arbitrary. The load is assembly, since it may pass the end of its object.
    """
    word, granule = builder.context.i64, protection_granule(builder.function)
    first, known = builder.resize(address, word), builder.resize(witness, word)
    within = builder.sub(first, builder.and_(known, -granule))
    is_near = builder.icmp("ule", within, granule - kind.size)
    fallback = builder.intrinsic("ptrmask", [witness.type, word], witness, -_WIDEST)
    template = (_X86 if builder.function.module.is_x86 else _AARCH64)[kind.size]
    safe = builder.select(is_near, address, fallback)
    value: Value = builder.asm(template, "=r,r", kind if kind.is_pointer else word, safe, memory=READS)
    if not kind.is_pointer:
        value = builder.cast("bitcast", builder.resize(value, builder.context.integer(kind.bits)), kind)
    return value, is_near
