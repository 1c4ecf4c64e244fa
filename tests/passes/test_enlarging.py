"""path-superblock, peel and unroll."""

import pytest

from support.forcing import force
from support.kernels.unroll import program

NAMES = ("path-superblock", "peel", "unroll")
SOURCE = r"""
#include <stdio.h>
#include <stdlib.h>
#define KERNEL __attribute__((noinline))
struct node { struct node *next; long key; };
static volatile long sink;
KERNEL long correlated(const int *v, long n) {
    long s = 0;
    for (long i = 0; i < n; i++) {
        if (v[i] % 5 < 3) sink = 1; else sink = sink + 2;
        for (int k = 0; k < 8; k++) s = s * 3 + sink;
        if (v[i + 1000] < 3) sink = s; else s ^= sink;
    }
    return s;
}
KERNEL long chase(const struct node *p, long key) {
    long steps = 0;
    for (; p && p->key != key; p = p->next) steps++;
    return steps;
}
KERNEL long three_digits(long x) {
    long sum = 0;
    do { if (x == sink) return -sum; sum += x % 10; } while (x /= 10);
    return sum;
}
KERNEL long search(const int *v, long n, int key) {
    long s = 0;
    for (long i = 0; i < n; i++) { if (v[i] == key) return -s; s += v[i]; }
    return s;
}
int main(int argc, char **argv) {
    static int v[2000];
    static struct node nodes[100];
    long wild = atoi(argv[1]), sum = 0;
    for (int i = 0; i < 1000; i++) v[i] = rand() % 1000, v[i + 1000] = (wild ? rand() : v[i]) % 5;
    for (int i = 0; i < 100; i++) nodes[i] = (struct node){i < 99 ? &nodes[i + 1] : 0, i};
    for (int r = 0; r < 200; r++) {
        sum ^= correlated(v, wild ? r : 999 - r) + chase(wild && r % 9 == 0 ? 0 : nodes, rand() % 120);
        sum += three_digits(wild ? rand() >> r % 32 : 100 + r);
        sum += search(v, wild ? r : 900 + r, wild ? v[r / 2] : -r - 1);
    }
    printf("%ld\n", sum);
}
"""


@pytest.fixture(scope="module", params=NAMES)
def named(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    return request.param, force(folder, SOURCE, request.param, "{bin} 0", cflags="-fwrapv")


def test_the_profile_shapes_the_copies_and_other_inputs_still_work(named):
    name, forced = named
    forced.agrees(1)
    if name == "peel":
        assert forced.ir("three_digits").count("load volatile") == 3 + 1
    elif name == "unroll":
        assert forced.ir("chase").count("load ptr") == 4
        assert "rounds" in forced.ir("search")
    else:
        (candidate,) = (each for each in forced.candidates("correlated") if each.name == name)
        assert candidate.parameters["through"]
        assert ".clone" in forced.ir("correlated")


@pytest.mark.parametrize(("seed", "passes"), [(0, ",".join(NAMES)), (1, "predicate,unroll")])
def test_random_kernels(tmp_path, seed, passes):
    forced = force(tmp_path, program(seed), passes, "{bin} 1")
    assert all(forced.applied[name] >= 2 for name in passes.split(","))
    for data in range(2, 5):
        forced.agrees(data)
