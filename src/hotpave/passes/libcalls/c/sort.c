/* A merge sort for one comparator and one element SIZE, which asks the comparator what glibc's qsort would ask it:
   about the same elements, at the same addresses. So ties, and even an inconsistent comparator, give the same order.

   With UNPREDICTABLE, a merge has no branch on the comparator's answer. With PAIRED, two merges run side by side,
   which hides the latency of each but interleaves their questions. */
#include <stdbool.h>
#include <stddef.h>

#include "copy.h"

#define INLINE static inline __attribute__((always_inline))
#define APART __attribute__((noinline))

int hotpave_comparator(const void *, const void *);
void *malloc(size_t);
void free(void *);
/* ISO C lets a program use the name `sysconf` for something else. */
long sysconf(int) __asm__("__sysconf");
int *__errno_location(void);

/* As in glibc, large elements stay where they are until pointers to them have been sorted. */
enum { IS_INDIRECT = SIZE > 32, STEP = IS_INDIRECT ? sizeof(char *) : SIZE };
enum { STACK_BYTES = 1024, SURELY_FITS = 1 << 20, PAGE_SIZE_NAME = 30, PHYSICAL_PAGES_NAME = 85 };

typedef struct {
    char *start, *left, *middle, *right, *end, *spare, *out;
} Merge;

INLINE bool is_after(char *left, char *right) {
    return (IS_INDIRECT ? hotpave_comparator(*(char **)left, *(char **)right) : hotpave_comparator(left, right)) > 0;
}

INLINE Merge begin(char *start, size_t count, char *spare) {
    char *middle = start + count / 2 * STEP;
    return (Merge){start, start, middle, middle, start + count * STEP, spare, spare};
}

INLINE bool is_open(const Merge *merge) { return merge->left != merge->middle && merge->right != merge->end; }

INLINE void step(Merge *merge) {
    bool after = is_after(merge->left, merge->right);
#if UNPREDICTABLE
    __builtin_memcpy_inline(merge->out, __builtin_unpredictable(after) ? merge->right : merge->left, STEP);
    merge->right += after * STEP;
    merge->left += !after * STEP;
#else
    if (after) {
        __builtin_memcpy_inline(merge->out, merge->right, STEP);
        merge->right += STEP;
        /* It keeps LLVM from making selects of the two arms. */
        __asm__ volatile("");
    } else {
        __builtin_memcpy_inline(merge->out, merge->left, STEP);
        merge->left += STEP;
    }
#endif
    merge->out += STEP;
}

/* What remains of the right half is in its place already. */
INLINE void finish(Merge *merge) {
    while (is_open(merge)) step(merge);
    copy(merge->out, merge->left, merge->middle - merge->left);
    copy(merge->start, merge->spare, merge->right - merge->start);
}

INLINE void exchange_if(bool condition, char *left) {
    char low[STEP], high[STEP];
    __builtin_memcpy_inline(low, left + condition * STEP, STEP);
    __builtin_memcpy_inline(high, left + !condition * STEP, STEP);
    __builtin_memcpy_inline(left, low, STEP);
    __builtin_memcpy_inline(left + STEP, high, STEP);
}

INLINE void sort_two(char *start) { exchange_if(is_after(start, start + STEP), start); }

static APART void sort(char *start, size_t count, char *spare);

#if PAIRED
/* Sorts each of the two halves. */
static APART void sort_halves(char *start, size_t count, char *spare) {
    size_t half = count / 2, offset = half * STEP;
    if (half < 3) {
        if (half == 2) sort_two(start);
        if (count - half == 2) sort_two(start + offset);
        if (count - half == 3) sort(start + offset, 3, spare);
        return;
    }
    sort_halves(start, half, spare);
    sort_halves(start + offset, count - half, spare);
    Merge first = begin(start, half, spare), second = begin(start + offset, count - half, spare + offset);
    while (is_open(&first) && is_open(&second)) step(&first), step(&second);
    finish(&first);
    finish(&second);
}
#else
INLINE void sort_half(char *start, size_t count, char *spare) {
    if (count > 2) sort(start, count, spare);
    if (count == 2) sort_two(start);
}

INLINE void sort_halves(char *start, size_t count, char *spare) {
    sort_half(start, count / 2, spare);
    sort_half(start + count / 2 * STEP, count - count / 2, spare);
}
#endif

static APART void sort(char *start, size_t count, char *spare) {
    sort_halves(start, count, spare);
    Merge merge = begin(start, count, spare);
    finish(&merge);
}

/* Follows each cycle of the permutation, so that every element moves once. */
INLINE void arrange(char *elements, size_t count, char **sources, char *held) {
    for (size_t first = 0; first < count; first++) {
        char *origin = elements + first * SIZE;
        if (sources[first] == origin) continue;
        copy(held, origin, SIZE);
        for (size_t hole = first;;) {
            char *source = sources[hole];
            sources[hole] = elements + hole * SIZE;
            copy(sources[hole], source == origin ? held : source, SIZE);
            if (source == origin) break;
            hole = (size_t)(source - elements) / SIZE;
        }
    }
}

/* Where glibc would not get or not take the memory, it sorts in another way. That is left to it. */
INLINE char *allocate(size_t bytes) {
    /* LLVM believes that malloc leaves it alone. */
    volatile int *error = __errno_location();
    int before = *error;
    bool fits = bytes < SURELY_FITS || (long)bytes / sysconf(PAGE_SIZE_NAME) < sysconf(PHYSICAL_PAGES_NAME) / 4;
    char *memory = fits ? malloc(bytes) : NULL;
    *error = before;
    return memory;
}

APART bool fast_qsort(char *elements, size_t count) {
    if (count < 2) return true;
    _Alignas(16) char local[STACK_BYTES];
    size_t bytes = IS_INDIRECT ? 2 * count * STEP + SIZE : count * SIZE;
    char *spare = bytes < STACK_BYTES ? local : allocate(bytes);
    if (!spare) return false;
    if (IS_INDIRECT) {
        char **pointers = (char **)spare + count;
        for (size_t index = 0; index < count; index++) pointers[index] = elements + index * SIZE;
        sort((char *)pointers, count, spare);
        arrange(elements, count, pointers, (char *)(pointers + count));
    } else {
        sort(elements, count, spare);
    }
    if (spare != local) free(spare);
    return true;
}
