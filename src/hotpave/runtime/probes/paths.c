/* Counts every path of up to five machine blocks, in a hash table of HOTPAVE_SLOTS entries in the counters.

   The blocks that a call of a function has just been through are kept in a shadow of the stack. The stack
   pointer is the same at both ends of an edge, and differs between threads, callees and signal handlers, so
   each has a history of its own with no thread-local storage. */
#include <stdint.h>

#include "syscall.h"

#define FRESH (1u << 30)
#define SHADOW_WORDS (1u << 20)
#define LONGEST_SEARCH 64
#define GOLDEN 0x9e3779b97f4a7c15u

/* layout/paths.py mirrors this. The entry after the last counts what found no room. */
struct path {
    uint64_t key, history, count;
    uint32_t site, switches;
};
extern struct path hotpave_counters[HOTPAVE_SLOTS + 1] __attribute__((visibility("hidden")));

static uint64_t shadow[SHADOW_WORDS];
static uint16_t last_predecessor[SHADOW_WORDS];

#ifdef __x86_64__
#define PROBE __attribute__((preserve_most, target("general-regs-only"))) static
#else
#define PROBE __attribute__((target("+nofp+nosimd,no-outline-atomics"))) static
#endif
#define INLINE __attribute__((always_inline)) PROBE

/* Stacks lie a multiple of a large power of two apart, so the high bits are mixed in. */
#define HISTORY(stack) shadow[((stack >> 3) + ((stack >> 23) * GOLDEN >> 40)) % SHADOW_WORDS]

static char has_one_core;

__attribute__((constructor(1))) static void count_cores(void) {
    static uint64_t allowed[16];
    int cores = 0;
    hotpave_syscall(__NR_sched_getaffinity, 0, sizeof allowed, (long)allowed, 0, 0, 0);
    for (int word = 0; word < 16; word++) cores += __builtin_popcountll(allowed[word]);
    has_one_core = cores == 1;
}

/* A locked instruction doubles the cost of a probe, and on one core nothing can come between the halves of one. */
INLINE void increment(uint64_t *count) {
#ifdef __x86_64__
    if (__builtin_expect(has_one_core, 1)) {
        __asm__("incq %0" : "+m"(*count));
        return;
    }
#endif
    __atomic_fetch_add(count, 1, __ATOMIC_RELAXED);
}

INLINE uint64_t key_of(uint32_t site, uint64_t history) {
    uint64_t mixed = history * GOLDEN;
    return ((mixed ^ mixed >> 32) + site) * GOLDEN | 1;
}

INLINE struct path *slot(uint64_t key, uint32_t step) {
    return &hotpave_counters[((key >> 40) + step) % HOTPAVE_SLOTS];
}

PROBE __attribute__((noinline)) struct path *search(uint32_t site, uint64_t history) {
    uint64_t key = key_of(site, history);
    for (uint32_t step = 0; step < LONGEST_SEARCH; step++) {
        struct path *path = slot(key, step);
        uint64_t found = __atomic_load_n(&path->key, __ATOMIC_RELAXED);
        if (!found && __atomic_compare_exchange_n(&path->key, &found, key, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
            path->history = history;
            path->site = site;
            return path;
        }
        if (found == key) return path;
    }
    return &hotpave_counters[HOTPAVE_SLOTS];
}

PROBE __attribute__((used)) void enter(uint32_t marked_site, uint64_t stack) {
    uint32_t site = marked_site & ~FRESH;
    uint64_t history = HISTORY(stack) & ((uint64_t)(marked_site / FRESH) - 1);
    HISTORY(stack) = history << 16 | (uint16_t)site;

    uint64_t key = key_of(site, history);
    struct path *path = slot(key, 0);
    if (__builtin_expect(__atomic_load_n(&path->key, __ATOMIC_RELAXED) != key, 0)) path = search(site, history);
    increment(&path->count);
    path->switches += last_predecessor[site % SHADOW_WORDS] != (uint16_t)history;
    last_predecessor[site % SHADOW_WORDS] = (uint16_t)history;
}

/* At the end of a block that moved the stack pointer or made a call, the history may be another's. */
PROBE __attribute__((used)) void resume(uint32_t site, uint64_t stack) {
    if ((uint16_t)HISTORY(stack) != (uint16_t)site) HISTORY(stack) = (uint16_t)site;
}

/* What the probes call. Every register and flag is preserved, and an unwinder stops here. */
#define ENTRY(name, code)                                                                                     \
    __asm__(".pushsection .text\n .p2align 4\n .globl hotpave_path_" #name "\n .hidden hotpave_path_" #name   \
            "\n hotpave_path_" #name ":\n .cfi_startproc\n" code "\n .cfi_endproc\n .popsection");

#ifdef __x86_64__
#define TRAMPOLINE(name)                                                                                      \
    ENTRY(name, ".cfi_undefined rip\n push %rax\n seto %al\n lahf\n push %r11\n push %rdi\n push %rsi\n"      \
                "mov 40(%rsp), %edi\n mov %rsp, %rsi\n call " #name "\n"                                      \
                "pop %rsi\n pop %rdi\n pop %r11\n add $127, %al\n sahf\n pop %rax\n ret")
#else
#define PAIRS(op)                                                                                             \
    op " x1, x2, [sp]\n" op " x3, x4, [sp, 16]\n" op " x5, x6, [sp, 32]\n" op " x7, x8, [sp, 48]\n"           \
    op " x9, x10, [sp, 64]\n" op " x11, x12, [sp, 80]\n" op " x13, x14, [sp, 96]\n"                           \
    op " x15, x16, [sp, 112]\n" op " x17, x18, [sp, 128]\n"
#define TRAMPOLINE(name)                                                                                      \
    ENTRY(name, ".cfi_undefined x30\n sub sp, sp, 160\n" PAIRS("stp") "mrs x1, nzcv\n stp x1, x30, [sp, 144]\n" \
                "mov x1, sp\n bl " #name "\n"                                                                 \
                "ldp x1, x30, [sp, 144]\n msr nzcv, x1\n" PAIRS("ldp") "add sp, sp, 160\n ret")
#endif

TRAMPOLINE(enter)
TRAMPOLINE(resume)
