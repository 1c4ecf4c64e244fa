/* The clones of one function. cloning/selectors.py writes one of these for each, and reads it in dispatchers. */
#pragma once
#include <stdint.h>

struct feature { /* on AArch64, `leaf` is an entry of the auxiliary vector */
    uint32_t leaf, subleaf, reg, saved_state, bit;
};

struct clone {
    void *code;
    const struct feature *needs;
};

/* Until hotpave_find_usable has run, the arrays hold only clones that need nothing. */
struct clones {
    void *widest;       /* the usable clone that needs the most */
    int64_t usable_count;
    void **usable;
    void **by_number;   /* with `widest` in place of each that this CPU cannot run */
    int64_t count;
    const struct clone *all;
    int64_t has_spare;  /* whether the last is only there for a CPU that can run no other */
    _Alignas(64) uint64_t turn;
};

void hotpave_find_usable(struct clones *clones);
