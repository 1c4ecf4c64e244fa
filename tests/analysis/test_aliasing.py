import pytest

from hotpave.analysis.aliasing import may_access_errno, may_clobber
from hotpave.ir import Module
from hotpave.toolchain import clang

DECLARATIONS = """
#include <math.h>
#include <string.h>
struct inner { int x, y; };
struct outer { long tag; struct inner inner; };
union either { int whole; float real; };
int global; extern const int fixed; double sink; void unknown(void);
"""
PARAMETERS = """int *i, char *c, float *f, struct inner *a, struct inner *b, struct outer *o,
    union either *u, union either *v"""
CASES = {
    ("*i = 1", "a->x"): True,
    ("*c = 1", "a->x"): True,
    ("*f = 1", "a->x"): False,
    ("b->x = 1", "a->x"): True,
    ("b->y = 1", "a->x"): False,
    ("o->inner.x = 1", "a->x"): True,
    ("o->inner.y = 1", "a->x"): False,
    ("a->y = 1", "o->inner.y"): True,
    ("u->real = 1", "v->whole"): True,
    ("*i = 1", "global"): True,
    ("*i = 1", "fixed"): False,
    ("unknown()", "global"): True,
    ("memset(c, 0, global)", "a->x"): True,
    ("sink = log(sink)", "*i"): True,
    ("sink = log(sink)", "a->x"): False,
    ("sink = log(sink)", "global"): False,
}


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    folder = tmp_path_factory.mktemp("aliasing")
    functions = (
        f"int f{n}({PARAMETERS}) {{ {write}; return {read}; }}" for n, (write, read) in enumerate(CASES)
    )
    (folder / "cases.c").write_text(DECLARATIONS + "\n".join(functions))
    clang("-O2", "-c", "-emit-llvm", folder / "cases.c", "-o", folder / "cases.bc")
    return Module.parse((folder / "cases.bc").read_bytes())


def split(module, case):
    *before, load, _ = module.function(f"f{list(CASES).index(case)}").instructions
    assert load.opcode == "load"
    return before, load


@pytest.mark.parametrize("case", CASES, ids="; ".join)
def test_what_may_change_a_load(module, case):
    before, load = split(module, case)
    assert any(may_clobber(each, load) for each in before) == CASES[case]


def test_a_byte_may_be_part_of_errno_but_a_float_may_not(module):
    assert may_access_errno(split(module, ("*c = 1", "a->x"))[0][0])
    assert not may_access_errno(split(module, ("*f = 1", "a->x"))[0][0])
