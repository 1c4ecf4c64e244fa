/* The length of the common prefix of two strings, as in a compressor's match search, and a search for a delimiter. */
#include "case.h"
enum { N = 1 << 16 };

KERNEL size_t common(const uint8_t *a, const uint8_t *b, size_t n) {
    size_t i = 0;
    while (i < n && a[i] == b[i]) i++;
    return i;
}

KERNEL const uint8_t *field_end(const uint8_t *p) {
    while (*p != ',' && *p != '\n' && *p != '"') p++;
    return p;
}

static uint64_t run(long rounds) {
    uint8_t *a = malloc(N), *b = malloc(N);
    uint64_t sum = 0;
    for (int i = 0; i < N; i++) {
        a[i] = rng() % 24 && i < N - 1 ? 'a' + rng() % 26 : ",\n\""[rng() % 3];
        b[i] = rng() % 24 ? a[i] : 0;
    }
    for (long r = 0; r < rounds * 24; r++) {
        for (size_t i = r % 64; i < N; i++) i += common(a + i, b + i, N - i), sum += i;
        for (const uint8_t *p = a + r % 64; p < a + N; p++) sum += (p = field_end(p)) - a;
    }
    return sum;
}
