/* Range guard: a dot product of shorts that would saturate at 32 bits, and on quiet signals never does.
   From seed 1000 on the signal is loud, and the bet is always lost. */
#include "case.h"
enum { N = 2048, TAPS = 256 };

KERNEL int32_t correlate(const int16_t *a, const int16_t *b, int n) {
    int32_t sum = 0;
    for (int i = 0; i < n; i++) {
        int64_t next = (int64_t)sum + a[i] * b[i];
        sum = next > INT32_MAX ? INT32_MAX : next < INT32_MIN ? INT32_MIN : next;
    }
    return sum;
}

static uint64_t run(long rounds) {
    int peak = rng_state < 1000 ? 2000 : 32000;
    int16_t *signal = malloc(N * sizeof *signal);
    uint64_t sum = 0;
    for (int i = 0; i < N; i++) signal[i] = (int)(rng() % (2 * peak)) - peak;
    for (long r = 0; r < rounds * 10000; r++) sum += correlate(signal, signal + r % (N - TAPS), TAPS + r % 2 - 1);
    return sum;
}
