"""Random recurrences through clamps, saturations, extrema and selects, whose limits lower-case letters seldom reach."""

import random

from support.fences import Kernel, fenced_program

_RANGES = {
    "int8_t": (-128, 127),
    "int16_t": (-32768, 32767),
    "int32_t": (-(1 << 31), (1 << 31) - 1),
    "uint8_t": (0, 255),
    "uint16_t": (0, 65535),
}


def _recurrence(rng):
    kind = rng.choice(list(_RANGES))
    low, high = _RANGES[kind]
    step = f"({kind})((x >= 'a' && x <= 'z' ? x - 'n' : x * {high // 7}L))"
    clamp = "w < {0}L ? {0}L : w > {1}L ? {1}L : w".format
    update = rng.choice(
        [
            f"long w = (long)s + {step}; s = {clamp(low, high)};",
            f"long w = (long)s - {step}; s = {clamp(low, high)};",
            f"long w = s / 2 + {step}; s = {clamp(low // 3, high // 2)};",
            f"long w = s / 2 + {step}; s = w > n + 90 ? n : w;",
            f"{kind} w = {step}; s = w > s ? w : s;",
            f"{kind} w = s + 1; s = x < '0' ? c : w;",
            "f = f * 0.5 + x; f = f > 250 ? 3 : f; s = (int)f % 100;",
        ]
    )
    return (
        f"{kind} s = 9; uint64_t sum = 0; double f = 0;"
        f" for (long i = 0; i < n; i++) {{ long x = AT(a + i); {update} sum = sum * 3 + s; }} return sum;"
    )


def kernels(seed):
    rng = random.Random(seed)
    return {f"chain{n}": Kernel(_recurrence(rng), rng.choice(["int16_t", "int32_t"])) for n in range(12)}


def program(seed: int) -> str:
    return fenced_program(kernels(seed))
