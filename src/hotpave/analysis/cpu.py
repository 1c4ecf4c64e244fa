"""What the CPU that a function is compiled for can do."""

from hotpave.ir import Function

PAGE = 4096
"""The size of a page. If two bytes of one object are readable and no further apart, so are all between them."""
_TAG_GRANULE = 16


def is_x86_or_aarch64(function: Function) -> bool:
    """Whether the target is x86-64 or AArch64 in its usual form: little-endian, with 64-bit pointers."""
    return function.module.triple.startswith(("x86_64-", "aarch64-")) and function.context.ptr.size == 8


def features(function: Function) -> frozenset[str]:
    listed = (function.attributes.text("target-features") or "").split(",")
    state = {feature[1:]: feature[0] == "+" for feature in listed if feature}
    return frozenset(name for name, on in state.items() if on)


def vector_bytes(function: Function) -> int:
    """The width of the widest integer vectors that it may use."""
    has = frozenset() if "noimplicitfloat" in function.attributes else features(function)
    if "avx512bw" in has and function.attributes.text("prefer-vector-width") not in ("128", "256"):
        return 64
    if "avx2" in has:
        return 32
    return 16 if has & {"sse2", "neon"} else 0


def protection_granule(function: Function) -> int:
    """The size of the aligned blocks that are readable as a whole if one of their bytes is.

    On AArch64 the C library can switch memory tagging on at run time, whatever the binary was built for.
    """
    return _TAG_GRANULE if function.module.triple.startswith("aarch64") else PAGE


def has_masks(function: Function) -> bool:
    """Whether vectors of every kind can be read and written in part."""
    return {"avx512bw", "avx512vl"} <= features(function)
