/* Sums of sums modulo a prime, as in Adler-32, and a 32-bit polynomial hash of a known length. */
#include "case.h"
enum { N = 4096 };

KERNEL uint32_t adler(const uint8_t *s, size_t n) {
    uint32_t a = 1, b = 0;
    for (size_t i = 0; i < n; i++) {
        a = (a + s[i]) % 65521;
        b = (b + a) % 65521;
    }
    return b << 16 | a;
}

KERNEL uint32_t polynomial(const uint8_t *s, size_t n) {
    uint32_t h = 0;
    for (size_t i = 0; i < n; i++) h = h * 31 + s[i];
    return h;
}

static uint64_t run(long rounds) {
    uint8_t *s = malloc(N);
    uint64_t sum = 0;
    for (int i = 0; i < N; i++) s[i] = rng();
    for (long r = 0; r < rounds * 60; r++) {
        s[r % N] = r;
        sum += adler(s, N - r % 16) + polynomial(s, N - r % 16);
    }
    return sum;
}
