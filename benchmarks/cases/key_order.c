/* Orders keys of 12 bytes, which often begin alike, with a comparison that is written out byte by byte. */
#include "case.h"
enum { N = 1 << 14, KEY = 12 };

#define BYTE(i) if (a[i] != b[i]) return a[i] - b[i];
KERNEL int order(const uint8_t *a, const uint8_t *b) {
    BYTE(0) BYTE(1) BYTE(2) BYTE(3) BYTE(4) BYTE(5) BYTE(6) BYTE(7) BYTE(8) BYTE(9) BYTE(10) BYTE(11)
    return 0;
}

static uint64_t run(long rounds) {
    uint8_t *keys = malloc(N * KEY);
    uint64_t sum = 0;
    for (int i = 0; i < N * KEY; i++) keys[i] = rng() % 8 ? 'a' : rng();
    for (long r = 0; r < rounds * 24; r++)
        for (int i = 0; i < N; i++) sum = sum * 3 + order(keys + i * KEY, keys + (i + r + 1) % N * KEY);
    return sum;
}
