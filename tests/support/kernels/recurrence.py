"""Random loops that carry linear recurrences, and the frame that the other dependence-chain kernels share."""

import random

TYPES = ["uint8_t", "uint16_t", "uint32_t", "uint64_t", "unsigned __int128"]
LOOPS = [
    "for (long i = 0; i < n; i++) {{ {x} x = p[i]; {body} }}",
    "for (int i = n - 1; i >= 0; i -= 2) {{ {x} x = p[i]; {body} }}",
    "for (unsigned i = 0; p[i]; i++) {{ {x} x = p[i]; {body} }}",
    "for (long i = 0; i < n; i++) {{ {x} x = p[i]; {body} if (x == 7) break; }}",
    "for (long i = 0; i < n; i++) {{ {x} x = p[i]; if (x == 9) break; {body} out[i] = a; }}",
    "for (long i = 0; p[i]; i++) {{ {x} x = p[i]; {body} out[i] = x + 1; }}",
]
_MAIN = """
int main(int argc, char **argv) {
    uint64_t seed = strtoull(argv[1], 0, 10), state = seed;
    static uint8_t data[700];
    static uint64_t out[700];
    for (unsigned k = 0; k < sizeof kernels / sizeof *kernels; k++) {
        uint64_t sum = 0;
        for (int round = 0; round < 150; round++) {
            /* Training sees long runs from small starts. The other seeds see every length, extremes and early exits. */
            long n = seed == 1 ? 600 : round < 140 ? round : 60 * (round - 139);
            for (long i = 0; i < n; i++) {
                state = state * 6364136223846793005u + 1442695040888963407u;
                data[i] = seed == 1 ? 10 + (state >> 40) % 200 : seed % 3 ? 1 + (state >> 40) % 255 : 255;
            }
            data[n] = 0;
            uint64_t start = seed == 1 || round % 2 ? round % 5 : round % 4 ? state : -1;
            sum = sum * 1000003 + kernels[k](data, n, start, seed == 1 ? 33 : state >> 7, out);
            for (long i = 0; i < n; i++) sum = sum * 3 ^ out[i];
        }
        printf("%u %llu\\n", k, (unsigned long long)sum);
    }
}
"""


def kernel(name, kind, loop, body, x=None):
    """Its body updates a, b and c from the byte x and the invariant m."""
    return f"""
__attribute__((noinline)) uint64_t {name}(const uint8_t *p, long n, uint64_t start, uint64_t wide, uint64_t *out) {{
    {kind} a = start, b = start >> 3, c = 1, m = wide;
    {loop.format(x=x or kind, body=body)}
    return (uint64_t)a * 5 + (uint64_t)b * 3 + (uint64_t)c;
}}"""


def whole_program(kernels):
    """Takes the text of each kernel by its name."""
    table = ", ".join(kernels)
    return (
        "#include <stdint.h>\n#include <stdio.h>\n#include <stdlib.h>\n"
        + "".join(kernels.values())
        + f"\nuint64_t (*volatile kernels[])(const uint8_t *, long, uint64_t, uint64_t, uint64_t *) = {{{table}}};"
        + _MAIN
    )


def _body(rng, kind):
    bits = 128 if "128" in kind else int(kind[4:-2])
    odd, shift = f"{rng.randrange(3, 1 << rng.choice([6, 20, 60])) | 1}ull", rng.randrange(1, 8)
    modulus = rng.choice([251, 255, 65521, 1000000007, 4294967291])
    return rng.choice(
        [
            f"a = a * {odd} + x;",
            f"a = (a + x) * {odd} - 11;",
            "a = 1ull * a * m + x;",
            f"a = x + ((uint64_t)a << {shift}) - a; b = b * {odd} ^ x;",
            "a += x; b += a; c += b;",
            f"a = a * {odd} + x; b = b * 3 - a; c += x;",
            f"{kind} t = a + b * {odd} + x; a = b; b = t;",
            f"a = (a << {shift} | a >> {bits - shift}) ^ x;",
            f"a ^= (a >> {shift}) ^ x; b ^= a;",
            f"a = (a * {odd} + x) & {(1 << rng.randrange(3, min(bits, 64))) - 1}ull;",
            f"if (x & 4) a = a * {odd} + x;",
            f"if (x > 250) {{ a = 0; out[0] += 1; }} else a = a * {odd} + x;",
            "a = 1ull * a * (x | 1) + 3;",
            f"a = a * {odd} + 12345; c ^= a >> 3;",
            f"a = (a + x) % {modulus}u; b = (b + a) % {modulus}u;",
            f"a = ((uint64_t)a * {rng.choice([31, 257, 999999937])} + x) % {modulus}u;",
            f"a += x; if (a >= {modulus}u) a -= {modulus}u;",
        ]
    )


def program(seed):
    rng = random.Random(seed)
    kinds = {f"k{number}": rng.choice(TYPES) for number in range(12)}
    return whole_program(
        {name: kernel(name, kind, rng.choice(LOOPS), _body(rng, kind)) for name, kind in kinds.items()}
    )
