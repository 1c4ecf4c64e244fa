"""Any function can be cloned, and the program still does what it did."""

import json
import re
import subprocess
import sys

import pytest

from hotpave import toolchain
from hotpave.model.errors import HotpaveError
from hotpave.versions.levels import levels_of_this_machine
from support.cloning import calls, cloned, disassembly, monitored, plain_output, run
from support.projects import Notes, state_of, write_tree
from support.tools import need, x86_only

KINDS = r"""
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
struct big { long v[6]; };
static int rand_calls;
static int helper(int x) { return rand_calls += x; }
static int counted(int x) { static int seen; return ++seen + helper(x); }
long fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
static void *self(void) { return (void *)self; }
double total(int n, ...) {
    va_list list; va_start(list, n);
    double sum = 0;
    while (n--) sum += va_arg(list, int) * va_arg(list, double);
    va_end(list);
    return sum;
}
static int interpret(const char *code) {
    static void *labels[] = {&&add, &&twice, &&stop};
    int value = 0;
    goto *labels[*code++ - '0'];
add: value++; goto *labels[*code++ - '0'];
twice: value *= 2; goto *labels[*code++ - '0'];
stop: return value;
}
struct big turned(struct big b, int k) { b.v[k] += b.v[5 - k]; return b; }
__attribute__((const)) int pure(int x) { return x * 3; }
int named(int x) { return x + 1; }
int other_name(int) __attribute__((alias("named")));
int named_v0(int x) { return x + 100; }
int theirs(int);
__attribute__((constructor(101))) static void early(void) { printf("%ld\n", fib(5)); }
int main(void) {
    struct big b = {{1, 2, 3, 4, 5, 6}};
    int (*volatile pointer)(int) = named_v0;
    for (int i = 0; i < 600; i++) {
        int a[] = {3, i, 1};
        qsort(a, 3, sizeof *a, compare);
        b = turned(b, i % 3);
        printf("%d %ld %d %d", counted(i), fib(i % 7), a[1], self() == (void *)self);
        printf(" %g", total(9, 1, .5, 2, 1.5, 3, 2., 4, 1., 5, 2., 6, 3., 7, 4., 8, 5., i, .25));
        printf(" %d %ld %d", interpret(i & 1 ? "0112" : "00102"), b.v[1], pure(7) + pure(7));
        printf(" %d %d %d\n", other_name(i), pointer(i), theirs(i));
    }
}
"""
THEIRS = "static int counted(int x) { return -x; }\nint theirs(int x) { return counted(x); }\n"
FUNCTIONS = ("counted", "fib", "compare", "self", "total", "interpret", "turned", "pure", "named")


def kinds_spec(select, options):
    return "monitor = true\n" + "".join(
        f'[[clone]]\nfunction = "{name}"\nfile = "a.c"\noptions = {options}\nselect = "{select}"\nsuffix = "_v"\n'
        for name in FUNCTIONS
    )


@pytest.mark.parametrize(
    ("select", "options"),
    [("round-robin", ["-O3", "-O0"]), ("adaptive", ["-Os -fno-inline", "-passes=sroa,instcombine,gvn"])],
)
def test_every_kind_of_c_function(tmp_path, select, options):
    result = cloned(tmp_path, {"a.c": KINDS, "b.c": THEIRS}, kinds_spec(select, options))
    done = run(tmp_path / "prog")
    assert done.stdout == plain_output(tmp_path, "a.c", "b.c")
    counts = calls(done.stderr)
    assert list(counts) == list(FUNCTIONS)
    assert all(len(each) == 2 and all(each) for each in counts.values())
    if select == "round-robin":
        assert counts["counted"] == counts["total"] == counts["interpret"] == [300] * 2
        assert counts["pure"] == [600] * 2
    symbols = toolchain.run("llvm-nm", "--just-symbol-name", tmp_path / "prog").decode().split()
    made = [clone.symbol for function in result.functions for clone in function.clones]
    assert all(symbols.count(symbol) == 1 for symbol in made)
    assert {"fib_v0", "fib_v1", "named_v_0"} <= set(made)


CXX = r"""
extern "C" int printf(const char *, ...);
namespace shapes {
struct Shape { virtual int area(int k) const = 0; virtual ~Shape() {} };
struct Square : Shape {
    int side;
    Square(int side);
    int area(int k) const override { if (k == 3) throw k; return side * side * k; }
};
Square::Square(int side) : side(side) {}
int scale(int x) { return 2 * x; }
int scale(double x) { return 3 * x; }
}
template <class T> T twice(T x) { static T sum; return sum += 2 * x; }
int main() {
    for (int i = 0; i < 8; i++) {
        shapes::Square square(i);
        const shapes::Shape *volatile shape = &square;
        try { printf("%d ", shape->area(i)); } catch (int k) { printf("caught %d ", k); }
        printf("%d %d %d %g\n", shapes::scale(i), shapes::scale(.5 * i), twice(i), twice(.5));
    }
}
"""


def test_cxx_functions_with_debug_information(tmp_path):
    names = ("shapes::Square::area", "shapes::Square::Square", "shapes::scale(double)", "twice")
    spec = "monitor = true\n" + "".join(
        f'[[clone]]\nfunction = "{name}"\noptions = ["-O2", "-O1"]\nselect = "round-robin"\n'
        for name in names
    )
    result = cloned(tmp_path, {"a.cpp": CXX}, spec, cflags="-g")
    done = run(tmp_path / "prog")
    assert done.stdout == plain_output(tmp_path, "a.cpp")
    assert list(calls(done.stderr).values()) == [[4, 4]] * 5
    one = cloned(tmp_path, {"a.cpp": CXX}, '[[clone]]\nfunction = "twice<int>"\n')
    assert [each.function for each in one.functions] == ["int twice<int>(int)"]
    symbol = result.functions[2].clones[1].symbol
    assert toolchain.run("llvm-cxxfilt", symbol).decode().startswith("shapes::scale(double) ")
    with pytest.raises(HotpaveError, match=r"may be any of shapes::scale\(int\).*shapes::scale\(double\)"):
        cloned(tmp_path, {"a.cpp": CXX}, '[[clone]]\nfunction = "shapes::scale"\n')


VECTORS = r"""
#include <stdio.h>
float x[512], y[512];
static float step(float a, float b, float c) { return a * b + c; }
#define KERNEL(name) void name(float a, int n) { for (int i = 0; i < n; i++) y[i] = step(a, x[i], y[i]); }
KERNEL(by_cpu)
KERNEL(in_turn)
KERNEL(fixed)
KERNEL(adapting)
int main(void) {
    for (int i = 0; i < 512; i++) x[i] = 1.f / (i + 3);
    for (int i = 0; i < 60; i++) by_cpu(.3f, 512), in_turn(.7f, 500), fixed(1.1f, 400), adapting(-.9f, 512);
    for (int i = 0; i < 512; i++) printf("%a\n", y[i]);
}
"""
VECTOR_SPEC = """
monitor = true
[[clone]]
function = "by_cpu"
options = ["-O1 -fvectorize", "-O3 -march=x86-64-v3", "-march=x86-64-v4",
           "-fno-vectorize -fno-slp-vectorize -fno-unroll-loops"]
select = "cpu"
[[clone]]
function = "in_turn"
options = ["-O3", "-march=skylake-avx512", "-msse4.2"]
select = "round-robin"
[[clone]]
function = "fixed"
options = ["-mavx2 -mfma"]
select = "fixed"
[[clone]]
function = "adapting"
options = ["-march=znver4", "-O2"]
"""


@x86_only
def test_each_clone_has_its_own_target_and_runs_only_where_it_can(tmp_path):
    cloned(tmp_path, {"a.c": VECTORS}, VECTOR_SPEC)
    program, expected = tmp_path / "prog", plain_output(tmp_path, "a.c")
    code = [disassembly(program, f"by_cpu_clone_{number}") for number in range(4)]
    assert "mulps" in code[0] and "ymm" not in code[0]
    assert "ymm" in code[1] and "vfmadd" not in code[1]
    assert "mulps" not in code[3] and code[3].count("mulss") == 1
    old = run(need("qemu-x86_64"), "-cpu", "qemu64", program)
    assert calls(old.stderr) == {
        "by_cpu": [60, 0, 0, 0],
        "in_turn": [60, 0, 0],
        "fixed": [0, 60],
        "adapting": [0, 60],
    }
    newer = run(need("qemu-x86_64"), "-cpu", "Haswell", program)
    assert calls(newer.stderr) == {
        "by_cpu": [0, 60, 0, 0],
        "in_turn": [30, 0, 30],
        "fixed": [60, 0],
        "adapting": [0, 60],
    }
    here = run(program)
    assert old.stdout == newer.stdout == here.stdout == expected
    assert (calls(here.stderr)["by_cpu"][2] == 60) == ("x86-64-v4" in levels_of_this_machine())


MARKED = r"""
#include <stdio.h>
__attribute__((annotate("hotpave clone options = ['-O1', '-O3'], select = 'round-robin'")))
static int by_attribute(int x) { return x + 1; }

#pragma hotpave clone options = ["-O2"], copies = 3, \
    select = "last"  // a selector that only the source names
static int
by_pragma(int x) { return x + 2; }
/*
#pragma hotpave clone options = ["-O2"]
*/
static int unmarked(int x) { return x + 3; }
#pragma hotpave clone options = ["-O2"]
static int unused(int x) { return x; }
#pragma clang attribute push(__attribute__((annotate("hotpave clone"))), apply_to = function)
static int in_region(int x) { return 0; }
#pragma clang attribute pop
int last(const char *function, int clones) { return clones - 1; }
int main(void) {
    for (int i = 0; i < 4; i++) printf("%d\n", by_attribute(i) + by_pragma(i) + unmarked(i) + in_region(i));
}
"""


def test_the_source_can_ask_for_clones(tmp_path):
    notes = Notes()
    cloned(tmp_path, {"a.c": MARKED.replace("\n", "\r\n")}, "monitor = true", progress=notes)
    done = run(tmp_path / "prog")
    assert done.stdout == "6\n9\n12\n15\n"
    assert calls(done.stderr) == {"by_attribute": [2, 2], "in_region": [4], "by_pragma": [0, 0, 4]}
    assert "a.c:14" in notes.text


PROJECT = {
    "Makefile": "app: main.c libwork.so\n\t$(CC) -O2 main.c -L. -lwork -Wl,-rpath,'$$ORIGIN' -o app\n"
    "libwork.so: work.c\n\t$(CC) -O2 -fPIC -shared work.c -o libwork.so\n",
    "work.c": "int knob(void) { return 1; }\nint work(int x) { return x + knob(); }\n",
    "main.c": "#include <stdio.h>\nint work(int);\nint knob(void) { return 10; }\n"
    'int main(void) { int s = 0; for (int i = 0; i < 1000; i++) s += work(i); printf("%d\\n", s); }\n',
    "clones.toml": '\ufeffmonitor = true\r\n[[clone]]\r\nfunction = "work"\r\noptions = ["-O3", "-O1"]\r\n',
}


def test_the_command_clones_in_a_library_of_an_unchanged_build(tmp_path):
    need("make")
    tree = write_tree(tmp_path / "tree", PROJECT)
    before = state_of(tree)
    command = [sys.executable, "-m", "hotpave", "clone", "--build", "make", "--binary", "app", "--json"]
    command += ["--spec", "clones.toml", "-o", tmp_path / "out" / "app"]
    done = subprocess.run(command, cwd=tree, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["functions"][0]["program"] == "libwork.so"
    assert state_of(tree) == before
    done = run(tmp_path / "out" / "app")
    assert done.stdout == "509500\n"
    assert sum(calls(done.stderr)["work"]) == 1000
    assert [row["options"] for row in monitored(done.stderr)["work"]] == ["-O3", "-O1"]
    exported = toolchain.run(
        "llvm-nm", "--dynamic", "--defined-only", tmp_path / "out" / "libwork.so"
    ).decode()
    assert re.findall(r" T (\S+)", exported) == ["knob", "work"]


TAIL_CALLS = r"""
#include <pthread.h>
static int seen __attribute__((used)) = 5;
static int odd(long);
static int even(long n) { if (!n) return 1; __attribute__((musttail)) return odd(n - 1); }
static int odd(long n) { if (!n) return 0; __attribute__((musttail)) return even(n - 1); }
static int unusual(int x) { __asm__ volatile(".pushsection .data\n.quad seen\n.popsection"); return x; }
static void *work(void *result) { *(int *)result = unusual(even(100000001)); return 0; }
int main(void) {
    pthread_t thread;
    pthread_attr_t small;
    int result = 7;
    pthread_attr_init(&small), pthread_attr_setstacksize(&small, 1 << 17);
    pthread_create(&thread, &small, work, &result), pthread_join(thread, 0);
    return result;
}
"""


def test_tail_calls_stay_off_the_stack_in_a_static_program(tmp_path):
    spec = "".join(f'[[clone]]\nfunction = "{name}"\noptions = ["-O1", "-O3"]\n' for name in ("odd", "work"))
    cloned(tmp_path, {"a.c": TAIL_CALLS}, spec, cflags="-static -pthread")
    run(tmp_path / "prog")
    assert "odd_clone_1" in disassembly(tmp_path / "prog", "odd_clone_1")
