/* The powers of five that fit in 63 bits. Ten to the power n is FIVES[n] << n. */
#pragma once
#include "glibc.h"

typedef unsigned __int128 Wide;

enum { MOST_FIVES = 27 };
#define FOUR_FROM(n) n, n * 5, n * 25, n * 125
static const uint64_t FIVES[MOST_FIVES + 1] = {
    FOUR_FROM(1),
    FOUR_FROM(625),
    FOUR_FROM(390625),
    FOUR_FROM(244140625ull),
    FOUR_FROM(152587890625ull),
    FOUR_FROM(95367431640625ull),
    FOUR_FROM(59604644775390625ull),
};

/* The quotient must fit. With `/`, this would call libgcc, which the program's link may lack. */
HELPER uint64_t divide(Wide dividend, uint64_t divisor) {
#ifdef __x86_64__
    uint64_t high = dividend >> 64, low = dividend;
    /* It is volatile because it traps where its callers do not reach it. */
    __asm__ volatile("divq %2" : "+a"(low), "+d"(high) : "r"(divisor));
    return low;
#else
    /* Knuth's long division, with digits of 32 bits. The guess at each is at most two too large. */
    int zeros = __builtin_clzll(divisor);
    dividend <<= zeros, divisor <<= zeros;
    uint64_t rest = dividend >> 64, quotient = 0;
    for (int place = 32; place >= 0; place -= 32) {
        uint64_t digit = rest / (divisor >> 32);
        if (digit > UINT32_MAX) digit = UINT32_MAX;
        __int128 left = ((Wide)rest << 32 | (uint32_t)(dividend >> place)) - (Wide)digit * divisor;
        /* LLVM would make a division of a loop. */
        if (left < 0) left += divisor, digit--;
        if (left < 0) left += divisor, digit--;
        rest = left, quotient = quotient << 32 | digit;
    }
    return quotient;
#endif
}
