/* What the harnesses share. A harness is the main program of one generator's kernels, and hotpave never sees it.
 *
 * Its argument is a seed. Seed 1 is the training input, which is tame. */
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

typedef uint64_t u64;
enum { PAGE = 65536 };

static u64 state, sum;
static int training;

static u64 next(void) {
    state += 0x9e3779b97f4a7c15u;
    u64 mixed = (state ^ state >> 31) * 0xbf58476d1ce4e5b9u;
    return mixed ^ mixed >> 29;
}

static int now_and_then(int odds) { return !training && next() % odds == 0; }

static u64 awkward(void) {
    static const int edges[] = {0, 1, 2, 7, 8, 15, 16, 31, 32, 63};
    u64 near = ((u64)1 << edges[next() % 10]) + next() % 3 - 1;
    return next() % 4 == 0 ? next() >> next() % 64 : next() % 3 ? near : -near;
}

static void absorb(const void *from, long bytes) {
    for (const u64 *word = from; bytes > 0; bytes -= 8) sum = (sum ^ sum >> 29) * 1000003 + *word++;
}

/* Fences lie on both sides of each area. */
static char *area(int which) {
    static char *pages;
    if (!pages) {
        pages = mmap(0, 13 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (int i = 1; i < 13; i += 2) mprotect(pages + i * PAGE, PAGE, PROT_READ | PROT_WRITE);
    }
    return pages + (1 + 2 * which) * PAGE;
}

static char *fenced(int which, long count, long width) {
    long spare = PAGE - count * width, choice = training ? 0 : next() % 4;
    return area(which) + (choice == 0 ? 4096 - next() % 80 * width : choice == 1 ? 0 : spare);
}

static void one_round(int round);

static void run_rounds(const char *seed) {
    state = strtoull(seed, 0, 10);
    training = state == 1;
    for (int round = 0; round < (training ? 64 : 160); round++) {
        one_round(round);
        printf("%d %llx\n", round, (unsigned long long)sum);
    }
}
