"""Random loops around long chains of arithmetic."""

import random

from support.kernels.recurrence import LOOPS, TYPES, kernel, whole_program

_OPERANDS = ["a", "b", "c", "x", "m", "i", "7", "(x >> 2)", "(1ull * x * x)", "(b >> 3)", "(a ^ m)"]


def _chain(rng):
    operators = rng.choice([["+", "-"], ["+", "-", "* 33 +", "* 4 -"], ["^"], ["*"], ["|", "&", "^", "^"]])
    text = f"(uint64_t){rng.choice('abc')}"
    for _ in range(rng.randint(3, 7)):
        text = f"({text} {rng.choice(operators)} {rng.choice(_OPERANDS)})"
    return text


def program(seed):
    rng, kernels = random.Random(seed), {}
    for number in range(12):
        body = " ".join(f"{each} = {_chain(rng)};" for each in rng.choices("abc", k=3)) + " c += x ^ c >> 1;"
        kernels[f"k{number}"] = kernel(f"k{number}", rng.choice(TYPES), rng.choice(LOOPS), body)
    return whole_program(kernels)
