/* Lost bets for variable migration. With any seed but 1, the input begins in the writer's own fields in one
   half of the rounds, and in the other half the "rare" flush happens after every byte. */
#include "case.h"
enum { N = 4096 };
struct writer { uint8_t *out; uint32_t length, limit, a, b; };
struct arena { struct writer writer; uint8_t after[N]; };

static void forget(struct writer *w) { w->length = 0; }
void (*volatile flush)(struct writer *) = forget;

KERNEL void emit(struct writer *w, const uint8_t *in, long n) {
    for (long i = 0; i < n; i++) {
        uint8_t byte = in[i] ^ 0x5a;
        w->out[w->length++] = byte;
        w->a += byte;
        w->b += w->a;
        if (w->length >= w->limit) flush(w);
    }
}

struct arena *volatile shared;

static uint64_t run(long rounds) {
    static uint8_t out[N];
    int lost = rng_state != 1;
    struct arena *arena = shared = calloc(1, sizeof *arena);
    for (int i = 0; i < N; i++) arena->after[i] = rng();
    for (long r = 0; r < rounds * 200; r++) {
        /* The input begins after the pointer's bytes, which differ from run to run. */
        const uint8_t *in = lost && r % 2 ? (uint8_t *)&arena->writer.length : arena->after;
        arena->writer.out = out;
        arena->writer.limit = lost && r % 2 == 0 ? 1 : 1000;
        emit(&shared->writer, in, N - r % 8);
    }
    return (uint64_t)arena->writer.a << 32 | arena->writer.b;
}
