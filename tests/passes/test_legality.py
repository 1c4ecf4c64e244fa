"""The questions of legality that all passes share, each asked of several passes by running their code."""

import pytest

from hotpave.ir import Module
from hotpave.toolchain import clang
from hotpave.toolchain.compile import generate_code
from support.commands import output_of
from support.fences import apply_everywhere
from support.forcing import force
from support.machines import Specimen
from support.tools import need, x86_only

_GUARDED_CALLS = r"""
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#define KERNEL(name, test, term) \
    __attribute__((noinline)) double name(const double *p, long n) { \
        double h = 0; \
        for (long i = 0; i < n; i++) if (test) h -= term; \
        return h; \
    }
KERNEL(entropy, p[i] > 0, p[i] * log(p[i]))
KERNEL(bits, p[i] > 0, p[i] * log2(p[i]))
KERNEL(wrapped, p[i] > 0, fmod(7.5, p[i]))
double p[1000];
int main(void) {
    double (*volatile kernels[])(const double *, long) = {entropy, bits, wrapped};
    for (int i = 0; i < 1000; i++) p[i] = rand() & 64 ? .002 : 0;
    for (int k = 0; k < 3; k++) {
        double h = errno = 0;
        for (int r = 0; r < 50; r++) h = kernels[k](p, 1000);
        printf("%g %d\n", h, errno);
    }
}
"""


@pytest.mark.parametrize("flags", ["", "-fno-math-errno"])
def test_a_call_of_libm_that_the_source_avoids_does_not_set_errno(tmp_path, flags):
    forced = force(tmp_path, _GUARDED_CALLS, "predicate,fuse-exits,unroll", cflags=f"{flags} -lm")
    assert "predicate" in forced.changes("entropy")
    assert [line.split()[1] for line in forced.agrees().splitlines()] == ["0"] * 3


_SPECULATED_BY_LLVM = r"""
#include <errno.h>
#include <math.h>
#include <stdio.h>
static inline float in_base(float x, float base) { return log2f(x) / log2f(base); }
__attribute__((noinline)) void chosen(float *restrict out, const float *p, const float *q, long n) {
    for (long i = 0; i < n; i++) { float x = p[i], y = q[i]; out[i] = x > 0 ? log2f(x) : y; }
}
__attribute__((noinline)) void scaled(float *out, const float *p, long n) {
    for (long i = 0; i < n; i++) out[i] = in_base(p[i] + 1, 3);
}
float p[1000], q[1000], out[1000];
volatile long length = 1000;
int main(int argc, char **argv) {
    for (int i = 0; i < 1000; i++) p[i] = argc > 1 && i % 3 ? 0 : i + 1;
    for (int r = 0; r < 50; r++) chosen(out, p, q, length), scaled(q, p, length);
    printf("%g %g %d\n", out[6], q[6], errno);
}
"""


def test_llvm_does_not_move_a_call_of_libm_before_its_test_either(tmp_path):
    """Clang's own -O3 does, so the reference is not optimized."""
    forced = force(tmp_path, _SPECULATED_BY_LLVM, "cpu-clone", cflags="-lm")
    clang("-O0", tmp_path / "program.c", "-lm", "-o", tmp_path / "plain")
    assert output_of(forced.binary, "zeros") == output_of(tmp_path / "plain", "zeros")
    assert "log2f(float noundef 3" not in forced.ir("scaled")


_RETYPING = r"""
#include <stdio.h>
#include <stdlib.h>
__attribute__((noinline)) float stores(float *out, int *marks, const float *in, long n) {
    float sum = 0;
    for (long i = 0; i < n; i++) out[i] = sum += in[i], marks[i + 1] = -1;
    return sum;
}
#define FOUR(k) a[k] * b[k] + a[k + 1] * b[k + 1] + a[k + 2] * b[k + 2] + a[k + 3] * b[k + 3]
__attribute__((noinline)) int loads(const short *a, const short *b, float *reused) {
    int sum = FOUR(0) + FOUR(4);
    *reused = 1.5f;
    sum += FOUR(8) + FOUR(12) + FOUR(16) + FOUR(20);
    return sum;
}
int main(int argc, char **argv) {
    long n = 1000, in_place = argc > 1;
    float *in = malloc(4 * n), *out = malloc(4 * n + 4), *own = malloc(4 * n + 4), sum = 0;
    for (long i = 0; i < n; i++) in[i] = i;
    for (int r = 0; r < 100; r++) sum += stores(out, (int *)(in_place ? out : own), in, n);
    printf("%g %g %g\n", sum, out[3], out[9]);
    short *a = malloc(64), *b = malloc(64);
    int (*volatile dot)(const short *, const short *, float *) = loads, total = 0;
    for (int r = 0; r < 5000; r++) {
        for (int i = 0; i < 32; i++) a[i] = i + r, b[i] = 3 * i + 1;
        total ^= dot(a, b, in_place ? (float *)a : own);
    }
    printf("%d\n", total);
}
"""


def test_no_access_passes_a_store_that_gives_its_memory_a_new_type(tmp_path):
    # LLVM's own vectorizer makes this mistake, so it does not run, and the reference is not optimized.
    specimen = Specimen(tmp_path, _RETYPING, flags=["-flto=thin"])
    module = Module.parse(specimen.code.bitcode.read_bytes())
    assert apply_everywhere(module, "narrow")[1] and apply_everywhere(module, "lockstep")[1]
    assert "lockstep.step" in str(module.function("stores")) and "x i16>" in str(module.function("loads"))
    changed = specimen.link("changed", generate_code(module.bitcode(), *specimen.code.llc_flags))
    clang("-O0", "-x", "c", "-", "-o", tmp_path / "plain", stdin=_RETYPING.encode())
    for arguments in ((), ("in place",)):
        assert specimen.run(changed, *arguments) == specimen.run(tmp_path / "plain", *arguments)


_SEGMENT = r"""
#include <asm/prctl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#define KERNEL(name, space, body) \
    __attribute__((noinline)) void name(unsigned space *cell, unsigned *out, long n) { \
        for (long i = 0; i < n; i++) body; \
    }
KERNEL(flat, , out[i] = 1000000 / (*cell | 1) % (*cell + 2) + i)
KERNEL(reading, __seg_gs, out[i] = 1000000 / (*cell | 1) % (*cell + 2) + i)
KERNEL(writing, __seg_gs, *cell = *cell * 3 + out[i])
KERNEL(walking, __seg_gs, out[i] = cell[i - 501] / 3 + __builtin_sqrt(i))
unsigned memory[2000];
int main(int argc, char **argv) {
    if (syscall(SYS_arch_prctl, ARCH_SET_GS, memory)) return 2;
    unsigned *out = memory + (argc > 1 ? 1 : 1000);
    unsigned __seg_gs *volatile cell = (unsigned __seg_gs *)(4 * 501);
    void (*volatile kernels[])(unsigned __seg_gs *, unsigned *, long) = {reading, writing, walking};
    void (*volatile plain)(unsigned *, unsigned *, long) = flat;
    for (int k = 0; k < 4; k++) {
        for (int r = 0; r < 50; r++) {
            for (int i = 0; i < 2000; i++) memory[i] = 7 + i % 5;
            k < 3 ? kernels[k](cell, out, 1000) : plain(memory + 501, out, 1000);
        }
        printf("%u %u\n", out[998], memory[501]);
    }
}
"""


@x86_only
@pytest.mark.parametrize("name", ["migrate", "speculative-licm", "lockstep"])
def test_no_guard_compares_addresses_of_different_spaces(tmp_path, name):
    forced = force(tmp_path, _SEGMENT, name, cflags="-lm")
    assert name in forced.changes("flat")
    forced.agrees("overlapping")


_ZEROS = r"""
#include <stdio.h>
__attribute__((noinline)) double alternate(double x, long n) {
    for (long i = 0; i < n; i++) x = -x;
    return x;
}
__attribute__((noinline)) double rotate(double x, double y, long n) {
    for (long i = 0; i < n; i++) { double old = x; x = -y, y = -old; }
    return x * y;
}
int main(int argc, char **argv) {
    double x = argc > 1 ? -0.0 : 1;
    printf("%g %g %g\n", alternate(x, 1000 * argc), alternate(-x, 1000 * argc + 1), rotate(x, -x, 999 * argc));
}
"""


def test_even_negation_is_algebra_that_the_flags_must_allow(tmp_path):
    passes = "recurrence,expand,tree-height"
    assert force(tmp_path, _ZEROS, passes).agrees("zero") == "-0 -0 -0\n"
    loose = force(tmp_path, _ZEROS, passes, cflags="-ffast-math")
    assert "recurrence" in loose.changes("alternate") and loose.agrees() == "1 1 -1\n"


_ROWS = r"""
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
enum { ROW = 16384 };
__attribute__((noinline)) float column(float *y, const float *x, long n) {
    float s = 0;
    for (long i = 0; i < n; i++) {
        y[i * ROW] = sqrtf(x[i] * x[i] + 1) / (x[i] + 3) + y[(i - 3) * ROW] * .5f;
        s += x[i];
    }
    return s;
}
float x[100] = {1, 2};
int main(int argc, char **argv) {
    float (*volatile run)(float *, const float *, long) = column;
    float *rows = mmap(0, 103 * 4 * ROW, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    long n = atoi(argv[1]);
    for (int row = 0; row < 3; row++) rows[row * ROW] = row + 1;
    if (n < 3) mprotect(rows + n * ROW, (3 - n) * 4 * ROW, PROT_NONE);
    for (int r = 0; r < 300; r++) run(rows + 3 * ROW, x, n);
    printf("%g\n", rows[(n + 2) * ROW]);
}
"""


def test_a_short_loop_reads_no_element_that_only_a_longer_one_would(tmp_path):
    forced = force(tmp_path, _ROWS, "lockstep", "{bin} 100", cflags="-lm")
    assert any("carry" in each.parameters for each in forced.candidates("column") if each.verdict == "kept")
    assert "lockstep.step" in forced.ir("column", "early")
    for trips in (1, 2, 3, 4, 37):
        forced.agrees(trips)


_BLOCK_ENDS = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define KERNEL(name) __attribute__((noinline)) long name(const char *s, const int *order, long n)
KERNEL(measure) { return strlen(s); }
KERNEL(scan) { long i = 0; while (s[i] != '!') i++; return i; }
KERNEL(prefix) { return s[0] == '!' ? 0 : s[1] == '!' ? 1 : s[2] == '!' ? 2 : s[3] == '!' ? 3 : 4; }
KERNEL(gather) { long sum = 0; for (long i = 0; i < n; i++) sum += s[order[i]]; return sum; }
int main(void) {
    long (*volatile kernels[])(const char *, const int *, long) = {measure, scan, prefix, gather};
    char *text = malloc(48);
    int *order = calloc(12, 4);
    memset(text, 'a', 46), strcpy(text + 46, "!");
    for (int k = 0; k < 4; k++)
        for (int at = 0; at < 47; at++) printf("%ld\n", kernels[k](text + at, order, 12));
}
"""


@pytest.mark.parametrize("name", ["short-string", "widen", "fuse-exits", "prefetch"])
def test_no_early_load_leaves_its_block_when_heap_tagging_is_switched_on(tmp_path, name):
    specimen = Specimen(tmp_path, _BLOCK_ENDS, "aarch64", flags=["-flto=thin"])
    module = Module.parse(specimen.code.bitcode.read_bytes())
    assert apply_everywhere(module, name)[1]
    changed = specimen.link("changed", generate_code(module.bitcode(), *specimen.code.llc_flags))
    tagging = [need("qemu-aarch64"), "-cpu", "max", "-E", "GLIBC_TUNABLES=glibc.mem.tagging=3"]
    specimen.emulator = [*tagging, *specimen.emulator[1:]]
    assert specimen.run(changed) == specimen.run(specimen.plain)
