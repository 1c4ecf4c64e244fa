"""Random reductions that read backwards or have several exits."""

from support.kernels.narrow import LOOPS, kernel
from support.kernels.specialize import TYPES, whole_program

_TERMS = [
    "x",
    "(x ^ y)",
    "(x > y)",
    "(x > y ? x : y)",
    "(x >> 3)",
    "(1ul * x * i)",
    "(1ul * x * y + m)",
    "(x % 7)",
]
_UPDATES = [
    "s = 1ul * s + {t};",
    "s = 1ul * s - {t}; u += y;",
    "s ^= {t};",
    "s |= {t}; u += 1ul * x * x;",
    "s &= {t} | 0x55;",
    "__typeof__(s) t = {t}; s = t > s ? t : s;",
    "__typeof__(s) t = {t}; s = t < s ? t : s;",
]


def _kernel(name, rng):
    body = rng.choice(_UPDATES).format(t=rng.choice(_TERMS))
    return kernel(
        name, rng.choice(TYPES), rng.choice(TYPES), rng.choice([LOOPS[1], *LOOPS[3:]]).format(body=body)
    )


def program(seed):
    return whole_program(seed, _kernel, 10)
