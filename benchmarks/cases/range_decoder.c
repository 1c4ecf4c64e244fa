/* Predication: a binary range decoder branches on each bit, and its next probability depends on that bit. */
#include "case.h"
enum { N = 1 << 16, PRECISION = 11, ADAPTATION = 5 };

struct decoder {
    const uint8_t *next;
    uint32_t range, code;
};

static inline unsigned decode_bit(struct decoder *d, uint16_t *probability) {
    if (d->range < 1u << 24) d->range <<= 8, d->code = d->code << 8 | *d->next++;
    uint32_t bound = (d->range >> PRECISION) * *probability;
    if (d->code < bound) {
        d->range = bound;
        *probability += ((1 << PRECISION) - *probability) >> ADAPTATION;
        return 0;
    }
    d->range -= bound, d->code -= bound;
    *probability -= *probability >> ADAPTATION;
    return 1;
}

KERNEL void decode(uint8_t *out, long n, const uint8_t *in, uint16_t *model) {
    struct decoder d = {in + 3, UINT32_MAX, in[0] << 16 | in[1] << 8 | in[2]};
    for (long i = 0; i < n; i++) {
        unsigned node = 1;
        while (node < 256) node = 2 * node + decode_bit(&d, &model[node]);
        out[i] = (uint8_t)node;
    }
}

static uint64_t run(long rounds) {
    uint8_t *in = malloc(8 * N), *out = malloc(N);
    uint16_t model[256];
    uint64_t sum = 0;
    for (int i = 0; i < 8 * N; i++) in[i] = (uint8_t)rng();
    for (long r = 0; r < rounds * 2; r++) {
        for (int i = 0; i < 256; i++) model[i] = 1 << (PRECISION - 1);
        decode(out, N, in + rng() % N, model);
        sum = sum * 31 + out[rng() % N];
    }
    return sum;
}
