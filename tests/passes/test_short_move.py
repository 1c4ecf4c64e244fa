import pytest

from support.fences import Kernel, apply_everywhere, compiled, fenced_program, levels, run_on_aarch64
from support.forcing import force
from support.kernels.short_move import program


def moving(body, kind="uint8_t"):
    return Kernel(body, kind, writes=True, overlaps=True)


STEP = "AT(p++) = AT(b++);"
KERNELS = {
    "copy": moving(f"T *p = a; while (n--) {STEP} return p - a;"),
    "by_threes": moving(
        f"T *p = a; unsigned left = n + 3; do {{ {STEP * 3} left -= 3; }} while (left > 2);"
        f"if (left) {{ {STEP} if (left > 1) {STEP} }} return p - a;"
    ),
    "with_a_second_loop": moving(
        f"T *p = a; for (; n >= 4; n -= 4) {{ {STEP * 4} }} while (n--) {STEP} return p - a;"
    ),
    "downwards": moving("for (int i = n; i > 0; i--) AT(a + i) = AT(b + i - 1); return 0;", "uint16_t"),
    "mixed_indices": moving(
        "int base = c - 30; unsigned left = n % 16;"
        "for (int z; left > 1; left -= 2) z = base + left, AT(a + z) = AT(a + z - 1), AT(a + z - 1) = AT(a + z - 2);"
        "for (; left; left--) AT(a + (base + left)) = AT(a + (base + left - 1)); return 0;"
    ),
    "until_end": moving(f"T *p = a, *end = a + n / 4; while (p != end) {STEP} return p - a;", "double"),
    "between": moving("int i; for (i = n % 9; i <= n; i++) AT(a + i) = AT(b + i); return i;", "int32_t"),
    "fill_halves": moving("for (long i = 0; i < n; i++) AT(a + i) = c * 259 + n; return 0;", "uint16_t"),
    "fill_floats": moving("for (int i = n / 3; i--;) AT(a + i) = n * 0.3f; return 0;", "float"),
    "call_move": moving("memmove(ALL(a, n), ALL(b, n), n); return 0;"),
    "call_copy": Kernel("memcpy(ALL(a, n * 4), ALL(b, n * 4), n * 4); return 0;", writes=True),
    "call_set": moving("memset(ALL(a, n), c + n, n); return 0;"),
}


@pytest.fixture(scope="module", params=levels(), ids=str)
def forced(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("move")
    return force(folder, fenced_program(KERNELS), "short-move", "{bin} 1", level=request.param)


def test_every_kind_of_move_is_shortened(forced):
    assert [name for name in KERNELS if "short-move" not in forced.changes(name)] == []


def test_results_hold_at_page_edges_with_overlap_and_from_no_bytes_up(forced):
    for seed in (2, 3, 4):
        forced.agrees(seed)


def test_aarch64(tmp_path):
    assert run_on_aarch64(tmp_path, KERNELS, "short-move") >= len(KERNELS)


def test_random_moves(tmp_path):
    forced = force(tmp_path, program(2), "short-move", "{bin} 1")
    assert forced.applied["short-move"] >= 6
    for seed in (2, 3):
        forced.agrees(seed)


NEIGHBOURS = r"""
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define KERNEL __attribute__((noinline))
static _Alignas(128) unsigned char line[128];
static _Atomic int length, done;
KERNEL void copy(unsigned char *to, const unsigned char *from, int n) { while (n--) *to++ = *from++; }
KERNEL void fill(unsigned char *to, int n) { memset(to, n, n); }
KERNEL void until_zero(unsigned char *to, const unsigned char *from) { while (*from) *to++ = *from++; }
static void *count(void *lost) {
    volatile unsigned char *before = line + 7, *after = line + 8 + length;
    *before = *after = 0;
    for (unsigned char own = 0; !done; *before = *after = ++own) *(long *)lost += *before != own || *after != own;
    return 0;
}
int main(int argc, char **argv) {
    long lost = 0;
    for (length = 1; length < 40; length += 6) {
        unsigned char *text = calloc(64, 1), *volatile to = line + 8;
        memset(text, 'x', length);
        pthread_t thread;
        done = 0, pthread_create(&thread, 0, count, &lost);
        for (int i = atoi(argv[1]); i; i--) copy(to, text, length), fill(to, length), until_zero(to, text);
        done = 1, pthread_join(thread, 0);
    }
    printf("%ld\n", lost);
}
"""


@pytest.mark.parametrize("level", levels(), ids=str)
def test_a_thread_keeps_the_bytes_next_door(tmp_path, level):
    forced = force(tmp_path, NEIGHBOURS, "short-move,widen", "{bin} 100", cflags="-pthread", level=level)
    assert "short-move" in forced.changes("copy")
    assert "short-move" in forced.changes("fill")
    assert "widen" in forced.changes("until_zero")
    assert forced.agrees(200_000) == "0\n"


@pytest.mark.parametrize(
    ("loop", "reason"),
    [
        ("for (long i = 0; i < n; i++) a[i + 3] = a[i];", "has just written"),
        ("for (long i = 0; i < n; i++) a[2 * i] = b[i];", "consecutive bytes"),
    ],
)
def test_near_misses_are_explained(loop, reason):
    findings, changed = apply_everywhere(
        compiled(f"void f(char *a, char *b, long n) {{ {loop} }}"), "short-move"
    )
    assert not changed
    assert reason in findings["f"][0].obstacle


def test_volatile_bytes_are_moved_one_by_one():
    source = "void f(volatile char *a, char *b, long n) { while (n--) *a++ = *b++; }"
    assert apply_everywhere(compiled(source), "short-move")[1] == 0
