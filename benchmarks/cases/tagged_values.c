/* Store forwarding: a value's fields are set one by one, and then the whole value is copied. */
#include "case.h"
enum { N = 4096, SLOTS = 16 };
struct value { int32_t tag; int64_t number; };

KERNEL uint64_t evaluate(struct value *slots, const uint8_t *code, long n) {
    for (long i = 0; i < n; i += 2) {
        struct value *from = slots + code[i], *to = slots + code[i + 1];
        slots[SLOTS].number = from->number + i;
        slots[SLOTS].tag = from->tag ^ 1;
        from = slots + SLOTS - (code[i] >> 7);
#ifdef BY_HAND
        to->tag = from->tag, to->number = from->number;
#else
        *to = *from;
#endif
    }
    return slots[code[n - 1]].number + slots[code[n - 1]].tag;
}

static uint64_t run(long rounds) {
    static struct value slots[SLOTS + 1];
    static uint8_t code[N];
    uint64_t sum = 0;
    /* Each step reads what the one before it wrote. */
    for (int i = 1; i < N; i++) code[i] = i % 2 ? rng() % SLOTS : code[i - 1];
    for (long r = 0; r < rounds * 200; r++) sum = sum * 3 + evaluate(slots, code, N);
    return sum;
}
