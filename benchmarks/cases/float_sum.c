/* Accumulator expansion: a floating-point sum that may be reassociated, in a loop that ends at a sentinel.
   The terms are whole numbers, so every order of adding gives the same checksum. */
#include "case.h"
enum { N = 2048 };

KERNEL double weigh(const uint16_t *items, const double *weights) {
#pragma clang fp reassociate(on)
    double sum = 0;
    for (; *items; items++) sum += weights[*items];
    return sum;
}

static uint64_t run(long rounds) {
    uint16_t *items = calloc(N + 1, sizeof *items);
    double weights[256];
    uint64_t sum = 0;
    for (int i = 0; i < 256; i++) weights[i] = rng() % 1000;
    for (int i = 0; i < N; i++) items[i] = 1 + rng() % 255;
    for (long r = 0; r < rounds * 800; r++) items[r % N] = 1 + r % 255, sum += weigh(items + r % 16, weights);
    return sum;
}
