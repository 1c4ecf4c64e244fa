"""What must stay true when hot functions are compiled apart from the rest."""

import subprocess

import pytest

import hotpave
from hotpave.toolchain import clang
from support.commands import output_of
from support.forcing import force
from support.tools import need, x86_only

SOURCE = r"""
#include <stdio.h>
#define KERNEL __attribute__((noinline))
int native_rand(void);

KERNEL long interpret(const char *code) {
    static void *const next[] = {&&add, &&twice, &&stop};
    long x = 1;
    goto *next[*code++ - '0'];
add: x += 3; goto *next[*code++ - '0'];
twice: x *= 2; goto *next[*code++ - '0'];
stop: return x;
}
void *saved;
KERNEL long threaded(int first) {
    if (first) { saved = first > 1 ? &&later : &&other; return 0; }
    goto *saved;
later: return 5;
other: return 6;
}
KERNEL static int rand(int n) { int sum = 0; while (n) sum += n ^ sum, n--; return sum; }
KERNEL int aliased(int n) { int sum = 1; while (n--) sum = sum * 3 + n; return sum; }
int other_name(int) __attribute__((alias("aliased"), used));
static const int table[] = {3, 1, 4, 1, 5};
KERNEL const int *entry(int i) { return table + i % 5; }
KERNEL int kept(const int *v, int n) { int sum = 0; for (int i = 0; i < n; i++) sum += v[i]; return sum; }
static long tally __attribute__((used));
KERNEL long tallies(int n) { while (n--) tally += n ^ tally; return tally; }
#ifdef __x86_64__
KERNEL void bump(void) { __asm__ volatile("incq tally(%%rip)" ::: "memory"); }
#else
void bump(void) {}
#endif
__attribute__((optnone, noinline)) int untouched(int n) { int sum = 0; while (n--) sum += n; return sum; }

int main(int argc, char **argv) {
    threaded(argc), bump(), printf("%ld ", tallies(argc * 5));
    printf("%ld %ld %d %d ", interpret(argv[1]), threaded(0), rand(argc * 9), native_rand());
    printf("%d %d ", aliased(argc) + other_name(argc), entry(argc) == table + argc);
    printf("%d %d\n", kept(table, argc), untouched(argc));
}
"""


@pytest.fixture(scope="module")
def forced(tmp_path_factory):
    folder = tmp_path_factory.mktemp("split")
    (folder / "native.c").write_text("#include <stdlib.h>\nint native_rand(void) { return rand(); }")
    clang("-c", "native.c", cwd=folder)
    return force(
        folder, SOURCE, "cpu-clone", "{bin} 01012", cflags=f"{folder}/native.o -rdynamic", keep="kept"
    )


def test_labels_locals_aliases_and_constants_stay_what_they_were(forced):
    assert {"interpret", "rand", "aliased", "entry"} <= {each.name for each in forced.result.functions}
    forced.agrees("110002")
    forced.agrees("2", "more")


def test_some_functions_are_left_to_llvm(forced):
    assert not {"threaded", "kept", "untouched"} & {each.name for each in forced.result.functions}


def test_a_library_keeps_its_exports_and_can_still_be_interposed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    library = (
        "int step(int x) { return x + 1; }\nint run(int n) { int x = 0; while (n--) x = step(x); return x; }"
    )
    (tmp_path / "lib.c").write_text(f"__attribute__((noinline)) {library}")
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\nint run(int);\nint main() { printf("%d", run(100)); }'
    )
    (tmp_path / "own.c").write_text("int step(int x) { return x + 2; }")
    build = "$CC -O2 -fPIC -fsemantic-interposition -shared lib.c -o libwork.so"
    clang("-fPIC", "-shared", "lib.c", "-o", "libwork.so")
    for name, files in (("user", ["main.c"]), ("interposer", ["main.c", "own.c"])):
        clang(*files, "-L.", "-lwork", "-Wl,-rpath,$ORIGIN", "-o", name)
    hotpave.optimize(build=build, binary="libwork.so", train="./user", force="cpu-clone", output="libwork.so")
    assert (output_of("./user"), output_of("./interposer")) == ("100", "200")
    exports = subprocess.check_output([need("nm"), "-Dj", "--defined-only", "libwork.so"], text=True)
    assert exports.split() == ["run", "step"]


COROUTINE = r"""
#include <coroutine>
#include <cstdio>
struct Squares {
    struct promise_type {
        long value;
        Squares get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        std::suspend_always yield_value(long v) { value = v; return {}; }
        void unhandled_exception() {}
    };
    std::coroutine_handle<promise_type> handle;
};
__attribute__((noinline)) Squares squares() { for (long i = 0;; i++) co_yield i * i; }
__attribute__((noinline)) long checked(long x) { if (x > 5000) throw x; return x; }
int main() {
    Squares s = squares();
    long sum = 0;
    try { for (;;) s.handle.resume(), sum += checked(s.handle.promise().value); }
    catch (long last) { std::printf("%ld %ld", sum, last); }
}
"""


def test_coroutines_and_exceptions_pass_through_clones(tmp_path):
    assert force(tmp_path, COROUTINE, "all", cflags="-std=c++20", suffix=".cpp").agrees() == "116795 5041"


OLD_VERSION = r"""
#include <stdio.h>
#include <stdlib.h>
__asm__(".symver realpath, realpath@GLIBC_2.2.5"); /* which refuses to allocate its result */
__attribute__((noinline)) int fails(const char *path) { return !realpath(path, 0); }
int main(int argc, char **argv) { printf("%d", fails(argv[1])); }
"""


@x86_only
def test_a_hot_function_calls_the_symbol_version_that_the_source_chose(tmp_path):
    forced = force(tmp_path, OLD_VERSION, "cpu-clone", "{bin} /", level="x86-64-v2")
    assert forced.changes("fails") == ("x86-64-v2",)
    assert forced.agrees("/") == "1"
