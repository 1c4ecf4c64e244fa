/* Finds the clones that this CPU can run, and takes turns among them. */
#include "clones.h"
#include "ticks.h"

#ifdef __x86_64__
#include <cpuid.h>

static int has(const struct feature *feature) {
    unsigned words[4], saved, unused;
    if (feature->saved_state) {
        if (!__get_cpuid(1, words, words + 1, words + 2, words + 3) || !(words[2] & bit_OSXSAVE)) return 0;
        __asm__ volatile("xgetbv" : "=a"(saved), "=d"(unused) : "c"(0));
        if ((saved & feature->saved_state) != feature->saved_state) return 0;
    }
    return __get_cpuid_count(feature->leaf, feature->subleaf, words, words + 1, words + 2, words + 3) &&
           words[feature->reg] >> feature->bit & 1;
}
#else
#include <sys/auxv.h>

static int has(const struct feature *feature) { return getauxval(feature->leaf) >> feature->bit & 1; }
#endif

/* How many features it needs, or -1 if one is missing. */
static int64_t width(const struct clone *clone) {
    int64_t count = 0;
    for (; clone->needs[count].leaf; count++)
        if (!has(clone->needs + count)) return -1;
    return count;
}

void hotpave_find_usable(struct clones *clones) {
    int64_t usable = 0, widest = -1;
    for (int64_t number = 0; number < clones->count; number++) {
        const struct clone *clone = clones->all + number;
        int64_t needs = clones->has_spare && number == clones->count - 1 && usable ? -1 : width(clone);
        clones->by_number[number] = needs < 0 ? 0 : clone->code;
        if (needs >= 0) clones->usable[usable++] = clone->code;
        if (needs > widest) widest = needs, clones->widest = clone->code;
    }
    clones->usable_count = usable;
    for (int64_t number = 0; number < clones->count; number++)
        if (!clones->by_number[number]) clones->by_number[number] = clones->widest;
}

void *hotpave_round_robin(struct clones *clones) {
    return clones->usable[__atomic_fetch_add(&clones->turn, 1, __ATOMIC_RELAXED) % (uint64_t)clones->usable_count];
}

void *hotpave_random(struct clones *clones) {
    static _Thread_local uint64_t seed;
    if (!seed) seed = (uint64_t)hotpave_ticks() << 20 ^ (uintptr_t)&seed;
    return clones->usable[hotpave_scatter(++seed, clones->usable_count)];
}

void *hotpave_numbered(struct clones *clones, int number) {
    return number >= 0 && number < clones->count ? clones->by_number[number] : clones->widest;
}
