"""The CPU features that a clone may add, by LLVM's names, and how a running program tests for each.

A clone is given no feature that is not here. Those left out are for kernels, or are used only by intrinsics.
So is cx16: a clone would inline the 16-byte atomics for which other code calls libatomic.
"""

from collections.abc import Iterable

_EAX, _EBX, _ECX, _EDX = range(4)
_AVX_STATE, _AVX512_STATE = 0x06, 0xE6

# CPUID's leaf, subleaf and register, and the registers that the kernel must save.
_X86 = {
    (1, 0, _ECX, 0): {
        "sse3": 0, "pclmul": 1, "ssse3": 9, "sse4.1": 19, "sse4.2": 20, "crc32": 20, "movbe": 22,
        "popcnt": 23, "aes": 25, "xsave": 26,
    },
    (1, 0, _ECX, _AVX_STATE): {"fma": 12, "avx": 28, "f16c": 29},
    (7, 0, _EBX, 0): {"bmi": 3, "bmi2": 8, "adx": 19, "sha": 29},
    (7, 0, _EBX, _AVX_STATE): {"avx2": 5},
    (7, 0, _EBX, _AVX512_STATE): {
        "avx512f": 16, "avx512dq": 17, "avx512ifma": 21, "avx512cd": 28, "avx512bw": 30, "avx512vl": 31,
    },
    (7, 0, _ECX, 0): {"gfni": 8},
    (7, 0, _ECX, _AVX_STATE): {"vaes": 9, "vpclmulqdq": 10},
    (7, 0, _ECX, _AVX512_STATE): {
        "avx512vbmi": 1, "avx512vbmi2": 6, "avx512vnni": 11, "avx512bitalg": 12, "avx512vpopcntdq": 14,
    },
    (7, 1, _EAX, _AVX_STATE): {"avxvnni": 4, "avxifma": 23},
    (7, 1, _EDX, _AVX_STATE): {"avxvnniint8": 4, "avxvnniint16": 10},
    (0x80000001, 0, _ECX, 0): {"sahf": 0, "lzcnt": 5, "sse4a": 6, "prfchw": 8, "tbm": 21},
    (0x80000001, 0, _ECX, _AVX_STATE): {"xop": 11, "fma4": 16},
}  # fmt: skip

# The entries AT_HWCAP and AT_HWCAP2 of the auxiliary vector.
_AARCH64 = {
    (16, 0, 0, 0): {
        "aes": 3, "sha2": 6, "crc": 7, "lse": 8, "fullfp16": 10, "rdm": 12, "jsconv": 13, "complxnum": 14,
        "rcpc": 15, "sha3": 17, "dotprod": 20, "sve": 22, "rcpc-immo": 26,
    },
    (26, 0, 0, 0): {"sve2": 1, "i8mm": 13, "cssc": 34, "mops": 43},
}  # fmt: skip

VECTOR_PASSING = ("avx", "avx512f")
"""The features that change which registers a wide vector is passed in."""


def testable(x86: bool) -> dict[str, tuple[int, ...]]:
    """The fields of runtime/clones.h's `struct feature`, for each feature."""
    table = _X86 if x86 else _AARCH64
    return {name: (*place, bit) for place, bits in table.items() for name, bit in bits.items()}


def as_c(features: Iterable[str], x86: bool) -> str:
    """An array of `struct feature` that ends with zeros."""
    tests = testable(x86)
    entries = ["{" + ", ".join(map(str, tests[name])) + "}" for name in features]
    return "(const struct feature[]){" + ", ".join([*entries, "{0}"]) + "}"
