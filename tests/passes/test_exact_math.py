import pytest

from hotpave.analysis.loops import Loops
from hotpave.versions.levels import levels_of_this_machine
from support.fast_paths import run_changed
from support.fences import apply_everywhere, compiled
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


WRAPPED_FMOD = r"""
#include <math.h>
#include <stdio.h>
double __wrap_fmod(double x, double y) { return x + y; }
__attribute__((noinline)) double wrap(volatile int *n) { return fmod(*n, 7.25); }
__attribute__((noinline)) double fast_lrint(volatile double *x) { return lrint(*x) + 0.5; }
int main(int argc, char **argv) {
    for (int i = 0; i < 100; i++) printf("%g\n", fast_lrint(&(double){wrap(&i) + fmod(argc, i + 1)}));
}
"""


def test_a_wrapped_fmod_and_a_name_of_the_runtime_stay_the_programs(tmp_path):
    forced = force(tmp_path, WRAPPED_FMOD, "exact-math", cflags="-lm -Wl,--wrap=fmod")
    assert forced.changes("fast_lrint") and not forced.changes("wrap")
    forced.agrees()


def test_a_remainder_that_ran_early_may_have_poison_operands():
    source = """void f(int a, int b, volatile double *out) {
        while (*out) if (out[1]) *out = __builtin_fmod(a * b, 7.25);
    }"""
    module = compiled(source, "-fno-math-errno")
    function = module.function("f")
    (remainder,) = [each for each in function.instructions if each.opcode == "frem"]
    assert not Loops(function).around(remainder.block)
    assert apply_everywhere(module, "exact-math")[1] == 1
    (fast,) = [call for call in function.calls if "fast_fmod" in call.callee_name]
    assert fast.arguments[1].opcode == "freeze"
