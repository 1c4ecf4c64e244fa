"""Makes an address safe to read without a branch, for loads that the original might not have made."""

from hotpave.analysis.cpu import protection_granule
from hotpave.ir import Builder, Value


def readable_beside(builder: Builder, address: Value, size: int, witness: Value) -> tuple[Value, Value]:
    """An address at which `size` bytes, at most a granule, can be read, and whether it is `address`.

    It is if they lie in the same granule as `witness`, which must be readable.
    """
    word, granule = builder.context.i64, protection_granule(builder.function)
    start = builder.intrinsic("ptrmask", [witness.type, word], witness, -granule)
    within = builder.sub(builder.resize(address, word), builder.resize(start, word))
    is_near = builder.icmp("ule", within, granule - size)
    return builder.select(is_near, address, start), is_near
