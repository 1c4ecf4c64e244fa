/* Times functions that are cloned against twins that are not, in alternating batches. Prints ns a call. */
#include <stdio.h>
#include <time.h>

#define APART __attribute__((noinline, aligned(64)))

unsigned char image[64][64];

#define EDGES(name)                                                                 \
    APART unsigned name(unsigned seed) {                                            \
        for (int y = 1; y < 63; y++)                                                \
            for (int x = 1; x < 63; x++)                                            \
                seed = seed * 33 ^ (image[y][x - 1] - image[y][x + 1] + image[y - 1][x]); \
        return seed;                                                                \
    }
#define TINY(name) \
    APART unsigned name(unsigned seed) { return seed * 5 + image[0][seed & 1]; }

EDGES(long_plain)
EDGES(round_robin)
TINY(tiny_plain)
TINY(cpu)
TINY(adaptive)

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

volatile unsigned sink;

/* The calls do not wait for each other's results, so a selector's cost cannot hide behind that wait. */
#define BATCH(name, calls)                                    \
    APART static void batch_of_##name(void) {                 \
        double began = now();                                 \
        for (unsigned i = 0; i < calls; i++) sink = name(i);  \
        printf(#name " %f\n", (now() - began) / calls);       \
    }
BATCH(long_plain, 500)
BATCH(round_robin, 500)
BATCH(tiny_plain, 1000000)
BATCH(cpu, 1000000)
BATCH(adaptive, 1000000)

int main(int count, char **arguments) {
    for (int i = 0; i < 64 * 64; i++) image[i / 64][i % 64] = i * i >> count;
    for (int round = 0; round < 60; round++) {
        batch_of_long_plain(), batch_of_round_robin();
        batch_of_tiny_plain(), batch_of_cpu(), batch_of_adaptive();
    }
}
