"""Random loops and calls that copy, fill or shift."""

import random

from support.fences import TYPES, Kernel, fenced_program


def _pointers(rng):
    """Unrolled by hand, with what is left over moved in one of several ways."""
    sign, unrolled = rng.choice("++-"), rng.choice([1, 2, 3, 4])
    move = f"AT(p) = {rng.choice(['AT(b)', 'AT(b)', 'c'])}; p{sign * 2}; b{sign * 2};"
    loop = rng.choice(
        [
            f"while (left >= {unrolled}) {{ {move * unrolled} left -= {unrolled}; }}",
            f"left += {unrolled}; do {{ {move * unrolled} left -= {unrolled}; }} while (left >= {unrolled});",
            f"for (int i = left / {unrolled}; i; i--) {{ {move * unrolled} }} left %= {unrolled};",
        ]
    )
    rest = rng.choice(
        [
            f"while (left--) {{ {move} }}",
            " ".join(f"if (left > {k}) {{ {move} }}" for k in range(unrolled - 1)),
            "switch (left) { " + " ".join(f"case {k}: {move}" for k in range(unrolled - 1, 0, -1)) + " }",
            "",
        ]
    )
    counter, result = (
        rng.choice(["int", "unsigned", "long", "uint8_t"]),
        rng.choice(["p - a", "0", "p - a + left"]),
    )
    return f"T *p = a; {counter} left = n; {loop} {rest} return {result};"


def _indexed(rng):
    kind, low = (
        rng.choice(["int", "unsigned", "long", "uint8_t"]),
        rng.choice(["0", "1", "n % 7", "n * 3 % 50"]),
    )
    source = rng.choice(
        ["AT(b + i)", "AT(b + i)", "AT(a + i + 1)", "AT(a + i - 1)", "AT(b + (uint8_t)(i + 250))"]
    )
    steps = rng.choice(["i = low; i < high; i++", "i = high; i > low; i--", "i = low; i <= high; i++"])
    return f"{kind} i, low = {low}, high = n; for ({steps}) AT(a + i) = {source}; return i;"


def _until_end(rng):
    return f"T *p = a, *end = a + n; for (; p {rng.choice(['<', '!='])} end; p++, b++) AT(p) = AT(b); return p - a;"


def _call(rng):
    size = rng.choice(["n", "n * sizeof(T)", "n / 2 * 2"])
    call = rng.choice(
        [f"memmove(ALL(a, {size}), ALL(b, {size}), {size})", f"memset(ALL(a, {size}), n, {size})"]
    )
    return f"{call}; return 0;"


def program(seed, count=12):
    rng, shapes = random.Random(seed), [_pointers, _pointers, _indexed, _indexed, _until_end, _call]
    return fenced_program(
        {
            f"kernel{i}": Kernel(rng.choice(shapes)(rng), rng.choice(TYPES), writes=True, overlaps=True)
            for i in range(count)
        }
    )
