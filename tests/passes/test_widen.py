import platform

import pytest

from support.fences import Kernel, apply_everywhere, compiled, fenced_program, levels, run_on_aarch64
from support.forcing import force
from support.kernels.widen import program

EIGHT = " && ".join(["AT(++p) == AT(++b)"] * 8)
MISMATCH = "long i = 0; while (i < n && AT(a + i) == AT(b + i)) i++; return i;"
CLASSES = "static const char classes[256] = {['a' ... 'z'] = 3, [' '] = 1, ['A'] = 2, [253] = 1};"
SPARSE = (
    "static const short kept[256] = {[97 ... 122] = 256, [1] = 256, [10] = 256, [35] = 256, [253] = 256};"
)
SWITCH = "switch (AT(p++)) { case 0: case 10: case 35: return p - a; }"
KERNELS = {
    "mismatch": Kernel(MISMATCH, overlaps=True),
    "mismatch_words": Kernel(MISMATCH, "uint64_t"),
    "backwards": Kernel("int i = 0; while (i > -n && AT(a + i - 1) == AT(b + i - 1)) i--; return i;"),
    "mirrored": Kernel("long i = 0; while (i < n && (AT(a + i) & 96) == (AT(b - i) & 96)) i++; return i;"),
    "search": Kernel("for (T *p = a; p != a + n; p++) if (AT(p) == c) return p - a; return -1;", "int8_t"),
    "search_floats": Kernel(
        "for (int i = 0; i < n; i++) if (!(AT(a + i) > c)) return i; return -1;", "float"
    ),
    "compare": Kernel("while (AT(a) && AT(a) == AT(b)) a++, b++; return AT(a) ? AT(a) - AT(b) : 0;"),
    "delimiter": Kernel(
        "T *p = a; for (;; p++) switch (AT(p)) { case 0: case ' ': case '\\n': case '#': return p - a; }"
    ),
    "unrolled": Kernel(f"T *p = a, *end = a + n; do {{}} while ({EIGHT} && p < end); return p - a;"),
    "ring": Kernel("unsigned i = n * 9; while (n-- && AT(a + (i & 127)) != c) i++; return i;", "uint16_t"),
    "copy_string": Kernel("T *p = a; while ((AT(p++) = AT(b++))) {} return p - a;", writes=True),
    "copy_until": Kernel(
        "long i = 0; for (; i < n && AT(b + i) != c; i++) AT(a + i) = AT(b + i) ^ 1; return i;",
        writes=True,
        overlaps=True,
    ),
    "move_to_front": Kernel(
        "T *p = a, held = AT(p); while (held != c) { T old = held; held = AT(++p); AT(p) = old; } return p - a;",
        writes=True,
    ),
    "insert": Kernel(
        "long j = 0; for (; j > -n && AT(a + j - 1) > c; j--) AT(a + j) = AT(a + j - 1); return j;",
        "int32_t",
        writes=True,
    ),
    "checked_copy": Kernel(
        "T *p = a, *end = a + c; for (; n; n--) { if (p >= end) return 0; AT(p++) = AT(b++); } return p - a;",
        writes=True,
        overlaps=True,
    ),
    "checked_fill": Kernel(
        "for (int i = 0; n > 0; n--, i--) { if (i <= -c) return getpid() > 0; AT(a + i) = c; } return 0;",
        "int32_t",
        writes=True,
    ),
    "unrolled_switch": Kernel(f"for (T *p = a; n >= 4; n -= 4) {{ {SWITCH * 4} }} return 0;"),
    "substring": Kernel(
        "for (long i = 0; i < n; i++) { long j = 0; while (j <= n % 3 && AT(a + i + j) == AT(b + j + 1)) j++;"
        "if (j > n % 3) return i; } return -1;"
    ),
    "character_class": Kernel(f"{SPARSE} T *p = a; while (kept[AT(p)] & 256) p++; return p - a;"),
    "chosen_class": Kernel(
        f"{CLASSES} long i = 0; while (i < n && classes[AT(a + i)] & (n % 3 ? 1 : 2)) i++; return i;"
    ),
    "read_again_after_the_store": Kernel(
        "T *volatile hidden = a, *out = hidden; long i = 0; for (; i < n; i++) { T old = AT(a + i);"
        "AT(out + i) = 'q'; if (((old * 3 - AT(a + i)) & 31) == 5) break; } return i;",
        writes=True,
    ),
    "neighbours_until_the_index_wraps": Kernel(
        "uint8_t i = 250 - n; for (; n; n--, i++)"
        "if ((AT(a + (uint8_t)(i + 9) - 128) * 3 - AT(a + i + 9 - 128) * 2) % 64 == 35) break; return i;"
    ),
    "escapes": Kernel(
        "long i = 0, extra = 0; for (; MOSTLY(i < n); i++) if (RARELY(AT(a + i) == c)) extra += getpid() > 0, i++;"
        "else if (RARELY(AT(a + i) < 32)) extra = extra * 3 + i; return extra * 1000 + i;"
    ),
    "unescape": Kernel(
        "T *p = a, *end = b + n; while (MOSTLY(b < end)) if (MOSTLY(AT(b) != c)) AT(p++) = AT(b++);"
        "else b++, AT(p++) = AT(b++) + 1; return p - a;",
        writes=True,
        overlaps=True,
    ),
    "lines": Kernel(
        "int line = 1, column = 0; for (T x; (x = AT(a++));) line += x == 10, column = x == 10 ? 0 : column + 1;"
        "return line * 1000 + column;"
    ),
    "offset_in_memory": Kernel(
        "static struct { long offset, length; } state, *volatile hidden = &state; __typeof__(state) *s = hidden;"
        "s->offset = n % 3, s->length = n; hidden; while (s->offset < s->length && AT(a + s->offset) > 32) s->offset++;"
        "return hidden->offset;"
    ),
    "cursors_in_memory": Kernel(
        "static struct { T *in, *out; } state, *volatile hidden = &state; __typeof__(state) *s = hidden;"
        "s->in = b, s->out = a; hidden; while (MOSTLY(s->in < b + n))"
        "if (RARELY(AT(s->in) == c)) break; else AT(s->out++) = AT(s->in++);"
        "return (hidden->in - b) * 1000 + (hidden->out - a);",
        writes=True,
        overlaps=True,
    ),
    "counter_among_the_elements": Kernel(
        "T *p = b, count = 'a'; for (; p < b + n && AT(p) > 'c'; p++) AT(a) = count--; return p - b;",
        writes=True,
        overlaps=True,
    ),
    "column_in_memory": Kernel(
        "static long column, *volatile hidden = &column; long *at = hidden, i = 0; *at = 0;"
        "for (; MOSTLY(i < n); i++) if (RARELY(AT(a + i) == c)) break; else if (RARELY(AT(a + i) == 10)) *hidden = 0;"
        "else ++*at;"
        "return *hidden * 1000 + i;"
    ),
}
LIVE_TABLES = {
    "live_table": Kernel("long i = 0; while (i < n && AT(b + AT(a + i)) > 'a') i++; return i;", "int8_t"),
    "live_bitmap": Kernel(
        "long i = 0; while (i < n && (AT(b + AT(a + i) / 8) | 223) & 1 << AT(a + i) % 8) i++; return i;"
    ),
    "overwritten_table": Kernel(
        "long i = 0; for (; i < n && AT(b + AT(a + i) - 96) > 'a'; i++) AT(a + i) = 0; return i;",
        writes=True,
        overlaps=True,
    ),
}


@pytest.fixture(scope="module", params=levels(), ids=str)
def forced(request, tmp_path_factory):
    return force(
        tmp_path_factory.mktemp("widen"),
        fenced_program(KERNELS | LIVE_TABLES),
        "widen",
        "{bin} 1",
        level=request.param,
    )


def test_every_kind_of_scan_is_widened(forced):
    assert [name for name in KERNELS if "widen" not in forced.changes(name)] == []


def test_tables_that_may_change_need_byte_shuffles(forced):
    has_shuffles = platform.machine() != "x86_64" or "cpu-clone" in forced.applied
    assert {"widen" in forced.changes(name) for name in LIVE_TABLES} == {has_shuffles}


def test_results_hold_at_page_edges_and_with_overlap(forced):
    for seed in (2, 3, 4):
        forced.agrees(seed)


def test_bytes_are_compared_in_vectors(forced):
    assert ("pcmpeqb" if platform.machine() == "x86_64" else "cmeq") in forced.assembly("mismatch").replace(
        "pcmpneqb", "pcmpeqb"
    )


def test_aarch64(tmp_path):
    # This run has no profile, so MOSTLY and RARELY say which iterations are the usual ones.
    kernels = KERNELS | LIVE_TABLES
    # A table behind a pointer is larger than the 16 bytes that are known to be readable there.
    taken = kernels.keys() - {"live_table", "overwritten_table"}
    assert run_on_aarch64(tmp_path, kernels, "widen") >= len(taken)


def test_random_scans(tmp_path):
    forced = force(tmp_path, program(1), "widen", "{bin} 1")
    assert forced.applied["widen"] >= 8
    for seed in (2, 3):
        forced.agrees(seed)


def test_a_copy_may_run_over_its_own_state(tmp_path):
    source = r"""
    #include <stdio.h>
    #include <stdlib.h>
    typedef struct { long line, column; } Mark;
    typedef struct { unsigned char text[64], stop, more[63]; const unsigned char *in; Mark mark; } Lexer;
    __attribute__((noinline)) void copy(Lexer *lexer, unsigned char **out, const unsigned char *end, Mark *last) {
        while (lexer->in < end && *lexer->in != lexer->stop)
            *(*out)++ = *lexer->in++, lexer->mark.column++, *last = lexer->mark;
    }
    int main(int argc, char **argv) {
        static unsigned char input[60];
        for (int round = 0, harsh = atoi(argv[1]); round < 3000; round++) {
            for (int i = 0; i < 60; i++) input[i] = rand() % 20 + 1;
            Lexer lexer = {.in = input};
            unsigned char *out = lexer.text + harsh * rand() % 68;
            Mark own = {}, *last = harsh && round % 5 == 0 ? &lexer.mark : &own;
            copy(&lexer, &out, input + rand() % 60, last);
            unsigned sum = 0;
            for (int i = 0; i < 128; i++) sum = sum * 31 + ((unsigned char *)&lexer)[i];
            printf("%u %ld %ld %ld\n", sum, out - lexer.text, lexer.in - input, last->column);
        }
    }
    """
    forced = force(tmp_path, source, "widen", "{bin} 0")
    assert "widen" in forced.changes("copy")
    forced.agrees(1)


def test_stores_to_a_small_array_are_not_taken_for_dead(tmp_path):
    source = r"""
    #include <stdio.h>
    #include <stdlib.h>
    __attribute__((noinline)) int digits(unsigned number, char wanted) {
        char text[6] = {number % 10, number / 10 % 10, number / 100 % 10, number / 1000 % 10, 11, wanted};
        const char *p = text + (number & 1);
        while (*p != wanted) p++;
        return p - text;
    }
    int main(int argc, char **argv) {
        for (int i = 0; i < 500; i++) printf("%d", digits(i * atoi(argv[1]), i % 10));
    }
    """
    forced = force(tmp_path, source, "widen", "{bin} 7")
    assert "widen" in forced.changes("digits")
    forced.agrees(13)


@pytest.mark.parametrize(
    ("loop", "reason"),
    [
        ("while (table[table[a[i]]]) i++;", "tests of bytes in tables"),
        ("while (a[i] == 1 || table[a[i]]) i++;", "a table in some iterations only"),
        ("while (table[a[i]] != 1 && table[a[i + 1]] != 2) i += 2;", "tests of bytes in tables"),
        ("while (a[i]) n += a[i++] * n;", "such as a sum"),
        ("while (a[i] == 1 || b[i]) i++;", "in some iterations only"),
        ("while (a[i] != 3) a[i + 4] = a[i] + 1, i++;", "has just written"),
        ("while (a[i]) i++, opaque();", "makes a call"),
    ],
)
def test_near_misses_are_explained(loop, reason):
    source = f"""extern char table[]; void opaque(void);
    long f(unsigned char *a, char *b, long n) {{ long i = 0; {loop} return i + n; }}"""
    findings, changed = apply_everywhere(compiled(source), "widen")
    assert not changed
    assert reason in findings["f"][0].obstacle


def test_volatile_elements_are_read_one_by_one():
    source = "long f(volatile char *a) { long i = 0; while (a[i] == 1) i++; return i; }"
    assert apply_everywhere(compiled(source), "widen")[1] == 0


_ROUNDING = r"""
#include <stdio.h>
__attribute__((noinline)) long find(const float *a, float c) {
    long i = 0;
    while (__builtin_truncf(a[i]) != c) i++;
    return i;
}
float a[300] = {[70] = 3.5f, [200] = 3};
int main(void) {
    long (*volatile run)(const float *, float) = find, sum = 0;
    for (int i = 0; i < 1000; i++) sum += run(a + i % 50, 3);
    printf("%ld\n", sum);
}
"""


def test_rounding_towards_zero_is_not_taken_for_a_cast(tmp_path):
    force(tmp_path, _ROUNDING, "widen,fuse-exits", cflags="-lm").agrees()
