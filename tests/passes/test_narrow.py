import pytest

from hotpave.versions.levels import levels_of_this_machine
from support.forcing import force
from support.kernels.narrow import program
from support.tools import x86_only

SOURCE = r"""
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>
#define KERNEL extern "C" __attribute__((noinline))
using Samples = std::vector<int16_t>;

KERNEL int64_t wide(const Samples &a, const Samples &b) {
    int64_t sum = 0;
    auto other = b.begin();
    for (int16_t sample : a) sum += sample * *other++;
    return sum;
}

struct Meter { int64_t total; };
KERNEL void member(Meter &meter, const char *a, const char *b, long n) {
    for (long i = 0; i < n; i++) meter.total += a[i] * b[i];
}

KERNEL int32_t clamped(const int16_t *a, const int16_t *b, int n) {
    int32_t sum = 0;
    for (int i = 0; i < n; i++) {
        int64_t next = sum + 2ll * a[i] * b[i];
        sum = next > INT32_MAX ? INT32_MAX : next < INT32_MIN ? INT32_MIN : next;
    }
    return sum;
}

int overflowed;
static int32_t times(int16_t x, int16_t y) {
    if (x * y != 1 << 30) return x * y * 2;
    overflowed = 1;
    return INT32_MAX;
}
static int32_t plus(int32_t x, int32_t y) {
    int32_t sum = (uint32_t)x + y;
    if ((x ^ y) >= 0 && (sum ^ x) < 0) overflowed = 1, sum = x < 0 ? INT32_MIN : INT32_MAX;
    return sum;
}
KERNEL int32_t flagged(const int16_t *a, const int16_t *b, int n, int32_t sum) {
    for (int i = 0; i < n; i++) sum = plus(sum, times(a[i], b[i]));
    return sum;
}

KERNEL int32_t branch_free(const int16_t *a, const int16_t *b, int n) {
    int32_t sum = 0;
    for (int i = 0; i < n; i++) sum = __builtin_elementwise_add_sat(sum, a[i] * b[i]);
    return sum;
}

#define ONE(k) (long)w[k] * x[i + k]
#define FOUR(k) ONE(k) + ONE(k + 1) + ONE(k + 2) + ONE(k + 3)
KERNEL long search(const int16_t *weights, const int16_t *x, int n) {
    int16_t w[16];
    for (int k = 0; k < 16; k++) w[k] = weights[k];
    if (w[0] == 12345) overflowed = 2;
    long best = 0;
    for (int i = 0; i + 16 <= n; i++) best = best / 2 + FOUR(0) + FOUR(4) + FOUR(8) + FOUR(12);
    return best;
}

KERNEL long keyed_search(const int16_t *key, const int16_t *x, int n) {
    int16_t w[16];
    for (int k = 0; k < 16; k++) w[k] = key[k];
    long best = 0;
    for (int i = 0; i + 16 <= n; i++) best = best / 2 + FOUR(0) + FOUR(4) + FOUR(8) + FOUR(12);
    return best;
}

KERNEL long overwritten(const int16_t *x, int16_t *w) {
    long i = 0, sum = FOUR(0) + FOUR(4);
    w[1] = 7;
    return sum + FOUR(8);
}

KERNEL void scaled(int16_t *__restrict out, const int16_t *x, int n, long gain) {
    for (int i = 0; i < n; i++) out[i] = x[i] * gain >> 12;
}

int main(int, char **argv) {
    int n = atoi(argv[1]), middle = atoi(argv[2]), spread = atoi(argv[3]);
    Samples a(n), b(n), out(n + 16), weights(16);
    uint64_t sum = 0;
    for (unsigned round = 0; round < 50; round++) {
        auto sample = [&](unsigned i) { return middle + int((i + round) * 2654435761u >> 8) % spread; };
        for (int i = 0; i < n; i++) a[i] = sample(i), b[i] = sample(i * 7) * (round % 3 ? 1 : -1);
        for (int k = 0; k < 16; k++) weights[k] = sample(k * 3);
        overflowed = 0;
        sum = sum * 31 + wide(a, b) + clamped(a.data(), b.data(), n) + search(weights.data(), a.data(), n);
        sum = sum * 31 + flagged(a.data(), b.data(), n, atoi(argv[5])) + branch_free(a.data(), b.data(), n);
        sum += keyed_search(weights.data(), a.data(), n);
        Meter meters[40] = {{(int64_t)sum}};
        member(meters[9], (char *)a.data(), n < 300 ? (char *)meters : (char *)b.data(), n);
        sum += meters[9].total;
        scaled(out.data(), a.data(), n, atol(argv[4]) + round);
        sum = sum * 31 + overflowed + out[n / 2] + overwritten(out.data(), weights.data());
    }
    printf("%llu\n", (unsigned long long)sum);
}
"""


@pytest.fixture(scope="module")
def forced(tmp_path_factory):
    return force(
        tmp_path_factory.mktemp("narrow"), SOURCE, "narrow", "{bin} 500 -200 400 900 0", suffix=".cpp"
    )


@pytest.mark.parametrize(
    "arguments",
    [
        pytest.param((333, -100, 200, -77, 5), id="other small values"),
        pytest.param((500, -32768, 65536, 70000, 0), id="the full range"),
        pytest.param((500, -32768, 1, 1 << 40, 0), id="nothing but -32768"),
        pytest.param((500, 1460, 12, 32740, 0), id="sums that just saturate"),
        pytest.param((500, 4090, 12, -32790, 0), id="weights that just pass the guard"),
        pytest.param((500, -200, 400, 1, 2147400000), id="a sum that saturates and comes back"),
        pytest.param((0, 0, 1, 1, 0), id="zero trips"),
        *(pytest.param((n, -900, 1800, 1, 0), id=f"{n} trips") for n in (1, 8, 9, 10, 16, 17)),
    ],
)
def test_results_stay_the_same(forced, arguments):
    forced.agrees(*arguments)


@pytest.mark.parametrize("function", ["wide", "member", "clamped", "flagged", "search", "scaled"])
def test_it_is_narrowed(forced, function):
    assert "narrow" in forced.changes(function)


@x86_only
@pytest.mark.parametrize("function", ["wide", "member", "clamped", "flagged", "search"])
def test_it_uses_multiply_add(forced, function):
    assert "llvm.x86.sse2.pmadd.wd" in forced.ir(function)


def test_fixed_weights_get_a_range_guard(forced):
    assert ".narrow" in forced.ir("search", "early")


def test_loads_do_not_move_past_a_store(forced):
    assert "narrow" not in forced.changes("overwritten")


def test_constant_time_code_gets_no_range_guard(forced):
    assert "narrow" not in forced.changes("branch_free")
    assert "narrow" in forced.changes("keyed_search")
    assert ".narrow" not in forced.ir("keyed_search", "early")


def test_random_kernels(tmp_path):
    forced = force(tmp_path, program(4), "narrow", "{bin} 1", level=levels_of_this_machine()[1:][-1:])
    assert forced.applied["narrow"] >= 6
    for seed in range(2, 12):
        forced.agrees(seed)
