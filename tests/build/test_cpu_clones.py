"""Wider clones compute the same, and run only where they can."""

import re

import pytest

from hotpave.versions.levels import capped
from support.commands import output_of
from support.forcing import force
from support.tools import need, x86_only

pytestmark = x86_only

SOURCE = r"""
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#define KERNEL __attribute__((noinline))
typedef float wide __attribute__((vector_size(32)));
struct big { long a[9]; };

KERNEL double horner(const double *c, int n, double x) {
    double y = 0;
    for (int i = 0; i < n; i++) y = y * x + c[i];
    return y;
}
KERNEL int squares(const int *v, int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) sum += v[i] * v[i];
    return sum;
}
KERNEL int calls_squares(const int *v, int n) { return squares(v, n) + squares(v + 1, n - 1); }
KERNEL wide twice(float x) { return (wide){x, x + 1, x + 2, x + 3, x + 4, x + 5, x + 6, x + 7} * 2; }
KERNEL float last_lane(float x) { return twice(x)[7]; }
KERNEL int counts(void) { static int calls; return ++calls; }
KERNEL void *own_address(int depth) { return depth ? own_address(depth - 1) : (void *)own_address; }
KERNEL long by_value(struct big b, int i) { return b.a[i]++ + b.a[8 - i]; }
KERNEL double variadic(int n, ...) {
    va_list list;
    va_start(list, n);
    double sum = 0;
    while (n--) sum += va_arg(list, double) * va_arg(list, int);
    va_end(list);
    return sum;
}
static inline double multiply_add(double a, double b, double c) { return a * b + c; }
__attribute__((target("fma"), noinline)) double fused(int n, double x) {
    double y = 0.1;
    for (int i = 1; i < n; i++) y = multiply_add(y, x, 0.3 / i);
    return y;
}
static int v[300], early;
volatile int length = 300;
__attribute__((constructor(101))) static void before_main(void) {
    for (int i = 0; i < 300; i++) v[i] = i;
    early = squares(v, length) + counts();
}
int main(int argc, char **argv) {
    double c[50], x = atof(argv[1]);
    for (int i = 0; i < 50; i++) c[i] = 1 / (x + i);
    if (argc > 2) printf("%a ", fused(length, x));
    void *volatile address = own_address;
    printf("%a %d %d %f ", horner(c, length / 6, x), calls_squares(v, length), early, last_lane(x));
    printf("%d %d ", counts(), own_address(argc) == address);
    printf("%ld ", by_value((struct big){{1, 2, 3, 4, 5, 6, 7, 8, argc}}, argc));
    printf("%f\n", variadic(argc > 1 ? 2 : 1, x, 3, 2.5, 4));
}
"""


@pytest.fixture(scope="module", params=["", "-static"])
def forced(request, tmp_path_factory):
    return force(tmp_path_factory.mktemp("clones"), SOURCE, "cpu-clone", "{bin} 0.9", cflags=request.param)


def test_clones_use_the_wider_registers(forced):
    assert forced.changes("squares") == ("x86-64-v2", "x86-64-v3", "x86-64-v4")
    assert "%zmm" in forced.assembly("squares")
    assert "x86-64-v3" in forced.changes("variadic")


@pytest.mark.parametrize("cpu", ["qemu64", "Nehalem", "max", "max,-xsave", "max,-bmi2"])
def test_every_cpu_gets_the_same_results(forced, cpu):
    assert output_of(need("qemu-x86_64"), "-cpu", cpu, forced.binary, 1.1) == forced.agrees(1.1)


def test_no_clone_fuses_what_the_original_rounds_twice(forced):
    assert "vmulsd" in forced.assembly("horner")
    assert "vfmadd" not in forced.assembly("horner")


def test_a_helper_is_fused_where_clang_inlines_it_into_a_function_that_fuses(forced):
    run = (need("qemu-x86_64"), "-cpu", "max")
    assert output_of(*run, forced.binary, 1.0001, "fused") == output_of(
        *run, forced.original, 1.0001, "fused"
    )


CONTRACTED = r"""
#include <stdio.h>
#include <stdlib.h>
#define KERNEL __attribute__((noinline))
static inline double multiply_add(double a, double b, double c) { return a * b + c; }
KERNEL double across_statements(int n, double x) {
    double y = 0.1;
    for (int i = 1; i < n; i++) { double product = y * x; y = 0.3 / i - product; }
    return y;
}
KERNEL void in_vectors(float *y, int n, float x) { for (int i = 0; i < n; i++) y[i] = y[i] * x + 0.7f; }
KERNEL double through_a_helper(int n, double x) {
    double y = 0.1;
    for (int i = 1; i < n; i++) y = multiply_add(y, x, 0.3 / i);
    return y;
}
__attribute__((target("fma"))) KERNEL double fused(int n, double x) {
    double y = 0.1;
    for (int i = 1; i < n; i++) y = multiply_add(y, x, 0.3 / i);
    return y;
}
float y[300];
volatile int length = 300;
int main(int argc, char **argv) {
    double x = atof(argv[1]);
    for (int i = 0; i < 9; i++) in_vectors(y, length, x);
    printf("%a %a %a\n", across_statements(length, x), y[5], through_a_helper(length, x));
    if (argc > 2) printf("%a\n", fused(length, x));
}
"""
_PRAGMA = "#pragma clang fp contract(fast)\n"


@pytest.mark.parametrize(("prelude", "cflags"), [("", "-ffp-contract=fast"), (_PRAGMA, "")])
def test_no_clone_fuses_under_the_contract_flag(tmp_path, prelude, cflags):
    forced = force(tmp_path, prelude + CONTRACTED, "cpu-clone", "{bin} 1", cflags=cflags)
    for name in ("across_statements", "in_vectors", "through_a_helper"):
        assert "x86-64-v3" in forced.changes(name)
        assert not re.search("vfn?m(add|sub)", forced.assembly(name))
    run = (need("qemu-x86_64"), "-cpu", "max")
    assert output_of(*run, forced.binary, 1.0001, "fused") == output_of(
        *run, forced.original, 1.0001, "fused"
    )


def test_wide_vectors_never_cross_between_levels(forced):
    assert forced.changes("twice") == forced.changes("last_lane") == ()


def test_a_clone_calls_past_the_dispatcher(forced):
    listing = output_of(need("objdump"), "--disassemble=calls_squares.x86_64_v4", forced.binary)
    assert set(re.findall(r"call\w* .*<(.*)>", listing)) == {"squares.x86_64_v4"}


def test_verification_can_reach_the_narrower_clones(forced, tmp_path):
    copy = tmp_path / "capped"
    copy.write_bytes(capped(forced.binary.read_bytes(), "baseline"))
    copy.chmod(0o755)
    script = [
        "-ex",
        "break 'squares.baseline'",
        "-ex",
        "run 1",
        "-ex",
        "continue",
        "-ex",
        "info breakpoints",
    ]
    assert "hit 2 times" in output_of(need("gdb"), "-batch", *script, copy)
