/* Intersects two sorted arrays. */
#include "loop.h"

KERNEL int kernel(const int *left, int left_count, const int *right, int right_count, int *common) {
    int count = 0;
    for (int i = 0, j = 0; i < left_count && j < right_count;) {
        if (left[i] < right[j])
            i++;
        else if (left[i] > right[j])
            j++;
        else
            common[count++] = left[i++], j++;
    }
    return count;
}

static int left[512], right[512], common[512];

static unsigned run(void) {
    for (int at = 1; at < 512; at++) {
        left[at] = left[at - 1] + 1 + (next_random() & 7);
        right[at] = right[at - 1] + 1 + (next_random() & 7);
    }
    unsigned sum = 0;
    for (int round = 0; round < 60; round++) {
        int count = kernel(left, 256 + (next_random() & 255), right, 256 + (next_random() & 255), common);
        sum = sum * 31 + count + common[count >> 1];
    }
    return sum;
}
