/* Lockstep: a filter whose sum of floats must keep its order, so only the outer loop can run in vectors. */
#include "case.h"
enum { N = 4096, MOST_TAPS = 64 };

KERNEL void convolve(float *out, const float *in, int count, const float *taps, int tap_count) {
    for (int i = 0; i < count; i++) {
        float sum = 0;
        for (int k = 0; k < tap_count; k++) sum += taps[k] * in[i + k];
        out[i] = sum;
    }
}

static uint64_t run(long rounds) {
    float *in = malloc((N + MOST_TAPS) * sizeof *in), *out = malloc(N * sizeof *out), taps[MOST_TAPS];
    uint64_t sum = 0;
    for (int i = 0; i < N + MOST_TAPS; i++) in[i] = rng() % 1000 / 7.0f;
    for (int i = 0; i < MOST_TAPS; i++) taps[i] = rng() % 1000 / 9.0f;
    for (long r = 0; r < rounds * 100; r++) {
        convolve(out, in, N - r % 16, taps, 20 + r % 41);
        sum = sum * 31 + (uint64_t)out[r % (N - 16)];
    }
    return sum;
}
