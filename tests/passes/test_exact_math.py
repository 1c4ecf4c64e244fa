import pytest

from hotpave.versions.levels import levels_of_this_machine
from support.fast_paths import run_changed
from support.forcing import force
from support.kernels.exact_math import KERNELS, checked_program
from support.machines import MACHINES, Specimen


@pytest.mark.parametrize(
    ("machine", "level"),
    [(MACHINES[0], "baseline"), (MACHINES[0], levels_of_this_machine()[-1]), ("aarch64", "baseline")],
)
def test_bits_errno_and_exceptions_are_the_librarys_in_every_rounding_mode(tmp_path, machine, level):
    specimen = Specimen(tmp_path, checked_program(KERNELS), machine)
    expected = [name for name in KERNELS if machine == "x86_64" or "nearest" not in name]
    assert run_changed(specimen, "exact-math", level=level) == expected


OWN_LROUND = r"""
#include <math.h>
#include <stdio.h>
__attribute__((noinline)) long lround(double x) { return x; }
__attribute__((noinline)) double wrap(volatile int *n) { return fmod(*n, 7.25); }
__attribute__((noinline)) long cut(double x) { return lround(x); }
int main(int argc, char **argv) {
    for (int i = 0; i < 100; i++) printf("%ld\n", cut(wrap(argc > 1 ? &argc : &i)));
}
"""


def test_a_remainder_that_is_no_call_is_taken_and_the_programs_own_lround_is_not(tmp_path):
    forced = force(tmp_path, OWN_LROUND, "exact-math", cflags="-lm")
    assert forced.changes("wrap") and not forced.changes("cut")
    forced.agrees()
