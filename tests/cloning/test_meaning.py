"""Neither a clone's flags nor the user's hooks change what the program computes."""

import pytest

from hotpave.cloning.flags import parse_flags
from hotpave.model.errors import HotpaveError
from support.cloning import cloned, plain_output, run
from support.commands import output_of
from support.tools import need, x86_only


def one_clone(options):
    return f'[[clone]]\nfunction = "f"\noptions = ["{options}"]\nselect = "fixed"\n'


def test_a_forced_vector_width_does_not_reorder_a_sum(tmp_path):
    source = r"""
#include <stdio.h>
float f(const float *terms, int count) { float sum = 0; while (count--) sum += *terms++; return sum; }
int main(void) {
    float terms[999];
    for (int i = 0; i < 999; i++) terms[i] = 1.0f / (i + 1);
    printf("%a\n", f(terms, 999));
}
"""
    cloned(tmp_path, {"a.c": source}, one_clone("-O3 -mllvm -force-vector-width=4"))
    assert run(tmp_path / "prog").stdout == plain_output(tmp_path, "a.c")


@pytest.mark.parametrize(
    "option",
    ["-vector-library=LIBMVEC", "-licm-force-thread-model-single", "-loop-flatten-assume-no-overflow"],
)
def test_options_of_llvm_that_change_the_meaning_are_refused(option):
    with pytest.raises(HotpaveError, match=option):
        parse_flags(f"-mllvm {option}")


@pytest.mark.parametrize(
    "name", ["lower-atomic", "lower-invoke", "forceattrs", "internalize", "asan", "strip"]
)
def test_passes_that_do_more_than_optimize_are_refused(name):
    with pytest.raises(HotpaveError, match=f"'{name}'"):
        parse_flags(f"-passes=default<O1>,function(sroa<modify-cfg>,loop-mssa(licm),{name})")


@x86_only
def test_a_function_that_depends_on_the_environment_cannot_gain_fusing(tmp_path):
    source = """
#pragma STDC FENV_ACCESS ON
double f(double a, double b, double c) { return a * b + c; }
int main(int count, char **words) { return f(count, 0.1, -0.1); }
"""
    with pytest.raises(HotpaveError, match="floating-point environment"):
        cloned(tmp_path, {"a.c": source}, one_clone("-march=x86-64-v3"))


CONTRACTED = """
#pragma clang fp contract(fast)
static double times(double a, double b) { return a * b; }
TARGET double f(double a, double b, double c) { return times(a, b) + c; }
int main(int count, char **words) { return f(count, 0.1, -0.1); }
"""


@x86_only
def test_the_contract_flag_lets_a_clone_neither_gain_nor_lose_fusing(tmp_path):
    cloned(tmp_path, {"a.c": CONTRACTED.replace("TARGET", "")}, one_clone("-march=x86-64-v3"))
    listing = output_of(need("objdump"), "-d", tmp_path / "prog")
    assert "vmulsd" in listing and "vfmadd" not in listing
    fusing = CONTRACTED.replace("TARGET", '__attribute__((target("fma")))')
    with pytest.raises(HotpaveError, match="-ffp-contract=fast"):
        cloned(tmp_path, {"a.c": fusing}, one_clone("-mno-fma"))


@x86_only
def test_a_clone_calls_the_version_of_a_symbol_that_the_program_chose(tmp_path):
    source = r"""
#include <stdio.h>
#include <stdlib.h>
__asm__(".symver realpath, realpath@GLIBC_2.2.5");
int f(const char *path) { return !realpath(path, 0); }
int main(void) { printf("%d\n", f("/")); }
"""
    cloned(tmp_path, {"a.c": source}, one_clone("-O2"))
    assert run(tmp_path / "prog").stdout == "1\n"


def test_hooks_and_selectors_leave_errno_alone(tmp_path):
    source = r"""
#include <errno.h>
#include <stdio.h>
#include <unistd.h>
static int seen;
int spoil(void) { errno = EDOM; return 0; }
void look(void) { seen = errno; errno = EDOM; }
int f(void) { int before = errno; close(-1); return before; }
int main(void) {
    errno = ERANGE;
    int before = f(), after = errno;
    printf("%d %d %d\n", before == ERANGE, after == EBADF, seen == EBADF);
}
"""
    hook = '[[hook]]\nfunction = "f"\nat = "after call close"\ncall = "look"\n'
    cloned(tmp_path, {"a.c": source}, one_clone("-O2").replace("fixed", "spoil") + hook)
    assert run(tmp_path / "prog").stdout == "1 1 1\n"
