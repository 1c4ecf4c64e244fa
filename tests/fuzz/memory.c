/* The harness of the kernels that memory.py writes, which says what it promises them. */
#include <unistd.h>

#include "harness.h"

enum { MOST = 300, ROW_BYTES = 4096, ARCH_SET_GS = 0x1001, MIB = 1 << 20 };

extern const struct { long gap; } shape;
u64 kernel(void *out, void *marks, float *in, uintptr_t cell, uint32_t *words, char *rows, char *text, char *other,
           long n, u64 k);

int arch_prctl(int, void *);

static uint32_t words[2 * MOST], *heap;
static uintptr_t words_address;
static char *rows;

/* The text starts anywhere in its block. */
static char *string(char **block, const char *like) {
    long skipped = next() % 8, length = training ? 9 + next() % 60 : next() % 70;
    char *text = (*block = malloc(skipped + length + 1)) + skipped;
    for (long i = 0; i < length; i++) text[i] = like && *like && next() % 50 ? *like++ : 'a' + next() % 26;
    text[length] = 0;
    return text;
}

static void one_round(int round) {
    long n = training ? 200 + round : round < 40 ? round / 4 : next() % (MOST - 9);
    float *in = (float *)fenced(0, n, sizeof *in);
    for (long i = 0; i < n; i++) in[i] = next() % 1000 / 37.0;
    for (long i = 0; i < 2 * MOST + 16; i++) heap[i] = next() % 1000;
    for (long i = 0; i < 2 * MOST; i++) words[i] = 8 + next() % 1000;
    uint32_t *marks = heap + 8, *out = now_and_then(2) ? marks - next() % 2 * (next() % 8) : marks + MOST;
    long cell = now_and_then(2) ? next() % (n + 1) : MOST + 5;
    for (long i = -shape.gap; i < 0; i++) *(float *)(rows + i * ROW_BYTES) = next() % 99;
    long hole = n < shape.gap ? (shape.gap - n) * ROW_BYTES : 0;
    char *blocks[2], *text = string(blocks, 0), *other = string(blocks + 1, text);
    mprotect(rows - hole, hole, PROT_NONE);
    sum += kernel(out, marks, in, words_address + 4 * cell, words, rows, text, other, n, now_and_then(2) ? 'e' : '=');
    mprotect(rows - hole, hole, PROT_READ | PROT_WRITE);
    for (long i = 0; i < n; i++) absorb(rows + i * ROW_BYTES, 8);
    absorb(heap, 4 * (2 * MOST + 16)), absorb(words, sizeof words);
    free(blocks[0]), free(blocks[1]);
}

static long mapped_bytes(void) {
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    fscanf(file, "%ld", &pages), fclose(file);
    return pages * getpagesize();
}

/* Large blocks go back to the system although small ones lie between them. It is cheaper not to touch them. */
static void free_large_blocks(void) {
    static void *volatile large[40], *volatile small;
    long before = mapped_bytes();
    for (int i = 0; i < 40; i++) large[i] = malloc(16 * MIB), small = malloc(4096);
    for (int i = 0; i < 40; i++) free(large[i]);
    printf("%s\n", mapped_bytes() - before < 256 * MIB ? "given back" : "kept");
}

int main(int argc, char **argv) {
    heap = malloc(4 * (2 * MOST + 16));
    rows = (char *)mmap(0, PAGE + MOST * ROW_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + PAGE;
#ifdef __x86_64__
    if (arch_prctl(ARCH_SET_GS, words)) return 1;
#else
    words_address = (uintptr_t)words;
#endif
    run_rounds(argv[1]);
    /* With heap tagging, malloc would touch every byte. */
    if (!training && !getenv("GLIBC_TUNABLES")) free_large_blocks();
}
