"""The questions of legality that all passes share, each asked of several passes by running their code."""

import pytest

from support.forcing import force

_GUARDED_CALLS = r"""
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#define KERNEL(name, test, term) \
    __attribute__((noinline)) double name(const double *p, long n) { \
        double h = 0; \
        for (long i = 0; i < n; i++) if (test) h -= term; \
        return h; \
    }
KERNEL(entropy, p[i] > 0, p[i] * log(p[i]))
KERNEL(bits, p[i] > 0, p[i] * log2(p[i]))
KERNEL(wrapped, p[i] > 0, fmod(7.5, p[i]))
double p[1000];
int main(void) {
    double (*volatile kernels[])(const double *, long) = {entropy, bits, wrapped};
    for (int i = 0; i < 1000; i++) p[i] = rand() & 64 ? .002 : 0;
    for (int k = 0; k < 3; k++) {
        double h = errno = 0;
        for (int r = 0; r < 50; r++) h = kernels[k](p, 1000);
        printf("%g %d\n", h, errno);
    }
}
"""


@pytest.mark.parametrize("flags", ["", "-fno-math-errno"])
def test_a_call_of_libm_that_the_source_avoids_does_not_set_errno(tmp_path, flags):
    forced = force(tmp_path, _GUARDED_CALLS, "predicate,fuse-exits,unroll", cflags=f"{flags} -lm")
    assert "predicate" in forced.changes("entropy")
    assert [line.split()[1] for line in forced.agrees().splitlines()] == ["0"] * 3
