/* A lost bet for speculative LICM: with any seed but 1, the "rare" store happens in every iteration. */
#include "case.h"
enum { N = 4096 };

KERNEL void weigh(uint64_t *out, const uint32_t *in, uint64_t *params, long n) {
    for (long i = 0; i < n; i++) {
        if (in[i] == 7) params[i % 3] += i;
        out[i] += in[i] * ((params[0] * 1000003 / (params[1] | 1)) % (params[2] | 1));
    }
}

static uint64_t run(long rounds) {
    int lost = rng_state != 1;
    uint64_t *out = calloc(N + 3, sizeof *out), sum = 0;
    uint32_t *in = malloc(N * sizeof *in);
    for (int i = 0; i < N; i++) in[i] = lost ? 7 : rng() % 2000, out[i + 3] = rng();
    for (long r = 0; r < rounds * 200; r++) weigh(out, in, out + N, N);
    for (int i = 0; i < N; i++) sum = sum * 31 + out[i];
    return sum;
}
