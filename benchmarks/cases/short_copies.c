/* Expands back references of a few bytes each, as a decompressor does. Some overlap their source. */
#include "case.h"
enum { N = 1 << 15, WINDOW = 4096, LONGEST = 24 };
typedef struct { uint16_t distance, length; } Match;

KERNEL uint8_t *expand(uint8_t *out, const Match *matches, int n) {
    for (int i = 0; i < n; i++) {
        const uint8_t *from = out - matches[i].distance;
        for (int left = matches[i].length; left; left--) *out++ = *from++;
    }
    return out;
}

static uint64_t run(long rounds) {
    uint8_t *text = malloc(WINDOW + N * LONGEST);
    Match *matches = malloc(N * sizeof *matches);
    uint64_t sum = 0;
    for (int i = 0; i < WINDOW; i++) text[i] = rng();
    for (int i = 0; i < N; i++) matches[i] = (Match){1 + rng() % WINDOW, 3 + rng() % (1 + rng() % (LONGEST - 3))};
    for (long r = 0; r < rounds * 12; r++) {
        text[r % WINDOW] = r;
        sum = sum * 3 + expand(text + WINDOW, matches + r % 64, N - 64)[-1];
    }
    return sum;
}
