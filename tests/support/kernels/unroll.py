"""Random loops to peel, unroll and form superblocks in: counted or not, with several exits and back edges."""

import random

from support.fences import TYPES, Kernel, fenced_program, stays
from support.kernels.predicate import branchy_loop


def _scan(rng):
    kind = rng.choice(["int", "unsigned", "long", "uint8_t"])
    steps = rng.choice(["i = 0; i < n; i++", "i = n; i > 0; i--", "i = 1; i <= n; i += 2", "i = 0; ; i++"])
    return (
        f"{kind} i; uint64_t s = 1, t = 2; for ({steps}) {{ if (!({stays(rng, 'AT(a + i)', 'AT(b + i)')})) break;"
        " uint64_t u = s; s = t; t = u * 3 + AT(a + i); if (i == 200) return 1; } return s + 5 * t + i;"
    )


def kernels(seed):
    rng = random.Random(seed)
    found = {
        f"loop{n}": Kernel(branchy_loop(rng), rng.choice(TYPES), writes=True, overlaps=True) for n in range(4)
    }
    return found | {f"scan{n}": Kernel(_scan(rng), rng.choice(TYPES)) for n in range(5)}


def program(seed: int) -> str:
    return fenced_program(kernels(seed))
