/* The harness of the kernels that threads.py writes.
 *
 * A second thread counts in every byte that the kernel does not own, and must never lose a count. Chance would
 * seldom run it between a load and the store that puts the loaded bytes back. So the pages start read-only, and
 * the kernel's first store to each waits for one turn of the other thread. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

#include "harness.h"

enum { MOST = 200, REACH = 3 * 4 * MOST + 128, PAGES = 3 };

extern const struct { long width, stride, is_dense, is_real; } shape;
u64 kernel(void *out, void *a, char *mine, void *cell, long n, int k);

/* The array lies around the start of the second page, and the cell in the third. */
static unsigned char *pages, *around[2];
static _Bool is_kernels[2][2 * REACH];
static const long extents[2] = {2 * REACH, 64};
static unsigned char turns;
static sem_t asked, answered;
static _Bool is_open[PAGES];

static void *neighbour(void *unused) {
    for (;; sem_post(&answered)) {
        while (sem_wait(&asked)) {}
        for (int part = 0; part < 2; part++)
            for (long i = 0; i < extents[part]; i++)
                if (!is_kernels[part][i]) around[part][i]++;
        turns++;
    }
}

static void protect(void) {
    for (int page = 0; page < PAGES; page++)
        if (!is_open[page]) mprotect(pages + page * PAGE, PAGE, PROT_READ);
}

static void before_store(int number, siginfo_t *fault, void *context) {
    uintptr_t page = ((uintptr_t)fault->si_addr - (uintptr_t)pages) / PAGE;
    if (page >= PAGES || is_open[page]) _exit(SIGSEGV);
    mprotect(pages, PAGES * PAGE, PROT_READ | PROT_WRITE);
    sem_post(&asked);
    while (sem_wait(&answered)) {}
    is_open[page] = 1;
    protect();
}

static void one_round(int round) {
    long n = training ? 100 + round : round < 40 ? round : next() % MOST, width = shape.width;
    char *a = fenced(0, n, width), *mine = fenced(1, n, 1);
    long first = REACH - next() % (n * shape.stride + 1) * width, style = training ? round % 2 : next() % 4;
    memset(is_kernels, 0, sizeof is_kernels);
    for (long i = 0; i < n; i++) {
        u64 value = 8 + next() % 70;
        if (shape.is_real) ((float *)a)[i] = value;
        else memcpy(a + i * width, &value, width);
        mine[i] = style == 0 ? next() % 2 : style == 1 ? next() % 50 > 0 : style == 2 && next() % 50 == 0;
        if (mine[i] || shape.is_dense) memset(is_kernels[0] + first + i * shape.stride * width, 1, width);
        if (mine[i]) memset(is_kernels[1] + 30, 1, 2);
    }
    turns = 0, memset(around[0], 0, extents[0]), memset(around[1], 0, extents[1]);
    memset(is_open, training, sizeof is_open), protect();
    sum += kernel(around[0] + first, a, mine, around[1] + 30, n, next() % 9);
    mprotect(pages, PAGES * PAGE, PROT_READ | PROT_WRITE);
    for (int part = 0; part < 2; part++)
        for (long i = 0; i < extents[part]; i++)
            sum = sum * 3 + (is_kernels[part][i] ? around[part][i] : around[part][i] != turns);
}

int main(int argc, char **argv) {
    pages = mmap(0, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    around[0] = pages + PAGE - REACH, around[1] = pages + 2 * PAGE;
    sem_init(&asked, 0, 0), sem_init(&answered, 0, 0);
    pthread_t thread;
    pthread_create(&thread, 0, neighbour, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = before_store, .sa_flags = SA_SIGINFO}, 0);
    run_rounds(argv[1]);
}
