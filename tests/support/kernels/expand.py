"""Random loops with accumulators and induction variables."""

import random

from support.kernels.recurrence import LOOPS, TYPES, kernel, whole_program

_UPDATES = [
    "{v} += x;",
    "{v} -= 1ull * x * m;",
    "{v} = 1ull * {v} * (x | 1);",
    "{v} ^= x * 77;",
    "{v} &= ~(x == 3);",
    "{v} = {v} > x ? {v} : x;",
    "{v} = {v} < x ? {v} : x;",
    "if (x & 2) {v} += x + i;",
    "if (x > 240) {{ {v} += 5; out[1]++; }} else {v} -= x;",
    "{v} += m; out[2] ^= {v};",
]


def program(seed):
    rng, kernels = random.Random(seed), {}
    for number in range(12):
        body = " ".join(rng.choice(_UPDATES).format(v=each) for each in rng.sample("abc", rng.randint(1, 3)))
        kernels[f"k{number}"] = kernel(f"k{number}", rng.choice(TYPES), rng.choice(LOOPS), body)
    return whole_program(kernels)
