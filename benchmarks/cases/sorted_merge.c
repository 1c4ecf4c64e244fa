/* Predication: which of two sorted runs holds the next record is a coin toss. */
#include "case.h"
enum { N = 1 << 16 };

struct record {
    uint32_t key, payload;
};

KERNEL void merge(struct record *out, const struct record *a, long m, const struct record *b, long n) {
    long i = 0, j = 0;
    while (i < m && j < n) {
        if (b[j].key < a[i].key)
            *out++ = b[j++];
        else
            *out++ = a[i++];
    }
    memcpy(out, a + i, (m - i) * sizeof *a);
    memcpy(out + (m - i), b + j, (n - j) * sizeof *b);
}

static uint64_t run(long rounds) {
    struct record *a = malloc(N * sizeof *a), *b = malloc(N * sizeof *b), *out = malloc(2 * N * sizeof *out);
    uint64_t sum = 0;
    for (uint32_t i = 0, x = 0, y = 0; i < N; i++) {
        a[i] = (struct record){x += rng() % 100, i};
        b[i] = (struct record){y += rng() % 100, ~i};
    }
    for (long r = 0; r < rounds * 8; r++) {
        long skip = rng() % 1000;
        merge(out, a + skip, N - skip, b, N);
        sum = sum * 31 + out[rng() % N].payload;
    }
    return sum;
}
