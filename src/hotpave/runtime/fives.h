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
