import pytest

from hotpave.model.profile import FunctionProfile
from support.forcing import force

SOURCE = r"""
#include <stdio.h>
#define KERNEL(name) __attribute__((noinline)) void name(long *out, const int *at, long *p, long n) { \
    for (long i = 0; i < n; i++) if (at[i] >= 0) out[at[i]] = i + *p * 1000003 % (p[1] | 1); }
KERNEL(never) KERNEL(half)
int main(void) {
    static long out[2000], apart[2] = {3, 5};
    static int at[1000];
    void (*volatile kernels[])(long *, const int *, long *, long) = {never, half};
    for (int i = 0; i < 1000; i++) at[i] = i % 2 ? 0 : 2 + i;
    kernels[0](out, at, apart, 1000), kernels[1](out, at, out, 1000);
    printf("%ld\n", out[0]);
}
"""


@pytest.fixture(scope="module")
def forced(tmp_path_factory):
    return force(tmp_path_factory.mktemp("aliases"), SOURCE, "speculative-licm")


def overwritten(forced, function):
    profile = FunctionProfile.model_validate_json((forced.dump / f"{function}.profile.json").read_text())
    return sorted((load.runs, sum(load.stores.values())) for load in profile.aliases.loads.values())


def test_it_counts_the_runs_that_read_a_new_value(forced):
    assert overwritten(forced, "never") == [(1000, 0), (1000, 0)]
    assert overwritten(forced, "half") == [(1000, 0), (1000, 499)]


def test_a_load_that_keeps_changing_is_not_cached(forced):
    assert forced.changes("never")
    assert not forced.changes("half")
