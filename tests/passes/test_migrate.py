import subprocess

import pytest

from hotpave.analysis.loops import Loops
from hotpave.analysis.sites import assign_sites
from hotpave.ir import Module
from hotpave.model.recipe import Change
from hotpave.passes.driver import apply, lookup
from hotpave.toolchain import clang
from support.forcing import force
from support.handwritten import in_every_loop
from support.kernels.migrate import program

# Mode 0 is the training input, in which a 7 is rare. Each other mode loses the bets in another way.
SOURCE = r"""
#include <csetjmp>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/mman.h>
#include <unistd.h>
#include <vector>
#define KERNEL extern "C" __attribute__((noinline))
enum { N = 2000 };
enum Mode { USUAL, ALWAYS, OVERLAP, NO_TRIPS, WRAP, PROTECTED, THROW, LONGJMP };
Mode mode;
jmp_buf escape;
long calls;

struct Writer { uint8_t *out; uint32_t a, b; uint16_t length; };
struct Counts { uint32_t all, odd; };
uint32_t global_sum, global_count;

static void interfere(Writer *w) {
    w->a ^= w->b + global_sum, global_count += 5;
    if (mode == THROW && ++calls % 3 == 0) throw 1;
    if (mode == LONGJMP && ++calls % 3 == 0) longjmp(escape, 1);
}
void (*volatile opaque)(Writer *) = interfere;

KERNEL void ranged(Writer *w, const uint8_t *in, long n) {
    for (long i = 0; i < n; i++) w->out[w->length++] = in[i], w->a += in[i], w->b += w->a;
}
KERNEL void checked(Writer *w, const uint8_t *in, long n) {
    for (uint8_t *out = w->out; n--; in++) {
        out[w->a % (n + 1)] = *in;
        w->a += *in, w->b += w->a;
    }
}
KERNEL void escaped(Writer *w, const uint8_t *in, long n) {
    for (uint8_t *out = w->out; n--; in++) {
        if (*in & 1) *out++ = '%';
        *out++ = *in, w->a += *in, w->b += w->a;
    }
}
KERNEL void rare_call(Writer *w, const uint8_t *in, long n) {
    for (long i = 0; i < n; i++) {
        w->a += in[i], w->out[i] = w->a, w->b += w->a;
        if (in[i] == 7) opaque(w);
    }
}
KERNEL void globals(Writer *w, const uint8_t *in, long n) {
    for (uint8_t *out = w->out; n--; in++) {
        global_sum += *in + global_count, out += *in & 1, *out = global_sum, global_count++;
        if (*in == 7) opaque(w);
    }
}
KERNEL void sometimes(Counts *counts, uint8_t *out, const uint8_t *in, long n) {
    for (long i = 0; i < n; i++) {
        out[i] = counts->all;
        if (in[i] & 1) counts->odd += in[i];
    }
}
KERNEL void maybe_never(Counts *counts, uint8_t *out, const uint8_t *in, long n) {
    for (long i = 0; i < n; i++)
        if (in[i] & 1) out[i] = counts->odd += counts->all + in[i];
}
/* Allocated memory may change its type, and then the later store must win. */
KERNEL void retyped(uint32_t *whole, float *reals, const uint8_t *in, long n) {
    for (long i = 0; i < n; i++) {
        if (in[i] & 1) *whole = i;
        reals[i] = i;
    }
}
KERNEL void synchronized(Writer *w, const uint8_t *in, long n) {
    for (long i = 0; i < n; i++) w->out[i] = w->a += in[i], __atomic_thread_fence(__ATOMIC_SEQ_CST);
}
KERNEL void filter(int16_t *state, const int16_t *taps, int16_t *out, const uint8_t *in, long n) {
    for (long i = 0; i < n; i++) {
        int16_t x = in[i];
        for (int k = 4; k--;) {
            if (taps[k] == -32768 && state[k] == -32768) opaque(nullptr);
            x -= taps[k] * state[k] >> 15, state[k + 1] = state[k] + (taps[k] * x >> 15);
        }
        out[i] = state[0] = x;
    }
}
struct Encoder {
    std::vector<uint8_t> bytes;
    uint64_t hash = 0;
};
KERNEL void members(Encoder &encoder, const std::vector<uint8_t> &in) {
    for (size_t i = 0; i < in.size(); i++) encoder.bytes.push_back(encoder.hash += in[i]);
}

static void show(const char *name, const void *bytes, size_t size) {
    uint64_t sum = 0;
    for (size_t i = 0; i < size; i++) sum = sum * 31 + ((const uint8_t *)bytes)[i];
    printf("%s %llu\n", name, (unsigned long long)sum);
}
template <class Run> __attribute__((noinline)) void attempt(Run run) {
    if (setjmp(escape)) return;
    try { run(); } catch (int) {}
}
template <class T> T hidden(T value) { volatile T copy = value; return copy; }

static struct { Writer writer; uint8_t bytes[1 << 16]; } arena;
static int16_t samples[N];

int main(int, char **argv) {
    mode = Mode(atoi(argv[1]));
    long n = mode == NO_TRIPS ? 0 : N, page = sysconf(_SC_PAGESIZE);
    std::vector<uint8_t> in(n), even(N, 2);
    for (int i = 0; i < n; i++) in[i] = mode == ALWAYS || i % 300 == 9 ? 7 : 8 + i * i % 91;
    char *pages = (char *)mmap(0, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mode == PROTECTED) mprotect(pages, page, PROT_READ), mprotect(pages + page, page, PROT_NONE);
    for (int round = 0; round < 4; round++) {
        for (auto kernel : {ranged, checked, escaped, rare_call, globals, synchronized}) {
            Writer *w = &arena.writer;
            w->out = mode == OVERLAP && round % 2 ? (uint8_t *)&w->a : arena.bytes;
            w->length = mode == WRAP ? 65000 : 0;
            const uint8_t *source = mode == OVERLAP && round < 2 ? (uint8_t *)&w->a : in.data();
            attempt([&] { hidden(kernel)(mode == NO_TRIPS && kernel == ranged ? nullptr : w, source, n); });
            w->out = nullptr, show("writer", &arena, sizeof arena), show("global", &global_sum, 4);
        }
        /* With no odd input, `odd` is never touched: once it is read-only, and once it lies beyond the page. */
        Counts *counts = (Counts *)(pages + (mode == PROTECTED && round % 2 ? page - 4 : 64));
        const uint8_t *odd_or_not = mode == PROTECTED ? even.data() : in.data();
        hidden(sometimes)(counts, arena.bytes, odd_or_not, n);
        hidden(maybe_never)(mode == PROTECTED ? nullptr : counts, arena.bytes, odd_or_not, n);
        show("counts", pages, page);
        uint32_t *slots = (uint32_t *)calloc(N + 1, sizeof *slots);
        even[N / 4] = even[N / 2] = mode == OVERLAP ? 1 : 2;
        const uint8_t *kinds = mode == OVERLAP ? even.data() : in.data();
        hidden(retyped)(slots + (mode == OVERLAP ? N - 1 : N), (float *)slots, kinds, n);
        show("retyped", slots, (N + 1) * sizeof *slots), free(slots);
        int16_t state[5] = {1, 2, 3, 4, 5};
        int16_t taps[4] = {20000, mode == WRAP ? int16_t(-32768) : int16_t(-9000), 5000, 300};
        hidden(filter)(mode == OVERLAP ? samples + 9 : state, taps, samples, in.data(), n);
        show("filter", samples, sizeof samples), show("state", state, sizeof state);
        Encoder encoder;
        hidden(members)(encoder, in), show("members", encoder.bytes.data(), encoder.bytes.size());
    }
}
"""
KERNELS = (
    "ranged",
    "checked",
    "escaped",
    "rare_call",
    "globals",
    "sometimes",
    "maybe_never",
    "retyped",
    "filter",
    "members",
)
MODES = ("usual", "always", "overlap", "no trips", "wrap", "protected", "throw", "longjmp")


@pytest.fixture(scope="module")
def forced(tmp_path_factory):
    return force(tmp_path_factory.mktemp("migrate"), SOURCE, "migrate", "{bin} 0", suffix=".cpp")


@pytest.mark.parametrize("kernel", KERNELS)
def test_it_migrates(forced, kernel):
    assert "migrate" in forced.changes(kernel)


@pytest.mark.parametrize("mode", MODES)
def test_results_stay_the_same(forced, mode):
    forced.agrees(MODES.index(mode))


def test_nothing_stays_in_a_register_across_a_fence(forced):
    assert not forced.changes("synchronized")
    assert "atomic" in str(forced.candidates("synchronized"))


def test_indices_and_cursors_are_tested_before_the_loop(forced):
    assert ".rest" not in forced.ir("ranged", "early")
    assert ".rest" not in forced.ir("escaped", "early")
    assert ".rest" in forced.ir("checked", "early")


@pytest.mark.parametrize("seed", [1, 2])
def test_random_kernels(tmp_path, seed):
    forced = force(tmp_path, program(seed), "migrate", "{bin} 1")
    assert forced.applied["migrate"] >= 8
    for data in range(2, 12):
        forced.agrees(data)


def test_a_value_from_before_a_store_is_not_taken_for_the_cell():
    """The store cannot touch the first load, by its type, but it can touch the second."""
    function, migrated = in_every_loop(
        "migrate",
        """
        define i32 @f(ptr %cell, ptr %other, i1 %typed, i64 %n) {
        entry:
          %before = load i32, ptr %cell
          store float 1.0, ptr %other, !tbaa !3
          br label %loop
        loop:
          %i = phi i64 [0, %entry], [%next, %latch]
          %last = phi i32 [%before, %entry], [%bytes, %latch]
          br i1 %typed, label %whole, label %latch
        whole:
          %number = load i32, ptr %cell, !tbaa !4
          br label %latch
        latch:
          %bytes = load i32, ptr %cell
          %next = add i64 %i, 1
          %end = icmp eq i64 %next, %n
          br i1 %end, label %exit, label %loop
        exit:
          %change = sub i32 %bytes, %last
          ret i32 %change
        }
        !0 = !{!"root"}
        !1 = !{!"float", !0, i64 0}
        !2 = !{!"int", !0, i64 0}
        !3 = !{!1, !1, i64 0}
        !4 = !{!2, !2, i64 0}
        """,
    )
    assert migrated
    assert "%migrated = load" in str(function)


def outputs(folder, bitcode):
    (folder / "program.bc").write_bytes(bitcode)
    clang("-O1", folder / "program.bc", "-fuse-ld=lld", "-o", folder / "program")
    return [subprocess.check_output([folder / "program", str(data)], timeout=60) for data in range(1, 12)]


@pytest.mark.parametrize(("seed", "parameters"), [(4, {"defer": False}), (5, {"bound": False})])
def test_other_parameters_in_every_loop_without_a_profile(tmp_path, seed, parameters):
    (tmp_path / "program.c").write_text(program(seed))
    clang("-O2", "-w", "-flto=thin", "-c", tmp_path / "program.c", "-o", tmp_path / "base.bc")
    module, migrated = Module.parse((tmp_path / "base.bc").read_bytes()), 0
    expected = outputs(tmp_path, module.bitcode())
    for function in module.definitions:
        assign_sites(function)
        changes = [Change(name="migrate", site=loop.site, parameters=parameters) for loop in Loops(function)]
        migrated += apply(lookup("migrate"), function, changes)
    assert migrated >= 8
    assert outputs(tmp_path, module.bitcode()) == expected
