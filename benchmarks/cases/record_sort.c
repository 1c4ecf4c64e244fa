/* Sorts records by two keys with qsort. */
#include "case.h"
enum { N = 20000 };

typedef struct {
    double score;
    int group, id;
} Record;

static int by_group_and_score(const void *left, const void *right) {
    const Record *a = left, *b = right;
    if (a->group != b->group) return a->group < b->group ? -1 : 1;
    return (a->score > b->score) - (a->score < b->score);
}

static uint64_t run(long rounds) {
    Record *records = malloc(N * sizeof *records);
    uint64_t sum = 0;
    for (long r = 0; r < rounds * 2; r++) {
        for (int i = 0; i < N; i++) records[i] = (Record){rng() % 100 / 8.0, rng() % 50000, i};
        qsort(records, N, sizeof *records, by_group_and_score);
        for (int i = 0; i < N; i++) sum = sum * 31 + records[i].id;
    }
    return sum;
}
