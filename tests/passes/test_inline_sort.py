import re

import pytest

from hotpave.analysis.sorts import ignores_sequence, may_be_inlined, sorts_in
from support.fast_paths import obstacles, run_changed
from support.fences import compiled
from support.forcing import force
from support.kernels.inline_sort import COMPARATORS, checked_program
from support.machines import MACHINES, Specimen

KERNELS = {
    "ties": (12, COMPARATORS["ties"]),
    "by_address": (1, COMPARATORS["by_address"]),
    "inconsistent": (33, COMPARATORS["inconsistent"]),
    "logging": (32, COMPARATORS["logging"]),
}


@pytest.mark.parametrize(("machine", "merge"), [(MACHINES[0], "branch"), ("aarch64", "paired")])
def test_order_and_questions_are_the_librarys(tmp_path, machine, merge):
    specimen = Specimen(tmp_path, checked_program(KERNELS), machine)
    assert run_changed(specimen, "inline-sort", {"merge": merge}) == list(KERNELS)


def test_comparators_are_inlined_on_the_whole_road(tmp_path):
    kernels = {
        "overflowing": (4, "*(int *)a - *(int *)b"),
        "texts": (16, "strncmp((char *)a, (char *)b, 2 + *a % 4)"),
        "logging": (40, COMPARATORS["logging"]),
    }
    forced = force(tmp_path, checked_program(kernels), "inline-sort", "{bin} 1", cflags="-g")
    assert forced.applied["inline-sort"] == len(kernels)
    for name in ("overflowing", "logging"):
        assert not re.search(rf"(call|bl).*{name}_order", forced.assembly(name))
    forced.agrees(2, "large")


AWKWARD = r"""
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#define KERNEL __attribute__((noinline))
enum { MANY = 1 << 18 };
struct { int verbose; } sysconf = {1};
int around[600], many[MANY];
static int by_distance(const int *a, const int *b) { return abs(*a - around[299]) - abs(*b - around[299]); }
static int labelled(const int *a, const int *b) { __asm__ volatile("1: nop"); return *a - *b; }
KERNEL void pivot(long n) { qsort(around, n, sizeof(int), (__compar_fn_t)by_distance); }
KERNEL int label(long n) { errno = 0; qsort(many, n, sizeof(int), (__compar_fn_t)labelled); return errno; }
int main(int argc, char **argv) {
    unsigned long sum = 0;
    for (int round = 0; round < 20; round++) {
        for (int i = 0; i < 600; i++) many[i] = around[i] = rand() % 1000;
        pivot(600), label(600);
        for (int i = 0; i < 600; i++) sum = sum * 31 + around[i] + many[i];
    }
    printf("%lx\n", sum);
    if (argc > 2) setrlimit(RLIMIT_DATA, &(struct rlimit){1, 1});
    if (argc > 1) printf("%d\n", label(atoi(argv[1])));
}
"""


def test_a_pivot_in_the_array_a_label_another_sysconf_and_no_memory(tmp_path):
    forced = force(tmp_path, AWKWARD, "inline-sort")
    assert forced.changes("pivot") and forced.changes("label")
    forced.agrees(1 << 18)
    forced.agrees(200_000, "starved")


@pytest.mark.parametrize(
    ("size", "answer", "may_pair"),
    [
        (8, "a[1] - b[1]", True),
        (4, "a[1] - b[1]", False),
        (4, "keys[*a] - keys[*b]", True),
        (8, "strcasecmp(*(char **)a, *(char **)b)", True),
        (4, "(*a ^ table[0]) - (*b ^ table[0])", False),
        (4, "(*a ^ keys[0]) - (*b ^ keys[0])", False),
        (36, "(*a ^ keys[0]) - (*b ^ keys[0])", True),
        (4, "rank(*a) - rank(*b)", False),
    ],
)
def test_merges_are_paired_only_if_no_third_element_is_seen(size, answer, may_pair):
    module = compiled(f"""
        #include <stdlib.h>
        #include <strings.h>
        int *keys, table[99], rank(int) __attribute__((pure));
        static int order(const int *a, const int *b) {{ return {answer}; }}
        void f(void *all, long n) {{ qsort(all, n, {size}, (__compar_fn_t)order); }}""")
    ((call, comparator),) = sorts_in(module.function("f"))
    assert ignores_sequence(call, comparator) == may_pair


def test_a_large_frame_stays_out_of_the_recursion():
    module = compiled(
        """
        int small(char *a, char *b) { volatile char copy[16]; return copy[*a] = *b; }
        int large(char *a, char *b) { volatile char copy[900]; return copy[*a] = *b; }""",
        "-fvisibility=hidden",
    )
    assert [each.name for each in module.definitions if may_be_inlined(each)] == ["small"]


WRAPPED = r"""
#include <stdio.h>
#include <stdlib.h>
long calls;
void *__real_malloc(size_t);
void *__wrap_malloc(size_t size) { return calls++, __real_malloc(size); }
static int order(const void *a, const void *b) { return *(int *)a - *(int *)b; }
__attribute__((noinline)) void sort(int *all, long n) { qsort(all, n, sizeof *all, order); }
int main(int argc, char **argv) {
    static int *volatile all;
    all = malloc(4000);
    for (int i = 0; i < 1000; i++) all[i] = rand();
    long before = *(volatile long *)&calls;
    sort(all, 1000);
    if (argc > 1) printf("%ld\n", *(volatile long *)&calls - before);
    printf("%d\n", *all);
}
"""


def test_a_wrapped_malloc_sees_no_new_call(tmp_path):
    forced = force(tmp_path, WRAPPED, "inline-sort", cflags="-Wl,--wrap=malloc")
    assert "wraps malloc" in forced.candidates("sort")[0].reason
    forced.agrees(1)


NEAR_MISSES = """
#include <stdlib.h>
int order(const void *, const void *);
void unknown(void *a, int (*order)(const void *, const void *)) { qsort(a, 9, 4, order); }
void any_size(void *a, long size) { qsort(a, 9, size, order); }
void declared(void *a) { qsort(a, 9, 4, order); }
"""


def test_near_misses_say_why():
    assert obstacles(compiled(NEAR_MISSES), "inline-sort") == {
        "unknown": "its comparator is not known",
        "any_size": "the size of its elements is no constant",
        "declared": None,
    }


def test_an_exception_would_lose_the_buffer():
    assert (
        obstacles(compiled(NEAR_MISSES, "-fexceptions"), "inline-sort")["declared"]
        == "its comparator may throw"
    )


def test_another_c_library_may_order_ties_otherwise():
    source = NEAR_MISSES.replace(
        "#include <stdlib.h>", "void qsort(void *, unsigned long, unsigned long, void *);"
    )
    found = obstacles(compiled(source, "--target=x86_64-linux-musl"), "inline-sort")
    assert found["declared"] == "only glibc's order of equal elements is known"
