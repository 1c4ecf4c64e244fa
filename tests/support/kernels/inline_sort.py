"""Random calls of qsort, with many ties and with comparators that break its rules. The program checks itself.

A kernel is an element size, and a comparator's expression in the bytes `a` and `b`.
"""

import random

COMPARATORS = {
    "ties": "(*a & 7) - (*b & 7)",
    "never_negative": "*a > *b",
    "by_address": "*a / 64 != *b / 64 ? *a - *b : a < b ? 1 : -1",
    "inconsistent": "(*a * 3 + *b) % 5 - 2",
    "logging": "(asked = asked * 31 + (a - elements) * 7 + (b - elements), *a - *b + asked % 2)",
}

_PRELUDE = r"""
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#define PLAIN __attribute__((optnone, noinline))
typedef const unsigned char Byte;
typedef struct { const char *name; void (*fast)(size_t); int (*compare)(const void *, const void *); long size; } Case;
static unsigned char *elements;
static uint64_t asked;
"""
_DRIVER = r"""
enum { ROOM = 1 << 21, FENCE = 1 << 16 };
PLAIN int main(int argc, char **argv) {
    static unsigned char before[ROOM], sorted[ROOM];
    uint64_t state = atoi(argv[1]);
    unsigned char *room = mmap(0, ROOM + 2 * FENCE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + FENCE;
    mprotect(room, ROOM, PROT_READ | PROT_WRITE);
    for (const Case *k = cases; k->name; k++) {
        uint64_t sum = 0;
        for (int round = 0; round < 70; round++) {
            size_t count = round < 68 ? round : round == 68 ? 1500 : argc > 2 ? ROOM / k->size : 300;
            size_t bytes = count * k->size;
            for (size_t i = 0; i < bytes; i++) before[i] = (state = state * 6364136223846793005ULL + 1) >> 56;
            elements = memcpy(round % 2 ? room : room + ROOM - bytes, before, bytes), asked = 0;
            qsort(elements, count, k->size, k->compare);
            uint64_t questions = asked;
            memcpy(sorted, elements, bytes), memcpy(elements, before, bytes), asked = 0, errno = EDOM;
            k->fast(count);
            if (errno != EDOM || asked != questions || memcmp(sorted, elements, bytes))
                return printf("%s is wrong with %zu elements\n", k->name, count), 1;
            sum = sum * 31 + asked + sorted[bytes / 2];
        }
        printf("%s %llu\n", k->name, (unsigned long long)sum);
    }
}
"""


def checked_program(kernels):
    """With a second argument it also sorts 2 MB."""
    parts, rows = [_PRELUDE], []
    for name, (size, expression) in kernels.items():
        parts += [
            f"static int {name}_order(const void *x, const void *y) {{ Byte *a = x, *b = y; return {expression}; }}",
            f"__attribute__((noinline)) void {name}(size_t n) {{ qsort(elements, n, {size}, {name}_order); }}",
        ]
        rows.append(f'{{"{name}", {name}, {name}_order, {size}}}')
    return "\n".join([*parts, f"const Case cases[] = {{{', '.join(rows)}, {{0}}}};", _DRIVER])


def program(seed):
    rng, sizes = random.Random(seed), [1, 3, 4, 8, 12, 16, 32, 33, 100]
    comparators = rng.sample(list(COMPARATORS.values()), 2)
    return checked_program({f"kernel{i}": (rng.choice(sizes), each) for i, each in enumerate(comparators)})
