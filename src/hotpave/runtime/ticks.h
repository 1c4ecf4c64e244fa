/* The processor's own clock, and cheap random numbers. Neither touches errno or the floating-point flags. */
#pragma once
#include <stdint.h>

static inline int64_t hotpave_ticks(void) {
#ifdef __x86_64__
    uint32_t low, high;
    __asm__ volatile("lfence; rdtsc; lfence" : "=a"(low), "=d"(high) : : "memory");
    return (int64_t)((uint64_t)high << 32 | low);
#else
    int64_t ticks;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks) : : "memory");
    return ticks;
#endif
}

/* Roughly: this only sizes samples. */
static inline int64_t hotpave_microseconds(int64_t count) {
#ifdef __x86_64__
    return count * 3000;
#else
    int64_t hertz;
    __asm__("mrs %0, cntfrq_el0" : "=r"(hertz));
    return count * hertz / 1000000 + 1;
#endif
}

/* A number below `limit`, which looks random over successive seeds. */
static inline int64_t hotpave_scatter(uint64_t seed, int64_t limit) {
    for (int round = 0; round < 3; round++) seed = (seed ^ seed >> 29) * 0x9e3779b97f4a7c15u;
    return (int64_t)((seed >> 32) * (uint64_t)limit >> 32);
}

static inline int64_t hotpave_clamp(int64_t value, int64_t least, int64_t most) {
    return value < least ? least : value > most ? most : value;
}
