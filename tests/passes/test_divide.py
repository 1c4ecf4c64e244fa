import re
import signal
import subprocess

import pytest

from support.forcing import force
from support.kernels.divide import program
from support.tools import x86_only

SOURCE = r"""
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <vector>
#define KERNEL extern "C" __attribute__((noinline))

#define BOTH(T) \
    KERNEL void T##_both(T *__restrict q, T *__restrict r, const T *v, long n, T d) { \
        for (long i = 0; i < n; i++) q[i] = v[i] / d, r[i] = v[i] % d; \
    }
BOTH(uint8_t) BOTH(uint16_t) BOTH(uint32_t) BOTH(uint64_t) BOTH(int32_t) BOTH(int64_t)

/* Every divisor near a power of two, against dividends at the type's ends and next to multiples. */
template <class T> uint64_t edges(void both(T *, T *, const T *, long, T)) {
    using Limits = std::numeric_limits<T>;
    uint64_t sum = 0, noise = 1;
    for (unsigned k = 0; k < 8 * sizeof(T) * 40; k++) {
        noise = noise * 6364136223846793005 + 1442695040888963407;
        uint64_t size = k % 40 < 14 ? (1ull << k / 40) + k % 7 - 3 : noise >> (63 - k / 40);
        T d = k % 2 ? size : -size, v[40], q[40], r[40];
        if (!d) continue;
        for (int i = 0; i < 40; i++) {
            T end = i % 2 ? Limits::max() : Limits::min() + (d == T(-1)), multiple = end / d * d;
            v[i] = i < 6 ? end : i < 18 ? (uint64_t)(i < 12 ? multiple : d) + i % 3 - 1 : noise * i >> i;
            if (Limits::is_signed && d == T(-1) && v[i] == Limits::min()) v[i]++;
        }
        both(q, r, v, 40, d);
        for (int i = 0; i < 40; i++) sum = (sum * 3 + q[i]) * 5 + r[i];
    }
    return sum;
}

KERNEL uint32_t guarded(const uint32_t *v, long n, uint32_t d, uint32_t limit) {
    uint32_t sum = 0;
    for (long i = 0; i < n; i++) sum += v[i] > limit ? v[i] / d : 1;
    return sum;
}

struct Ring {
    uint32_t size;
    __attribute__((noinline)) void wrap(std::vector<uint32_t> &places) asm("member");
};
void Ring::wrap(std::vector<uint32_t> &places) {
    for (uint32_t &place : places) place = 1 + place % size;
}

KERNEL uint64_t drifting(const uint32_t *v, const uint64_t *divisors, long n) {
    uint64_t sum = 0;
    for (long i = 0; i < n; i++) sum = (sum * 1000003 + v[i]) % divisors[i];
    return sum;
}

int main(int, char **argv) {
    long n = atol(argv[1]), run = atol(argv[4]);
    uint32_t d = atoi(argv[2]), limit = atoi(argv[3]);
    std::vector<uint32_t> v(n);
    std::vector<uint64_t> divisors(n);
    for (long i = 0; i < n; i++) v[i] = i * 2654435761u, divisors[i] = 1 + i / run * 0x9e3779b97f4a7c15;
    uint64_t sum = guarded(v.data(), n, d, limit) + drifting(v.data(), divisors.data(), n);
    Ring ring = {d + !d};
    (run == 3 && n > 9 ? (Ring *)&v[9] : &ring)->wrap(v);
    for (uint32_t each : v) sum = sum * 3 + each;
    sum += edges(uint8_t_both) + edges(uint16_t_both) + edges(uint32_t_both) + edges(uint64_t_both);
    printf("%llu\n", (unsigned long long)(sum + edges(int32_t_both) + edges(int64_t_both)));
}
"""


@pytest.fixture(scope="module")
def forced(tmp_path_factory):
    return force(tmp_path_factory.mktemp("divide"), SOURCE, "divide", "{bin} 9000 77 5 1000", suffix=".cpp")


@pytest.mark.parametrize(
    "arguments",
    [
        pytest.param((9000, 1, 5, 500), id="another divisor"),
        pytest.param((9000, -1, 5, 1), id="a divisor that always changes"),
        pytest.param((9000, 0, -1, 70), id="a zero divisor that is never reached"),
        pytest.param((9000, 12, 5, 3), id="a store that overwrites the field"),
        pytest.param((0, 0, 0, 1), id="zero trips"),
        pytest.param((5, 3, 0, 1), id="a short loop"),
    ],
)
def test_results_stay_the_same(forced, arguments):
    forced.agrees(*arguments)


@pytest.mark.parametrize("kind", ["uint8_t", "uint16_t", "uint32_t", "uint64_t", "int32_t", "int64_t"])
def test_every_type_multiplies(forced, kind):
    assert "divide" in forced.changes(f"{kind}_both")
    assert "llvm.ctlz" in forced.ir(f"{kind}_both")


@pytest.mark.parametrize("function", ["uint32_t_both", "member"])
def test_the_multiplication_is_vectorized(forced, function):
    assert re.search(r"mul [a-z ]*<\d+ x i64>", forced.ir(function))


def test_a_divisor_that_seldom_changes_has_its_reciprocal_cached(forced):
    assert re.search(r"mul [a-z ]*i128", forced.ir("drifting"))


@x86_only
def test_a_division_by_zero_still_traps(forced):
    assert "divide" in forced.changes("guarded")
    assert subprocess.run([forced.binary, "900", "0", "5", "1"]).returncode == -signal.SIGFPE


def test_random_kernels(tmp_path):
    forced = force(tmp_path, program(4), "divide", "{bin} 1")
    assert forced.applied["divide"] >= 8
    for seed in range(2, 12):
        forced.agrees(seed)
