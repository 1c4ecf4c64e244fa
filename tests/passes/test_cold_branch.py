import pytest

from support.fences import run_on_aarch64
from support.forcing import force
from support.kernels.cold_branch import kernels, program
from support.tools import x86_only

SOURCE = r"""
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#define KERNEL __attribute__((noinline))
KERNEL int saturate(int16_t *v, int n) {
    int16_t s = 0;
    for (int i = 0; i < n; i++) {
        int w = (int16_t)(s * 3 >> 2) + v[i];
        v[i] = s = w < -32768 ? -32768 : w > 32767 ? 32767 : w;
    }
    return s;
}
KERNEL int clamp(int16_t *v, int n) {
    int s = 0;
    for (int i = 0; i < n; i++) {
        s = (s >> 1) + v[i];
        v[i] = s = s < -9000 ? -9000 : s > 7000 ? 7000 : s;
    }
    return s;
}
KERNEL int constant_time(int16_t *v, int n) {
    int s = 0;
    for (int i = 0; i < n; i++) s = __builtin_elementwise_min((s >> 1) + v[i], 7000);
    return s;
}
int main(int argc, char **argv) {
    static int16_t v[5000];
    int (*volatile all[])(int16_t *, int) = {saturate, clamp, constant_time}, size = atoi(argv[1]);
    for (int k = 0; k < 3; k++) {
        for (int i = 0; i < 5000; i++) v[i] = rand() % (2 * size) - size;
        unsigned sum = all[k](v, 5000);
        for (int i = 0; i < 5000; i++) sum = sum * 31 + v[i];
        printf("%u\n", sum);
    }
}
"""


@pytest.fixture(scope="module")
def forced(tmp_path_factory):
    return force(tmp_path_factory.mktemp("cold"), SOURCE, "cold-branch", "{bin} 1000")


@pytest.mark.parametrize("name", ["saturate", "clamp"])
def test_limits_hold_when_they_are_reached_after_all(forced, name):
    assert "cold-branch" in forced.changes(name)
    assert ".rare" in forced.ir(name)
    for size in (1, 9000, 32767):
        forced.agrees(size)


def test_a_clamp_takes_one_test(forced):
    assert forced.ir("clamp", "early").count("br i1") == forced.ir("clamp", "base").count("br i1") + 1


def test_constant_time_code_gets_no_branch(forced):
    assert "cold-branch" not in forced.changes("constant_time")
    assert "constant-time" in str(forced.candidates("constant_time"))


def test_random_kernels(tmp_path):
    forced = force(tmp_path, program(0), "cold-branch", "{bin} 1")
    assert forced.applied["cold-branch"] >= 8
    for data in range(2, 5):
        forced.agrees(data)


@x86_only
def test_random_kernels_on_aarch64(tmp_path):
    assert run_on_aarch64(tmp_path, kernels(5), "cold-branch") >= 8
