"""Random loops and functions whose settings have usual values in training, and other values later."""

import random

PRELUDE = """
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define KERNEL __attribute__((noinline))
static uint64_t state;
static int training;
static uint64_t next(void) {
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return state ^ state >> 29;
}
/* Of any size, and often at the edge of some type. */
static uint64_t awkward(void) {
    uint64_t choice = next() % 4, power = 1ULL << next() % 64, value = next() >> next() % 64;
    value = choice == 0 ? power + next() % 3 - 1 : choice == 1 ? (128ULL << 8 * (next() % 8)) - next() % 2 : value;
    return next() % 2 ? value : -value;
}
"""
TYPES = ["uint8_t", "int16_t", "uint16_t", "int32_t", "uint32_t", "int64_t", "uint64_t"]

# `p` is between 0 and 9, and `q` is not negative.
_STATEMENTS = [
    "if ({q}) s += v[i] % {q};",
    "if ({q}) out[i] = v[i] / {q};",
    "for (int k = 0; k < {p}; k++) s = s * 3 + v[i + k];",
    "for (long k = i + {p}; k > i; k--) s ^= (uint64_t)v[k] << (k - i);",
    "out[i] = (uint64_t)v[i] * {q} >> {p};",
    "s += v[i * {p} % 64];",
    "switch ({p}) {{ case 1: s++; break; case 2: s *= 5; break; case 3: s ^= i; break; default: s -= v[i]; }}",
    "memcpy(out + i, v + i, {p});",
    "if (v[i] == (uint8_t){q}) break;",
]
_SHAPES = [
    "for (long i = 0; i < n; i++) {{ {body} }}",
    "for (long i = 0; i < n; i += {p} + 1) {{ {body} }}",
    "for (int r = 0; r < 3; r++) {{ for (long i = n - 1; i >= 0; i--) {{ {body} }} s += r; }}",
    "do {{ long i = n / 2; {body} s += (s + n) / ({q} + 1ull); }} while (0);",
]


def whole_program(seed, kernel, count):
    """`kernel(name, rng)` gives the text of a function `run_NAME`, which prints a checksum."""
    rng, names = random.Random(seed), [f"k{number}" for number in range(count)]
    return f"""{PRELUDE}{"".join(kernel(name, rng) for name in names)}
int main(int argc, char **argv) {{
    state = strtoull(argv[1], 0, 10);
    training = state == 1;
    {"".join(f"run_{name}();" for name in names)}
    return 0;
}}
"""


def _kernel(name, rng):
    kind = rng.choice(TYPES)
    p, q = rng.choice([("p", "q"), ("at->p", "at->q"), ("p", "at->q")])
    body = " ".join(rng.sample(_STATEMENTS, 2)).format(p=p, q=q)
    usual_p = rng.choice(["4", "1", "round % 2 ? 2 : 3"])
    usual_q = rng.choice(["7", "64", "round % 2 ? 10 : 1", "round % 4 ? 101 : 0"])
    return f"""
struct {name}_at {{ int p; {kind} q; }};
KERNEL uint64_t {name}({kind} *out, const {kind} *v, long n, int p, {kind} q, struct {name}_at *at) {{
    uint64_t s = 0;
    {rng.choice(_SHAPES).format(body=body, p=p, q=q)}
    return s;
}}
KERNEL void run_{name}(void) {{
    static {kind} v[128], out[128];
    uint64_t sum = 0;
    for (int round = 0; round < 60; round++) {{
        for (int i = 0; i < 128; i++) v[i] = awkward();
        volatile int p = training || next() % 2 ? {usual_p} : next() % 10;
        volatile {kind} q = training || next() % 2 ? {usual_q} : next() % 3 ? awkward() : 0;
        if (q < 0) q = ~q;
        if (q + 1ull == 0) q = 1;
        struct {name}_at at = {{p, q}};
        sum = sum * 31 + {name}(out, v, training ? 60 + round % 40 : next() % 4 * (next() % 30), p, q, &at);
        for (int i = 0; i < 128; i++) sum = sum * 3 + out[i];
    }}
    printf("{name} %llu\\n", (unsigned long long)sum);
}}
"""


def program(seed):
    return whole_program(seed, _kernel, 8)
