"""Hooks are called where the spec says, with the values that it names."""

import pytest

from hotpave import toolchain
from hotpave.model.errors import HotpaveError
from support.cloning import cloned, monitored, run
from support.projects import write_tree
from support.tools import need_header


def hook(function, at, call, *arguments):
    return f'[[hook]]\nfunction = "{function}"\nat = "{at}"\ncall = "{call}"\narguments = {list(arguments)}\n'


PROGRAM = r"""#include <setjmp.h>
#include <stdlib.h>
int level = 7;
static jmp_buf out;
static int square(int x) { return x * x; }
static int work(int n, unsigned char mark, double scale) {
    int sum = 0;
    signed char small = -3;
    for (int i = 0; i < n; i++) {
        int sum_was = sum;
        sum += square(i + 2) + sum_was * 0;
    }
    if (n == 1) return -1;
    if (n == 3) longjmp(out, 1);
    { int sum = 99; level += sum * 0; }
    if (n == 0) exit(0);
    return sum * scale + small * 0 + mark * 0;
}
int main(void) {
    work(2, 200, .5), work(1, 201, 1);
    if (!setjmp(out)) work(3, 202, 1);
    return work(0, 203, 1);
}
"""
HOOKS = r"""
#include <stdio.h>
extern int level;
void entered(const char *f, int clone, int n, int mark, double scale) {
    printf("%s#%d(%d,%d,%g)", f, clone, n, mark, scale);
}
void left(const char *f, int clone, int result, int sum) { printf(" left#%d %d %d\n", clone, result, sum); }
void called(const char *f, int clone, int argument, int result) { printf(" %d>%d", argument, result); }
void one(const char *f, int clone, int value) { printf(" [%d]", value); }
void bump(const char *f, int clone, int *value, int small) { *value += 1000 + small + level; }
void begun(const char *f, int clone) { printf("%s#%d\n", f, clone); }
"""


def test_hooks_at_entry_exits_calls_and_lines(tmp_path):
    spec = 'sources = ["hooks.c"]\n[[clone]]\nfunction = "work"\noptions = ["-O3", "-O0"]\nselect = "round-robin"\n'
    spec += hook("work", "exit", "left", "$result", "sum") + hook(
        "work", "entry", "entered", "n", "mark", "$3"
    )
    spec += hook("work", "after call square", "called", "$1", "$result") + hook("main", "entry", "begun")
    spec += hook("work", "before call square", "one", "i") + hook("work", "after line 11", "one", "sum")
    spec += hook("work", "after line 9", "bump", "&sum", "small") + hook(
        "work", "before line 16", "one", "level"
    )
    cloned(tmp_path, {"a.c": PROGRAM, "hooks.c": HOOKS}, spec)
    assert run(tmp_path / "prog").stdout.splitlines() == [
        "main#-1",
        "work#0(2,200,0.5) [0] 2>4 [4] [1] 3>9 [13] [7] left#0 508 1017",
        "work#1(1,201,1) [0] 2>4 [4] left#1 -1 1008",
        "work#0(3,202,1) [0] 2>4 [4] [1] 3>9 [13] [2] 4>16 [29] left#0 0 1033",
        "work#1(0,203,1) [7] left#1 0 1004",
    ]


THROWING = r"""
extern "C" int printf(const char *, ...);
struct Noisy { ~Noisy() { printf(" destroyed"); } };
static int risky(int k) { if (k == 1) throw 1; if (k == 2) throw 2.; return k; }
int bare(int k) { return risky(k) + 10; }
int guarded(int k) {
    Noisy noisy;
    return risky(k) + 20;
}
int choosy(int k) { try { return risky(k) + 30; } catch (int) { return -1; } }
extern "C" void left(const char *function, int, int result) { printf(" %s=%d", function, result); }
int main() {
    int (*const all[])(int) = {bare, guarded, choosy};
    for (auto function : all) {
        for (int k = 0; k < 3; k++) try { function(k); } catch (...) { printf(" caught"); }
        printf("\n");
    }
}
"""


def test_an_exception_is_an_exit(tmp_path):
    spec = "".join(hook(name, "exit", "left", "$result") for name in ("bare", "guarded", "choosy"))
    spec += hook("guarded", "after call risky", "left", "$result")
    spec += '[[clone]]\nfunction = "guarded"\noptions = ["-O3", "-O1"]\n'
    cloned(tmp_path, {"a.cpp": THROWING}, spec)
    assert run(tmp_path / "prog").stdout.replace("(int)", "").splitlines() == [
        " bare=10 bare=0 caught bare=0 caught",
        " guarded=0 destroyed guarded=20 destroyed guarded=0 caught destroyed guarded=0 caught",
        " choosy=30 choosy=-1 choosy=0 caught",
    ]


SMALL = "static int twice(int x) {\n    int y = 2 * x;\n    return y;\n}\nint main(void) { return twice(twice(0)); }\n"


def test_libraries_are_linked_from_the_spec(tmp_path):
    source = "#include <stdio.h>\nvoid said(const char *function, int clone) { puts(function); }\n"
    write_tree(tmp_path, {"lib/said.c": source})
    toolchain.clang("-shared", "-fPIC", "-fuse-ld=lld", "said.c", "-o", "libsaid.so", cwd=tmp_path / "lib")
    cloned(tmp_path, {"a.c": SMALL}, 'libraries = ["-Llib -lsaid", "m"]\n' + hook("twice", "entry", "said"))
    assert run(tmp_path / "prog").stdout == "twice\ntwice\n"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (hook("twice", "exit", "h", "yy"), "no variable named 'yy'; did you mean y"),
        (hook("twice", "before line 40", "h"), "no code on line 40; the nearest is on line 4"),
        (hook("main", "after call twise", "h"), "no call named 'twise'; did you mean twice"),
        (hook("twice", "entry", "h", "$result"), r"there is no \$result"),
        (hook("twice", "entry", "h", "$1") + hook("twice", "exit", "h"), "h would be called as both"),
    ],
)
def test_a_hook_that_cannot_be_placed_is_refused(tmp_path, spec, message):
    with pytest.raises(HotpaveError, match=message):
        cloned(tmp_path, {"a.c": SMALL}, 'libraries = ["m"]\n' + spec)
    assert not (tmp_path / "prog").exists()


WATCHED = r"""
#include <errno.h>
#include <time.h>
static void nap(int depth) { depth ? nap(depth - 1) : (void)nanosleep(&(struct timespec){0, 20000000}, 0); }
int main(void) { errno = 0; nap(99), nap(0); return errno; }
"""


def test_the_monitor_goes_on_where_papi_cannot_count(tmp_path):
    need_header("papi.h")
    spec = '[monitor]\nfunctions = ["nap"]\nevents = ["PAPI_TOT_INS", "NO_SUCH_EVENT"]\n'
    spec += f'output = "{tmp_path}/report.tsv"\n'
    cloned(tmp_path, {"a.c": WATCHED}, spec)
    complaints = run(tmp_path / "prog").stderr
    (row,) = monitored((tmp_path / "report.tsv").read_text())["nap"]
    assert row["calls"] == "101"
    # Counted at every depth, the first nap would be two seconds.
    assert 40e6 <= int(row["total_ns"]) < 2e9
    assert row["NO_SUCH_EVENT"] == "-" and complaints.count("NO_SUCH_EVENT cannot be counted") == 1
    if "PAPI_TOT_INS cannot be counted" in complaints:
        assert row["PAPI_TOT_INS"] == "-"
    else:
        assert int(row["PAPI_TOT_INS"]) > 0


SOFTWARE_EVENTS = r"""
#include <sde_lib.h>
static long long items;
int work(int count) { return items += count; }
int main(void) {
    papi_sde_register_counter(papi_sde_init("prog"), "items", PAPI_SDE_RO | PAPI_SDE_DELTA, PAPI_SDE_long_long, &items);
    for (int i = 0; i < 10; i++) work(i % 2 ? 100 : 1), items += 7;
}
"""


def test_the_monitor_counts_papi_events_for_each_clone(tmp_path):
    """Events that a program defines itself need no hardware counters."""
    need_header("papi.h")
    spec = '[monitor]\nevents = ["NO_SUCH_EVENT", "sde:::prog::items"]\n'
    spec += '[[clone]]\nfunction = "work"\ncopies = 2\nselect = "round-robin"\n'
    cloned(tmp_path, {"a.c": SOFTWARE_EVENTS}, spec, cflags="-lsde")
    rows = monitored(run(tmp_path / "prog").stderr)["work"]
    assert [row["sde:::prog::items"] for row in rows] == ["5", "500"]
