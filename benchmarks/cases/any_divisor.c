/* Division by an invariant: the number of buckets differs from call to call, and is a field that the stores
   might overwrite. From seed 1000 on there are too few keys in a call to repay the reciprocal. */
#include "case.h"
enum { N = 4096 };
struct table { uint32_t salt, buckets; };

KERNEL void place(const struct table *table, const uint32_t *keys, uint32_t *places, long n) {
    for (long i = 0; i < n; i++) places[i] = (keys[i] ^ table->salt) % table->buckets;
}

static uint64_t run(long rounds) {
    long n = rng_state < 1000 ? N : 6;
    uint32_t *keys = malloc(N * sizeof *keys), *places = malloc(N * sizeof *places);
    struct table *table = malloc(sizeof *table);
    uint64_t sum = 0;
    for (int i = 0; i < N; i++) keys[i] = rng();
    for (long r = 0; r < rounds * 200 * (N / n); r++) {
        table->salt = r, table->buckets = 1 + rng();
        place(table, keys, places, n);
        sum += places[r & 3];
    }
    return sum;
}
