/* Speculative LICM: the gain is a chain of libm calls whose input changes only on a rare path. */
#include <math.h>

#include "case.h"
enum { N = 4096 };
struct tone { double phase, decay; };

static inline double gain(const struct tone *t) {
    return exp(-t->decay * sin(t->phase)) * pow(1.5 + cos(t->phase), t->decay) + log1p(atan(t->decay));
}

KERNEL void mix(double *out, const int16_t *in, struct tone *t, long n) {
#ifdef BY_HAND
    if ((char *)(out + n) <= (char *)t || (char *)(t + 1) <= (char *)out) {
        double g = gain(t);
        for (long i = 0; i < n; i++) {
            if (__builtin_expect(in[i] == 0, 0)) t->phase += 0.125, g = gain(t);
            out[i] = in[i] * g;
        }
        return;
    }
#endif
    for (long i = 0; i < n; i++) {
        if (in[i] == 0) t->phase += 0.125;
        out[i] = in[i] * gain(t);
    }
}

static uint64_t run(long rounds) {
    double *out = malloc(N * sizeof *out), sum = 0;
    int16_t *in = malloc(N * sizeof *in);
    struct tone tone = {0.5, 0.25 + rng() % 100 / 400.0};
    for (int i = 0; i < N; i++) in[i] = (int)(rng() % 2000) - 1000;
    for (long r = 0; r < rounds * 40; r++) {
        mix(out, in, &tone, N);
        sum += fabs(out[r % N]);
    }
    return sum * 1000;
}
