import re

import pytest

from support.forcing import force
from support.kernels.specialize import program

SECRET = 987654321

SOURCE = r"""
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>
#define KERNEL extern "C" __attribute__((noinline))

KERNEL uint64_t shingles(const uint32_t *v, long n, uint32_t modulus, uint32_t window) {
    uint64_t sum = 0;
    for (long i = 0; i + window <= n; i++) {
        uint32_t h = 0;
        for (uint32_t k = 0; k < window; k++) h = h * 33 + v[i + k];
        if (modulus) sum += h % modulus;
    }
    return sum;
}

struct Table { uint32_t buckets; };
KERNEL void member(const Table *table, uint32_t *out, const uint32_t *v, long n) {
    for (long i = 0; i < n; i++) out[i] = 1 + v[i] % table->buckets;
}

KERNEL uint32_t taps(const std::vector<uint32_t> &weights, const uint32_t *v, long n) {
    uint32_t sum = 0;
    for (long i = 0; i + 9 < n; i++) {
        uint32_t h = v[i];
        for (uint32_t weight : weights) h = (h ^ weight) * 5;
        sum += h;
    }
    return sum;
}

KERNEL uint32_t block(const uint32_t *v, int width, int height) {
    uint32_t sum = 0;
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) sum = sum * 3 + v[y * 16 + x];
    return sum;
}

KERNEL uint32_t leaf(uint32_t x, uint32_t base) { return x / base * 7 + x % base; }

KERNEL uint64_t known(const uint32_t *v, long n, uint64_t modulus) {
    uint64_t product = 1;
    for (long i = 0; i < n; i++) product = product * v[i] % modulus;
    return product;
}

KERNEL uint64_t keyed(const uint32_t *v, long n, uint32_t key) {
    uint64_t sum = 0;
    for (long i = 0; i < n; i++) sum += v[i] % key;
    return sum;
}

KERNEL uint32_t cipher(const uint32_t *key, const uint32_t *v, long n) {
    uint32_t sum = 0, factor = *key;
    for (long i = 0; i < n; i++) sum = (sum ^ v[i]) * factor;
    return sum;
}

KERNEL uint32_t key_read_twice(const uint32_t *key, const uint32_t *v, long n) {
    uint32_t sum = 0;
    for (long i = 0; i < n; i++) sum = (sum ^ v[i]) * *key + *key;
    return sum;
}

KERNEL uint32_t key_from_bytes(const uint8_t *key, const uint32_t *v, long n) {
    uint32_t sum = 0, factor = key[0] | key[1] << 8 | key[2] << 16 | (uint32_t)key[3] << 24;
    for (long i = 0; i < n; i++) sum = (sum ^ v[i]) * factor;
    return sum;
}

KERNEL uint32_t key_copied(const uint32_t *key, const uint32_t *v, long n) {
    uint32_t sum = 0, copy[2];
    memcpy(copy, key, sizeof copy);
    for (long i = 0; i < n; i++)
        for (uint32_t word : copy) sum = (sum ^ v[i]) * word;
    return sum;
}

[[noreturn]] __attribute__((noinline)) void complain(long i) { throw i; }
KERNEL uint64_t throwing(const uint32_t *v, long n, uint32_t modulus, uint32_t bad) {
    uint64_t sum = 0;
    try {
        for (long i = 0; i < n; sum += i++)
            if (v[i] % modulus == bad) complain(i);
    } catch (long where) {
        sum += where * 1000;
    }
    return sum;
}

volatile uint64_t prime = 1000000007;

int main(int, char **argv) {
    uint32_t modulus = atoi(argv[1]), window = atoi(argv[2]), key = atoi(argv[3]), bad = atoi(argv[5]);
    long n = atol(argv[4]);
    bool aliased = atoi(argv[6]);
    std::vector<uint32_t> v(400), out(400), weights(window, modulus);
    uint64_t sum = 0;
    for (uint32_t round = 0; round < 100; round++) {
        for (uint32_t i = 0; i < 400; i++) v[i] = (i + round) * 2654435761u;
        Table table = {modulus + !modulus};
        out[20] = table.buckets;
        member(aliased ? (Table *)&out[20] : &table, out.data(), v.data(), n);
        int side = window << round % 4 % 3;
        sum = sum * 31 + shingles(v.data(), n, modulus, window) + out[33] + taps(weights, v.data(), n);
        sum += block(v.data(), side % 17, side % 17) + leaf(v[5], round % 4 ? 10 : window + 12);
        sum += known(v.data() + 1, n, prime + aliased) + keyed(v.data(), n, key) + cipher(&window, v.data(), n);
        uint32_t pair[2] = {window, modulus};
        sum += key_read_twice(pair, v.data(), n) + key_from_bytes((uint8_t *)pair, v.data(), n);
        sum += key_copied(pair, v.data(), n) + throwing(v.data(), n, table.buckets, bad);
    }
    printf("%llu\n", (unsigned long long)sum);
}
"""
TRAINING = (251, 4, SECRET, 300, 999, 0)


@pytest.fixture(scope="module")
def forced(tmp_path_factory):
    train = " ".join(["{bin}", *map(str, TRAINING)])
    return force(tmp_path_factory.mktemp("specialize"), SOURCE, "specialize", train, suffix=".cpp")


def bets(forced, function):
    return [each.parameters["values"] for each in forced.candidates(function) if "values" in each.parameters]


@pytest.mark.parametrize(
    "arguments",
    [
        pytest.param(TRAINING, id="the usual values"),
        pytest.param((97, 4, 5, 300, 999, 0), id="another modulus"),
        pytest.param((251, 3, 5, 300, 999, 0), id="another window"),
        pytest.param((0, 4, 5, 300, 999, 0), id="a zero divisor that is never reached"),
        pytest.param((251, 0, 5, 300, 999, 0), id="an empty inner loop"),
        pytest.param((251, 4, 5, 0, 999, 0), id="zero trips"),
        pytest.param((-5, 4, -1, 300, 999, 0), id="values that wrap"),
        pytest.param((251, 4, 5, 300, 17, 0), id="an exception"),
        pytest.param((251, 4, 5, 300, 999, 1), id="a store that overwrites the field"),
    ],
)
def test_results_stay_the_same(forced, arguments):
    forced.agrees(*arguments)


def test_a_nest_gets_one_guard_for_its_modulus_and_its_window(forced):
    assert ((251, 4),) in bets(forced, "shingles")
    assert re.search(r"urem .*\b251\b", forced.ir("shingles"))


def test_a_field_that_stores_might_overwrite_is_loaded_once_and_vectorized(forced):
    assert re.search(r"urem <\d+ x i32> .*\b251\b", forced.ir("member"))


def test_the_size_of_a_vector_is_a_root(forced):
    assert ((16,),) in bets(forced, "taps")
    assert "specialize" in forced.changes("taps")


def test_values_that_change_together_are_not_crossed(forced):
    assert ((4, 4), (8, 8), (16, 16)) in bets(forced, "block")


def test_a_function_gets_a_copy_for_each_usual_argument(forced):
    assert re.search(r"udiv i32 \S+ 10\b", forced.ir("leaf"))
    assert re.search(r"lshr i32 \S+ 4\b", forced.ir("leaf"))


def test_a_loop_that_throws_is_specialized(forced):
    assert re.search(r"urem .*\b251\b", forced.ir("throwing"))


def test_a_large_value_is_used_if_the_program_contains_it(forced):
    assert re.search(r"urem i64 \S+ 1000000007", forced.ir("known"))


def test_a_large_value_from_training_is_kept_nowhere(forced):
    assert "specialize" not in forced.changes("keyed")
    assert any("no usual value" in each.reason for each in forced.candidates("keyed"))
    outputs = [*forced.binary.parent.glob("forced*"), *forced.dump.iterdir()]
    # The recipe and the report name the workload, whose command line holds it.
    command = " ".join(map(str, TRAINING)).encode()
    for content in (path.read_bytes().replace(command, b"") for path in outputs):
        assert str(SECRET).encode() not in content
        assert SECRET.to_bytes(4, "little") not in content


@pytest.mark.parametrize("function", ["cipher", "key_read_twice", "key_from_bytes", "key_copied"])
def test_constant_time_code_gets_no_branch_on_its_data(forced, function):
    assert forced.ir(function)
    assert "specialize" not in forced.changes(function)


def test_random_kernels(tmp_path):
    forced = force(tmp_path, program(4), "specialize,divide", "{bin} 1")
    assert forced.applied["specialize"] >= 8
    for seed in range(2, 12):
        forced.agrees(seed)
