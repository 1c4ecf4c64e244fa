/* Sorts short arrays by insertion. */
#include "loop.h"

KERNEL void kernel(int *values, int count) {
    for (int next = 1; next < count; next++) {
        int value = values[next], at = next;
        for (; at > 0 && values[at - 1] > value; at--)
            values[at] = values[at - 1];
        values[at] = value;
    }
}

static int values[64];

static unsigned run(void) {
    unsigned sum = 0;
    for (int round = 0; round < 60; round++) {
        int count = 32 + (next_random() & 31);
        for (int at = 0; at < count; at++)
            values[at] = next_random() & 1023;
        kernel(values, count);
        for (int at = 0; at < count; at++)
            sum = sum * 31 + values[at];
    }
    return sum;
}
