"""A program in which A and B are both hot, and both lead into C."""

# Its arguments are the rounds, and how many of them go one way before they turn to the other.
SOURCE = r"""
#include <stdio.h>
#include <stdlib.h>
volatile unsigned a, b, c;

__attribute__((noinline)) void unusual(unsigned x) { printf("unusual %u\n", x); }

__attribute__((noinline)) unsigned join(unsigned x, int way) {
    if (way) {
        a += x; a ^= 5; a += 3;
    } else {
        b *= x; b -= 7; b <<= 1;
    }
    c += x; c ^= x >> 3; c *= 5; c -= x; c ^= c >> 7;
    return c;
}

__attribute__((noinline)) unsigned guarded(unsigned x) {
    if (x == 123456789) {
#pragma unroll
        for (int i = 0; i < 16; i++) unusual(a * i + b);
        c++;
    }
    return x + c;
}

int main(int argc, char **argv) {
    unsigned rounds = atoi(argv[1]), stretch = atoi(argv[2]), sum = argc > 3 ? guarded(atoi(argv[3])) : 0;
    for (unsigned i = 0; i < rounds; i++) sum += join(i, i / stretch % 2) + guarded(i);
    printf("%u %u %u\n", sum, a, b);
}
"""
