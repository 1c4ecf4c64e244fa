import pytest

from support.forcing import force
from support.handwritten import in_every_loop
from support.kernels.speculative_licm import program

# Mode 0 is the training input, in which a 7 is rare. Each other mode loses the bets in another way.
SOURCE = r"""
#include <cerrno>
#include <cfenv>
#include <cmath>
#include <csetjmp>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>
#define KERNEL extern "C" __attribute__((noinline))
enum { N = 2000 };
enum Mode { USUAL, ALWAYS, OVERLAP, NO_TRIPS, UNREACHED, DOMAIN, ROUNDING, THROW, LONGJMP };
Mode mode;
jmp_buf escape;
uint64_t params[3];
long calls;

static void interfere() {
    params[0] += 11, errno = 0;
    if (mode == ROUNDING) fesetround(++calls % 2 ? FE_UPWARD : FE_DOWNWARD);
    if (mode == THROW && ++calls % 3 == 0) throw 1;
    if (mode == LONGJMP && ++calls % 3 == 0) longjmp(escape, 1);
}
void (*volatile opaque)() = interfere;
/* What lrint becomes under -fno-math-errno. */
extern "C" long nearest(double) __asm__("llvm.lrint.i64.f64");

KERNEL void rare_store(uint64_t *out, const int *in, uint64_t *p, long n) {
    for (long i = 0; i < n; i++) {
        if (in[i] == 7) p[i % 3] += i;
        out[i] += in[i] * (p[0] * 1000003 / (p[1] | 1) % (p[2] | 1));
    }
}
KERNEL void scattered(uint64_t *out, const int *in, uint64_t *p, long n) {
    for (long i = 0; i < n; i++)
        if (in[i]) out[in[i]] += p[0] / (p[1] | 1) % (p[2] | 1);
}
KERNEL void rare_call(uint64_t *out, const int *in, uint64_t *p, long n) {
    for (long i = 0; i < n; i++) {
        if (in[i] == 7) opaque();
        out[i] += in[i] * (params[0] * 77777 / (params[1] | 1));
    }
}
KERNEL void counted(uint64_t *out, const int *in, uint64_t *p, long n) {
    uint64_t k = p[0], m = p[1] | 1;
    for (long i = 0; i < n; i++) {
        if (in[i] == 7) k++;
        out[i] += k * k * k % m;
    }
}
KERNEL void inner_loop(uint64_t *out, const int *in, uint64_t *p, long n) {
    for (long i = 0, k = n; i < n; i++) {
        if (in[i] == 7) k += i;
        uint64_t steps = 0;
        for (uint64_t x = k + 1; x > 1; steps++) x = x & 1 ? 3 * x + 1 : x / 2;
        out[i] += steps;
    }
}
KERNEL uint64_t may_trap(const int *in, const uint64_t *p, uint64_t divisor, long n) {
    uint64_t sum = 0;
    for (long i = 0; i < n; i++)
        if (in[i] > 0) sum = sum * 3 + 123456789 / divisor + *p;
    return sum;
}
KERNEL void library(double *out, const int *in, double x, long n) {
    for (long i = 0; i < n; i++) {
        if (in[i] == 7) opaque();
        out[i] = in[i] * exp(sin(x) * log(x)) + 1 / (x + 2);
    }
}
KERNEL void shares_errno(double *out, int *errors, const int *in, double x, long n) {
    for (long i = 0; i < n; i++) {
        out[i] = exp(in[i] * 10.0);
        errors[i] = errno;
        out[i] += atan(sqrt(x));
        errors[i] += 100 * errno;
    }
}
KERNEL void signed_zero(double *out, const int *in, double x, long n) {
    for (long i = 0; i < n; i++) {
        if (in[i] == 7) x = -x;
        out[i] = atan2(x, -1.0) + in[i];
    }
}
KERNEL void resumed(uint64_t *out, const int *in, uint64_t *p, long n) {
    volatile uint64_t k = p[0];
    for (volatile long i = 0; i < n; i++) {
        if (in[i] == 7 && setjmp(escape)) continue;
        out[i] += 123456789 / (n | 1) % (p[1] | 1) % (p[2] | 1) + k;
    }
}
KERNEL void to_integer(uint64_t *out, const int *in, double x, long n) {
    for (long i = 0; i < n; i++) {
        if (in[i] == 7) opaque();
        if (in[i] == 9 && i % 64 == 1) x += 1;
        out[i] = in[i] + 1000000 / (nearest(x) | 1);
    }
}
struct Filter {
    std::vector<double> taps, samples;
    double width;
    size_t chosen;
};
KERNEL void members(Filter &filter, const std::vector<int> &in) {
    for (size_t i = 0; i < filter.samples.size(); i++) {
        if (in[i] == 7) filter.taps.push_back(i), filter.chosen++;
        filter.samples[i] = in[i] * cos(filter.taps[filter.chosen] / filter.width);
    }
}

template <class T> void show(const char *name, const std::vector<T> &values) {
    uint64_t sum = 0;
    for (size_t i = 0; i < values.size() * sizeof(T); i++) sum = sum * 31 + ((const uint8_t *)values.data())[i];
    printf("%s %llu %d\n", name, (unsigned long long)sum, errno);
}
template <class Run> __attribute__((noinline)) void attempt(Run run) {
    if (setjmp(escape)) return;
    try { run(); } catch (int) {}
}
template <class T> T hidden(T value) { volatile T copy = value; return copy; }

int main(int, char **argv) {
    mode = Mode(atoi(argv[1]));
    long n = mode == NO_TRIPS ? 0 : N;
    std::vector<int> in(N), errors(N);
    std::vector<uint64_t> out(N);
    std::vector<double> reals(N);
    for (int i = 0; i < N; i++) in[i] = mode == UNREACHED ? 0 : mode == ALWAYS || i % 300 == 9 ? 7 : 8 + i * i % 90;
    for (int round = 0; round < 4; round++) {
        for (auto kernel : {rare_store, scattered, rare_call, counted, inner_loop}) {
            uint64_t *p = mode == OVERLAP ? &out[8] : params;
            p[0] = 991 + round, p[1] = 37, p[2] = 1013;
            if (mode == NO_TRIPS && kernel != counted) p = nullptr;
            attempt([&] { hidden(kernel)(out.data(), in.data(), p, n); });
            show("integers", out);
        }
        bool unused = mode == UNREACHED;
        printf("%llu\n", (unsigned long long)hidden(may_trap)(in.data(), unused ? nullptr : params, unused ? 0 : 5, n));
        double x = mode == DOMAIN || mode == NO_TRIPS ? -1.0 : 1.1;
        errno = 0, attempt([&] { hidden(library)(reals.data(), in.data(), x, n); });
        fesetround(FE_TONEAREST), show("library", reals);
        hidden(shares_errno)(reals.data(), errors.data(), in.data(), x, n), show("errno", errors);
        attempt([&] { hidden(to_integer)(out.data(), in.data(), 11.5, n); });
        fesetround(FE_TONEAREST), show("integer", out);
        hidden(resumed)(out.data(), in.data(), params, n), show("resumed", out);
        hidden(signed_zero)(reals.data(), in.data(), 0.0, n), show("zero", reals);
        Filter filter{{0.5}, std::vector<double>(n), 3, 0};
        hidden(members)(filter, in), show("members", filter.samples);
    }
}
"""
KERNELS = (
    "rare_store",
    "scattered",
    "rare_call",
    "counted",
    "may_trap",
    "library",
    "shares_errno",
    "signed_zero",
    "to_integer",
    "members",
)
MODES = ("usual", "always", "overlap", "no trips", "unreached", "domain", "rounding", "throw", "longjmp")


@pytest.fixture(scope="module")
def forced(tmp_path_factory):
    return force(tmp_path_factory.mktemp("licm"), SOURCE, "speculative-licm", "{bin} 0", suffix=".cpp")


@pytest.mark.parametrize("kernel", KERNELS)
def test_it_caches_a_chain(forced, kernel):
    assert "speculative-licm" in forced.changes(kernel)


@pytest.mark.parametrize("mode", MODES)
def test_results_stay_the_same(forced, mode):
    forced.agrees(MODES.index(mode))


def test_nothing_is_cached_across_setjmp(forced):
    assert not forced.changes("resumed")
    assert "setjmp" in str(forced.candidates("resumed"))


def test_an_inner_loop_that_spoils_another_chain_is_not_skipped():
    _, cached = in_every_loop(
        "speculative-licm",
        """
        declare double @log(double) nounwind willreturn memory(errnomem: write)
        define void @f(ptr noalias %out, ptr %p, double %x, i64 %n) {
        entry:
          br label %outer
        outer:
          %i = phi i64 [0, %entry], [%next, %latch]
          %value = load i32, ptr %p
          %quotient = udiv i32 1000000, %value
          br label %inner
        inner:
          %k = phi i64 [0, %outer], [%later, %join]
          %odd = icmp eq i64 %k, %n
          br i1 %odd, label %rare, label %join, !prof !0
        rare:
          %logarithm = call double @log(double %x)
          br label %join
        join:
          %part = phi double [%logarithm, %rare], [%x, %inner]
          %later = add i64 %k, 1
          %done = icmp eq i64 %later, 4
          br i1 %done, label %latch, label %inner, !prof !1
        latch:
          %scale = uitofp i32 %quotient to double
          %place = getelementptr double, ptr %out, i64 %i
          %old = load double, ptr %place
          %scaled = fmul double %old, %scale
          %sum = fadd double %scaled, %part
          store double %sum, ptr %place
          %next = add i64 %i, 1
          %end = icmp eq i64 %next, %n
          br i1 %end, label %exit, label %outer, !prof !0
        exit:
          ret void
        }
        !0 = !{!"branch_weights", i32 1, i32 1000}
        !1 = !{!"branch_weights", i32 1, i32 3}
        """,
    )
    assert cached


def test_no_load_overtakes_a_call_that_may_not_return():
    function, cached = in_every_loop(
        "speculative-licm",
        """
        declare i64 @wait(i64) nounwind memory(none)
        define i64 @f(ptr %first, ptr %second, i64 %n) {
        entry:
          br label %loop
        loop:
          %i = phi i64 [0, %entry], [%next, %loop]
          %p = phi ptr [%first, %entry], [%q, %loop]
          %step = call i64 @wait(i64 %n)
          %value = load i64, ptr %p
          %late = icmp eq i64 %i, 500
          %q = select i1 %late, ptr %second, ptr %p, !prof !0
          %next = add i64 %i, 1
          %end = icmp eq i64 %next, %n
          br i1 %end, label %exit, label %loop, !prof !0
        exit:
          %sum = add i64 %step, %value
          ret i64 %sum
        }
        !0 = !{!"branch_weights", i32 1, i32 1000}
        """,
    )
    assert cached
    assert str(function).index("call i64 @wait") < str(function).index("load i64")


@pytest.mark.parametrize("seed", [1, 2])
def test_random_kernels(tmp_path, seed):
    forced = force(tmp_path, program(seed), "speculative-licm", "{bin} 1")
    assert forced.applied["speculative-licm"] >= 8
    for data in range(2, 12):
        forced.agrees(data)


def test_constant_time_code_gets_no_branch_on_its_data(tmp_path):
    source = r"""
    #include <stdio.h>
    __attribute__((noinline)) void blind(unsigned long *out, unsigned long **keys, const unsigned long *key, long n) {
        for (long i = 0; i < n; i++) *keys[i] = out[i] + *key * *key % out[-1];
    }
    int main(int argc, char **argv) {
        static unsigned long out[1001] = {97}, sink, key = 5, *keys[1000];
        void (*volatile run)(unsigned long *, unsigned long **, const unsigned long *, long) = blind;
        for (int i = 0; i < 1000; i++) keys[i] = &sink;
        run(out + 1, keys, &key, 1000);
        printf("%lu\n", sink);
    }
    """
    forced = force(tmp_path, source, "speculative-licm")
    assert not forced.changes("blind")
    assert "constant-time" in str(forced.candidates("blind"))
