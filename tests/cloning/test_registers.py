"""A clone keeps no wider or further register across code that was written for the baseline."""

import pytest

from hotpave.ir import Module
from hotpave.model.errors import HotpaveError
from hotpave.toolchain import clang
from hotpave.toolchain.compile import generate_code
from hotpave.versions.registers import clobber_registers, register_obstacle
from support.cloning import cloned, plain_output, run
from support.commands import output_of
from support.forcing import force
from support.tools import need, x86_only

PROGRAM = r"""
#include <stdio.h>
#include <string.h>
#define COPY "vmovdqu (%1),%%ymm0\n\tvmovdqu %%ymm0,(%0)\n\tvzeroupper"
static inline void inlined(void *to, const void *from) {
    __asm__ volatile(COPY : : "r"(to), "r"(from) : "xmm0", "memory");
}
__attribute__((target("avx"))) static void apart(void *to, const void *from) { inlined(to, from); }
__attribute__((target("avx"))) static void apart_with_operand(char *to, const char *from) {
    __asm__ volatile("vmovss %1,(%0)\n\tvzeroupper" : : "r"(to), "x"((float)*from) : "memory");
}
static inline void jumping(void *to, const void *from) {
    __asm__ goto(COPY "\n\tjmp %l2" : : "r"(to), "r"(from) : "xmm0", "memory" : done);
    done:;
}
static inline void with_operand(char *to, const char *from) {
    __asm__ volatile("vmovss %1,(%0)\n\tvzeroupper" : : "r"(to), "x"((float)*from) : "memory");
}
__attribute__((preserve_all, noinline)) static void preserving(void *to, const void *from) { inlined(to, from); }
#define ROWS(helper) \
    __attribute__((noinline)) \
    void by_##helper(int *restrict d, const int *restrict s, char *log, const char *note, int k, long n) { \
        for (long i = 0; i < n; i++) { \
            for (int j = 0; j < 8; j++) d[i * 8 + j] = s[i * 8 + j] * k + 7; \
            if (note[i]) helper(log, note); \
        } \
    }
#define EACH(do) do(inlined) do(apart) do(apart_with_operand) do(jumping) do(with_operand) do(preserving)
EACH(ROWS)
int s[800], d[800];
char note[100], last[32];
volatile long rows = 100;
int main(int argc, char **argv) {
    memset(note, argc > 1, 100);
    for (int i = 0; i < 800; i++) s[i] = i;
#define RUN(helper) \
    for (int r = 0; r < 100; r++) by_##helper(d, s, last, note, r, rows); printf("%d %d\n", d[8], d[15]);
    EACH(RUN)
}
"""


def with_avx(binary):
    return output_of(need("qemu-x86_64"), "-cpu", "max", binary, "copy")


@x86_only
def test_a_level_clobbers_its_registers_at_assembly_or_is_left_out(tmp_path):
    forced = force(tmp_path, PROGRAM, "cpu-clone")
    assert with_avx(forced.binary) == with_avx(forced.original)
    for name in ("by_inlined", "by_jumping", "by_apart"):
        assert forced.changes(name) == ("x86-64-v2", "x86-64-v3", "x86-64-v4")
        assert "vpmulld" in forced.assembly(name)
    assert forced.changes("by_with_operand") == forced.changes("by_preserving") == ("x86-64-v2",)


def spec(*helpers):
    clone = '[[clone]]\nfunction = "by_{}"\noptions = ["-march=x86-64-v3"]\nselect = "fixed"\n'
    return "".join(map(clone.format, helpers))


@x86_only
def test_a_users_clone_may_inline_assembly_that_the_original_only_calls(tmp_path):
    cloned(
        tmp_path, {"a.c": PROGRAM}, spec("inlined", "apart", "apart_with_operand", "jumping", "with_operand")
    )
    assert run(tmp_path / "prog").stdout == plain_output(tmp_path, "a.c")
    assert with_avx(tmp_path / "prog") == with_avx(tmp_path / "plain")


@x86_only
def test_a_users_clone_is_refused_with_the_reason(tmp_path):
    with pytest.raises(HotpaveError, match=r"by_preserving .* preserves vector registers"):
        cloned(tmp_path, {"a.c": PROGRAM}, spec("preserving"))


def compiled(machine, source):
    flags = (f"--target={machine}-linux-gnu", "-O1", "-w", "-c", "-emit-llvm", "-xc", "-", "-o-")
    return Module.parse(clang(*flags, stdin=source.encode())).function("f")


@pytest.mark.parametrize(
    ("machine", "feature", "source", "reason"),
    [
        ("x86_64", "avx", 'long f(long x) { asm("bswap %0" : "+a"(x)); return x; }', None),
        ("x86_64", "avx", 'float f(float x) { asm("" : "+x"(x)); return x; }', None),
        ("x86_64", "avx", 'void f() { asm("kxnorw %k1,%k1,%k1"); }', None),
        ("x86_64", "avx512f", 'void f() { asm("kxnorw %k1,%k1,%k1"); }', "k1 to itself"),
        ("x86_64", "avx512f", 'void f() { asm("vpxorq %zmm17,%zmm17,%zmm17"); }', "xmm17 to itself"),
        ("x86_64", "avx", 'void f() { register float x asm("xmm3") = 1; asm("nop" :: "x"(x)); }', "operands"),
        ("x86_64", "avx", "__attribute__((preserve_all)) void f() {}", "its calling convention"),
        ("x86_64", "avx", "void f(__attribute__((preserve_all)) void (*g)()) { g(); }", "it calls"),
        (
            "x86_64",
            "avx",
            "__attribute__((no_caller_saved_registers)) void g(); void f() { g(); }",
            "it calls",
        ),
        ("x86_64", "sse4.2", "__attribute__((preserve_all)) void f() {}", None),
        ("aarch64", "sve", 'long f(long x) { asm("rev %0,%0" : "+r"(x)); return x; }', None),
        ("aarch64", "sve", 'double f(double x) { asm("fabs %d0,%d0" : "+w"(x)); return x; }', "operands"),
    ],
)
def test_obstacles(machine, feature, source, reason):
    obstacle = register_obstacle(compiled(machine, source), [feature])
    assert reason in obstacle if reason else not obstacle


def test_no_register_of_sve_lives_across_assembly():
    function = compiled("aarch64", 'double f(double x) { asm volatile("nop"); return x; }')
    clobber_registers(function, ["sve"])
    function.attributes.add("target-features", "+sve")
    assert b"str\td0" in generate_code(function.module.bitcode(), form="asm")
