/* Compares strings that share a prefix of random length. */
#include "loop.h"

KERNEL int kernel(const unsigned char *left, const unsigned char *right) {
    while (*left && *left == *right)
        left++, right++;
    return *left - *right;
}

static unsigned char strings[32][65];

static unsigned run(void) {
    for (int row = 0; row < 32; row++) {
        for (int at = 0; at < 64; at++)
            strings[row][at] = 'a' + (at & 15);
        strings[row][next_random() & 63] = 'A' + (next_random() & 15);
    }
    unsigned sum = 0;
    for (int round = 0; round < 2000; round++)
        sum = sum * 31 + kernel(strings[next_random() & 31], strings[next_random() & 31]);
    return sum;
}
