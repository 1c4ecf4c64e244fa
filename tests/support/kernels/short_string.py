"""Random calls of string functions, on strings that touch unreadable pages. The program checks itself.

A kernel is an expression in the strings `a` and `b`, the count `n`, the character `c` and the buffer `out`.
An unoptimized twin asks the library. For `mem` functions the arrays hold just `n` bytes, with no terminator.
"""

import random

KERNELS = {
    "length": "strlen(a)",
    "character": "PLACE(strchr(a, c))",
    "span": 'strspn(a, "abc\\x80\\xff")',
    "span_of_ranges": 'strspn(a, "_0123456789abcdefghijklmnopqrstuvwxyz\\x7f\\x80")',
    "complement": 'strcspn(a, " c\\1\\xff")',
    "any_of": 'PLACE(strpbrk(a, "c\\x80"))',
    "copy": "strcpy(out, a) - out",
    "copy_to_end": "stpcpy(out, a) - out",
    "order": "ORDER(strcmp(a, b))",
    "keyword": 'SIGN(strcmp(a, "abab"))',
    "long_keyword": 'SIGN(strcmp("ababababababababab", a))',
    "prefix": "ORDER(strncmp(a, b, n))",
    "keyword_prefix": 'SIGN(strncmp(a, "ababa", n))',
    "any_case": "!strcasecmp(a, b)",
    "prefix_in_any_case": '!strncasecmp(a, "aBab", n)',
    "find_byte": "PLACE(memchr(a, c, n))",
    "block_order": "SIGN(memcmp(a, b, n))",
    "block_equal": "!memcmp(a, b, n)",
}

_PRELUDE = r"""
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#define PLAIN __attribute__((optnone, noinline))
#define PLACE(call) ({ char *found = call; found ? found - a : -1; })
#define SIGN(call) ({ int order = call; order < 0 ? -1 : order != 0; })
#ifdef __x86_64__
#define ORDER(call) call
#else
#define ORDER(call) SIGN(call)
#endif
typedef long Kernel(char *a, char *b, size_t n, int c, char *out);
typedef struct { const char *name; Kernel *fast, *twin; int is_block; } Case;
"""
_DRIVER = r"""
static uint64_t state;
static long page;
PLAIN static unsigned next(unsigned below) {
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (state >> 33) % below;
}
PLAIN static char *fenced(void) {
    char *all = mmap(0, 4 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(all + page, 2 * page, PROT_READ | PROT_WRITE);
    return all + page;
}
PLAIN static char odd(void) { return "AB c\1\x7f\x80\xff"[next(9)]; }
PLAIN static char *put(char *pages, const char *text, long size) {
    long places[] = {0, 640, page - next(40), 2 * page - size, 2 * page - size - next(34)};
    return memcpy(pages + places[next(5)], text, size);
}
PLAIN static long trial(const Case *k, char **pages) {
    char texts[2][48], expected[48], *strings[2];
    size_t n = next(next(2) ? 12 : 40), length = k->is_block ? n : next(next(2) ? 7 : 40);
    for (int i = 0; i < 48; i++) texts[0][i] = texts[1][i] = next(20) ? "ab"[i % 2] : odd();
    texts[0][length] = texts[1][length] = texts[0][47] = texts[1][47] = 0;
    if (next(3)) texts[next(2)][next(length + 1)] = odd();
    for (int i = 0; i < 2; i++) strings[i] = put(pages[i], texts[i], k->is_block ? n : strlen(texts[i]) + 1);
    if (!k->is_block && !next(8)) n = SIZE_MAX - next(3);
    int c = odd() + 256 * next(2);
    char *out = pages[2] + 2 * page - strlen(texts[0]) - 1, *around = pages[2] + 2 * page - 48;
    memset(around, '.', 48);
    long wanted = k->twin(strings[0], strings[1], n, c, out);
    memcpy(expected, around, 48), memset(around, '.', 48);
    long result;
    /* Run only once, a kernel would be too cold beside this driver to be chosen. */
    for (int again = 0; again < 24; again++) result = k->fast(strings[0], strings[1], n, c, out);
    if (result == wanted && !memcmp(expected, around, 48)) return result;
    printf("%s is wrong for '%s' and '%s' with n = %zu: %ld, not %ld\n", k->name, *texts, texts[1], n, result, wanted);
    exit(1);
}
PLAIN int main(int argc, char **argv) {
    state = atoi(argv[1]), page = sysconf(_SC_PAGESIZE);
    char *pages[] = {fenced(), fenced(), fenced()};
    for (const Case *k = cases; k->name; k++) {
        uint64_t sum = 0;
        for (int round = 0; round < 3000; round++) sum = sum * 31 + trial(k, pages);
        printf("%s %llu\n", k->name, (unsigned long long)sum);
    }
}
"""


def checked_program(kernels):
    parts, rows = [_PRELUDE], []
    for name, expression in kernels.items():
        rest = f"(char *a, char *b, size_t n, int c, char *out) {{ return {expression}; }}"
        parts += [f"__attribute__((noinline)) long {name}{rest}", f"PLAIN long {name}_twin{rest}"]
        rows.append(f'{{"{name}", {name}, {name}_twin, {int("mem" in expression)}}}')
    return "\n".join([*parts, f"const Case cases[] = {{{', '.join(rows)}, {{0}}}};", _DRIVER])


def _expression(rng):
    of_blocks = rng.random() < 0.3
    calls = [each for each in KERNELS.values() if ("mem" in each) == of_blocks]
    first, second, third = rng.choices(calls, k=3)
    return rng.choice(
        [
            first,
            f"({first}) > 0 ? ({second}) : ({third})",
            f"({{ long sum = 0; for (int i = 0; i <= (c & 3); i++, c++) sum = sum * 5 + ({first}); sum; }})",
        ]
    )


def program(seed):
    rng = random.Random(seed)
    return checked_program({f"kernel{i}": _expression(rng) for i in range(3)})
