/* Looks up keys in a sorted array; a third of them are there. */
#include "loop.h"

KERNEL int kernel(const int *sorted, int count, int key) {
    int low = 0, high = count - 1;
    while (low <= high) {
        int middle = (low + high) >> 1;
        if (sorted[middle] == key)
            return middle;
        if (sorted[middle] < key)
            low = middle + 1;
        else
            high = middle - 1;
    }
    return -1;
}

static int table[1365];

static unsigned run(void) {
    for (int at = 0; at < 1365; at++)
        table[at] = 3 * at + (next_random() & 1);
    unsigned sum = 0;
    for (int round = 0; round < 4000; round++)
        sum = sum * 31 + kernel(table, 1365, next_random() & 4095);
    return sum;
}
