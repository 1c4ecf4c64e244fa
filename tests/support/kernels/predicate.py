"""Random loops full of branches on their data: nested, with loads, stores, divisions and side exits in the arms."""

import random

from support.fences import TYPES, Kernel, fenced_program


def _test(rng):
    return rng.choice(
        [
            "x > 'm'",
            "(int)x & 1",
            "x < y",
            "s & 4",
            "x > 'f' && AT(b + i) < 't'",
            "x < 'h' || AT(b + i) > 'p'",
            "i + 1 < n && AT(a + i + 1) > x",
        ]
    )


def _statement(rng, depth):
    if depth and rng.random() < 0.5:
        return _branch(rng, depth - 1)
    return rng.choice(
        [
            "s += (int)AT(b + i);",
            "s = s * 3 + 1;",
            "y = AT(b + j);",
            "AT(a + j) = x; j += j < i;",
            "AT(a + i) = y;",
            "{ T t = AT(a + j); AT(a + j) = AT(a + i); AT(a + i) = t; j += j < i; }",
            "if ((int)y) s += 100000 / (int)y;",
            "if (x == c) return s + j;",
            "if (++j >= n) return s;",
            "if (s % 5 == 0) continue;",
            "f = f * 0.5 + 1;",
            "if (i + 17 < n) memmove(ALL(a + i, 16), ALL(b + i, 16), 16);",
        ]
    )


def _arm(rng, depth):
    return " ".join(_statement(rng, depth) for _ in range(rng.randint(1, 2)))


def _branch(rng, depth):
    first, second, third = (_arm(rng, depth) for _ in range(3))
    return rng.choice(
        [
            f"if ({_test(rng)}) {{ {first} }}",
            f"if ({_test(rng)}) {{ {first} }} else {{ {second} }}",
            f"if ({_test(rng)}) {{ {first} }} else {{ {second} }}",
            f"switch ((int)x & 7) {{ case 1: {first} case 2: case 5: {second} break; default: {third} }}",
        ]
    )


def branchy_loop(rng):
    branches = " ".join(_branch(rng, rng.randint(0, 2)) for _ in range(rng.randint(1, 2)))
    steps = rng.choice(["i = 0; i < n; i++", "i = 0; i < n; i += 3", "i = 0; i < n && AT(a + i) != ' '; i++"])
    return (
        f"uint64_t s = 1; {rng.choice(['int', 'long'])} i, j = 0; T y = 'k'; double f = 0;"
        f" for ({steps}) {{ T x = AT(a + i); {branches} }} return s + 7 * j + 9 * i + (int)y + (int)(f * 64);"
    )


def _walk(rng):
    """The comparison decides where the next one looks."""
    return rng.choice(
        [
            "long i = 0, j = 0; uint64_t s = 0; while (i < n && j < n - 3) { if (AT(b + j) < AT(a + i))"
            " s = s * 3 + (int)AT(b + j++); else s = s * 5 + (int)AT(a + i++); } return s;",
            "T *p = a, *q = b, *end = a + n; while (p < end && q > b - n) { if (AT(p) > AT(q))"
            " { AT(p) = AT(q); q--; } else p++; } return (p - a) * 1000 + (b - q);",
            "unsigned node = 1; while (node < n) { if (AT(a + node) > 'm') { AT(a + node) -= 1; node = 2 * node; }"
            " else { AT(a + node) += 2; node = 2 * node + 1; } } return node;",
        ]
    )


def kernels(seed):
    rng, types = random.Random(seed), [*TYPES, "float", "double"]
    found = {
        f"loop{n}": Kernel(branchy_loop(rng), rng.choice(TYPES), writes=True, overlaps=True) for n in range(8)
    }
    return found | {f"walk{n}": Kernel(_walk(rng), rng.choice(types), writes=True) for n in range(4)}


def program(seed: int) -> str:
    return fenced_program(kernels(seed))
