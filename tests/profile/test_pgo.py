"""However a program ends, its counts are there."""

import re

import pytest

from hotpave.measure.runner import Runner
from hotpave.measure.sampling import outside_shares
from hotpave.model.errors import HotpaveError
from hotpave.profile import pgo
from support.projects import captured, compile_all, write_tree

PROGRAM = r"""
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static __thread volatile int sink;
static jmp_buf out;
#define COUNTED(name) __attribute__((noinline)) static void name(void) { sink++; __asm__("" ::: "memory"); }
COUNTED(early) COUNTED(tick) COUNTED(other)
static void (*volatile target)(void) = tick;
int in_library(void);

__attribute__((constructor(101))) static void first(void) { early(); }
static void *work(void *times) { for (long i = 0; i < (long)times; i++) target(); return 0; }
static pid_t (*volatile outside)(void) = getpid;
__attribute__((used)) char buffer[32];
__attribute__((noinline)) static void mixed(int i) {
    target = i % 4 ? tick : other;
    target();
    memcpy(buffer, out, i < 10 ? 8 : 17 + i % 2);
    outside();
}
#define IS(name) !strcmp(argv[1], name)

int main(int argc, char **argv) {
    if (IS("other")) { for (int i = 0; i < 10000; i++) other(); return 0; }
    if (IS("libc")) { char text[40]; for (int i = 0; i < 3000000; i++) sprintf(text, "%g", i * 0.3); }
    if (IS("values")) { for (int i = 0; i < 100; i++) mixed(i); _exit(0); }
    if (IS("goto")) {
        static void *const next[] = {&&again, &&done};
        int left = 1000;
        again: target(); goto *next[!--left];
        done: return 0;
    }
    if (IS("library")) return in_library();
    if (IS("threads")) {
        pthread_t threads[4];
        for (int i = 0; i < 4; i++) pthread_create(&threads[i], 0, work, (void *)250);
        for (int i = 0; i < 4; i++) pthread_join(threads[i], 0);
        return 0;
    }
    work((void *)500);
    if (IS("fork") && fork()) return wait(0) < 0;
    if (IS("chdir") && !chdir("/proc")) for (int fd = 0; fd < 256; fd++) close(fd);
    work((void *)500);
    if (IS("_exit") || IS("fork")) _exit(0);
    if (IS("exec")) execlp("true", "true", NULL);
    if (IS("longjmp") && !setjmp(out)) longjmp(out, 1);
    if (IS("serve")) { puts("ready"); fflush(stdout); pause(); }
}
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pgo")
    root = write_tree(folder / "project", {"main.c": PROGRAM, "lib.c": "int in_library(void) { return 0; }"})
    build = "cc -shared -fPIC lib.c -o libl.so && cc -pthread main.c -L. -ll -Wl,-rpath,'$ORIGIN' -o prog"
    result = captured(root, folder / "scratch", build=build, binaries=("prog",))
    instrumented = {program.name: folder / program.name for program in result.programs}
    for program in result.programs:
        objects = {
            name: [pgo.instrumented_object(program, file.bitcode)] for name, file in program.taken.items()
        }
        pgo.link_instrumented(program, objects, instrumented[program.name])
    return Runner(result.workspace, folder), compile_all(result, folder / "original"), instrumented


@pytest.fixture
def profile(built, tmp_path):
    runner, original, instrumented = built

    def collect(*commands, held_out=()):
        workloads = [runner.learn(c, original, timed=False, held_out=c in held_out) for c in commands]
        return pgo.collect(runner, workloads, instrumented, tmp_path)

    return collect


def calls(text, function):
    return int(re.search(rf"\b{function}\n# Func Hash:\n\d+\n.*\n1\n# Counter Values:\n(\d+)", text)[1])


def indirect_calls(text, function):
    return sum(map(int, re.findall(rf"\b{function}:(\d+)", text)))


def serve(signal):
    return f"{{bin}} serve > {{out}}/log & until [ -s {{out}}/log ]; do sleep 0.01; done; kill -{signal} $!"


@pytest.mark.parametrize(
    "command",
    [
        *(
            f"{{bin}} {way}"
            for way in ("return", "_exit", "exec", "fork", "chdir", "longjmp", "goto", "threads")
        ),
        "env -i {bin} return || {bin} return",
        serve("TERM"),
        serve("KILL"),
    ],
)
def test_no_count_is_lost(profile, command):
    text = profile(command)["prog"]
    assert (calls(text, "early"), calls(text, "tick"), indirect_calls(text, "tick")) == (1, 1000, 1000)


def test_targets_and_sizes_stand_at_their_own_sites(profile):
    text = profile("{bin} values")["prog"]
    sites = text.partition("mixed\n# Func Hash:")[2].partition("\n\n")[0]
    lines = [line.rpartition(";")[2] for line in sites.partition("Kinds:\n")[2].split("\n") if line[0] != "#"]
    targets = ["0", "2", "2", "tick:75", "other:25", "1", "** External Symbol **:100"]
    assert lines == ["2", *targets, "1", "1", "2", "17:90", "8:10"]


def test_many_processes_at_once_with_their_indirect_calls(profile):
    text = profile("for i in $(seq 20); do {bin} return & done; wait")["prog"]
    assert calls(text, "tick") == indirect_calls(text, "tick") == 20_000


def test_each_program_has_its_own_counts(profile):
    texts = profile("{bin} library")
    assert calls(texts["libl.so"], "in_library") == 1 and "in_library" not in texts["prog"]


def test_workloads_weigh_the_same_and_held_out_ones_nothing(profile):
    text = profile("{bin} return", "{bin} other")["prog"]
    assert calls(text, "tick") == pytest.approx(calls(text, "other"), rel=0.4)
    assert calls(profile("{bin} return", "{bin} other", held_out=["{bin} other"])["prog"], "other") == 0


@pytest.mark.parametrize("held_out", [[], ["echo prog"]])
def test_a_workload_that_never_loads_the_candidate(profile, held_out):
    with pytest.raises(HotpaveError, match="`echo prog` never ran or loaded prog"):
        profile("{bin} return", "echo prog", held_out=held_out)


def test_the_outside_library_that_takes_the_time_is_named(built):
    runner, original, _ = built
    file, share = next(iter(outside_shares(runner, runner.learn("{bin} libc", original)).items()))
    assert file.name.startswith("libc.so") and share > 0.5
