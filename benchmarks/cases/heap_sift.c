/* Predication: which child of a heap's node is the smaller is a coin toss. */
#include "case.h"
enum { N = 1 << 12 };

struct event {
    uint32_t time, id;
};

KERNEL void sift_down(struct event *heap, long n, struct event moving) {
    long hole = 0;
    for (long child; (child = 2 * hole + 1) < n; hole = child) {
        if (child + 1 < n && heap[child + 1].time < heap[child].time) child++;
        if (moving.time <= heap[child].time) break;
        heap[hole] = heap[child];
    }
    heap[hole] = moving;
}

static uint64_t run(long rounds) {
    struct event *heap = malloc(N * sizeof *heap);
    uint64_t sum = 0;
    for (uint32_t i = 0; i < N; i++) heap[i] = (struct event){i * 16, i};
    for (long r = 0; r < rounds * 60000; r++) {
        struct event next = heap[0];
        sum = sum * 31 + next.id;
        next.time += rng() % (N * 16);
        sift_down(heap, N, next);
    }
    return sum;
}
