"""Calls of libm on edge cases and random bits. The program checks results, errno and exceptions itself."""

import random

KERNELS = {
    "remainder_of": "bits(fmod(x, y))",
    "single_remainder": "single_bits(fmodf(f, g))",
    "nearest": "lround(x)",
    "single_nearest": "llroundf(f)",
    "rounded": "llrint(x)",
    "single_rounded": "lrintf(f)",
    "scaled": "bits(ldexp(x, n))",
    "taken_apart": "({ int power; uint64_t fraction = bits(frexp(x, &power)); fraction + power; })",
}

_PRELUDE = r"""
#include <errno.h>
#include <fenv.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#define PLAIN __attribute__((optnone, noinline))
#define bits(number) ((union { double value; uint64_t all; }){number}).all
#define single_bits(number) ((union { float value; uint32_t all; }){number}).all
typedef uint64_t Kernel(double x, double y, float f, float g, int n);
typedef struct { const char *name; Kernel *fast, *twin; } Case;
"""
_DRIVER = r"""
static uint64_t state;
PLAIN static uint32_t next(void) { return (state = state * 6364136223846793005ULL + 1442695040888963407ULL) >> 32; }
PLAIN static double number(void) {
    static const double edges[] = {0, 0.5, 1, 2.5, 7, 360, 0x1p-126, 0x1p-103, 0x1p-970, 0x1p23, 0x1p51, 0x1p52,
                                   0x1p53, 0x1p63, 0x1p64, DBL_MIN, DBL_MAX, FLT_MAX, INFINITY, NAN};
    union { uint64_t all; double value; } any = {(uint64_t)next() << 32 | next()};
    switch (next() % 6) {
    case 0: return any.value;
    case 1: return (int64_t)any.all >> next() % 64;
    case 2: return ((int64_t)any.all >> next() % 64) / 1024.0;
    case 3: return (int)next() / 77777.0;
    }
    any.value = edges[next() % (sizeof edges / sizeof *edges)];
    any.all = (any.all + (next() % 2 ? 0 : (int)(next() % 5) - 2)) ^ (uint64_t)next() << 63;
    return any.value;
}
PLAIN int main(int argc, char **argv) {
    static const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    state = atoi(argv[1]);
    for (const Case *k = cases; k->name; k++) {
        uint64_t sum = 0, seen[2][3];
        for (int round = 0; round < 6000; round++) {
            double x = number(), y = next() % 4 ? number() : x / (1 + next() % 3000);
            float f = x, g = y;
            int n = next() % 9 ? (int)next() >> (20 + next() % 12) : next() % 2 ? INT_MAX : INT_MIN;
            fesetround(modes[round % 4]);
            for (int i = 0; i < 2; i++) {
                errno = 0, feclearexcept(FE_ALL_EXCEPT);
                seen[i][0] = (i ? k->twin : k->fast)(x, y, f, g, n);
                seen[i][1] = errno, seen[i][2] = fetestexcept(FE_ALL_EXCEPT);
            }
            for (int i = 0; i < 3; i++)
                if (seen[0][i] != seen[1][i]) return printf("%s differs in %d at %a %a %d\n", k->name, i, x, y, n), 1;
            sum = sum * 31 + seen[0][1];
        }
        printf("%s %llu\n", k->name, (unsigned long long)sum);
    }
}
"""


def checked_program(kernels):
    parts, rows = [_PRELUDE], []
    for name, expression in kernels.items():
        rest = f"(double x, double y, float f, float g, int n) {{ return {expression}; }}"
        parts += [f"__attribute__((noinline)) uint64_t {name}{rest}", f"PLAIN uint64_t {name}_twin{rest}"]
        rows.append(f'{{"{name}", {name}, {name}_twin}}')
    return "\n".join([*parts, f"const Case cases[] = {{{', '.join(rows)}, {{0}}}};", _DRIVER])


def program(seed):
    chosen = random.Random(seed).sample(list(KERNELS.values()), 3)
    return checked_program({f"kernel{i}": expression for i, expression in enumerate(chosen)})
