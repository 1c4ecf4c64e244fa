"""The probes count exactly, whatever else the program is doing."""

from collections import Counter

import pytest

from hotpave.layout.legality import function_obstacle
from support import joins
from support.machines import MACHINES, Specimen, on_each_machine
from support.tools import x86_only

WORK = r"""
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#define APART extern "C" __attribute__((noinline))

APART unsigned collatz(unsigned rounds) {
    volatile unsigned odd = 0, even = 0;  // In the red zone.
    for (unsigned i = 1; i < rounds; i++)
        for (unsigned n = i; n != 1;)
            if (n % 2) odd++, n = 3 * n + 1; else even += 2, n /= 2;
    return odd ^ even;
}
APART unsigned tree(unsigned depth) {
    if (depth < 2) return depth;
    volatile unsigned left = tree(depth - 1);
    if (left % 3) left = left + tree(depth - 2);
    return left + 1;
}
APART int risky(int i) { if (i % 4 == 0) throw i; return i; }
APART int careful(int rounds) {
    int sum = 0;
    for (int i = 0; i < rounds; i++) try { sum += risky(i); } catch (int) { sum ^= 1; }
    return sum;
}
static jmp_buf back;
APART void leave(int i) { if (i % 2) longjmp(back, 1); }
APART int jumping(int rounds) {
    volatile int i = 0, left = 0;
    for (; i < rounds; i++) if (setjmp(back)) left++; else leave(i);
    return left;
}

static volatile int signals;
static void handle(int) { if (signals < 20) collatz(50), signals++; }
static void *work(void *rounds) { return (void *)(long)collatz((long)rounds); }

int main(int, char **argv) {
    int calls = 0;
    switch (*argv[1]) {
    case '1': collatz(atoi(argv[2])); break;
    case 'r': printf("%u %d %d\n", tree(14), careful(100), jumping(100)); break;
    case 't':
        pthread_t threads[4];
        for (auto &thread : threads) pthread_create(&thread, 0, work, (void *)2000);
        for (auto thread : threads) pthread_join(thread, 0);
        break;
    case 's':
        signal(SIGALRM, handle);
        itimerval often = {{0, 2000}, {0, 2000}};
        setitimer(ITIMER_REAL, &often, 0);
        for (; signals < 20; calls++) collatz(50);
        printf("%d\n", calls + 20);
    }
}
"""


@pytest.fixture(scope="module", params=MACHINES)
def work(request, tmp_path_factory):
    specimen = Specimen(tmp_path_factory.mktemp("work"), WORK, request.param, cxx=True)
    binary, read = specimen.probed()
    return lambda *arguments: (specimen.run(binary, *arguments), read())


def times(factor, paths):
    return Counter({path: factor * count for path, count in paths.items()})


def assert_every_run_has_its_edge(profile):
    for path in profile.paths:
        block = profile.function.blocks[path[-1]]
        assert len(path) > 1 or block.id == profile.function.entry or block.is_landing_pad


def test_the_counts_are_those_of_the_source(work):
    steps = Counter()
    for number in range(1, 300):
        while number != 1:
            steps[number % 2] += 1
            number = 3 * number + 1 if number % 2 else number // 2
    profile = work(1, 300)[1]["collatz"]
    assert {steps[0], steps[1], 299, 1} <= set(profile.counts.values())
    assert max(map(len, profile.paths)) == 5
    assert_every_run_has_its_edge(profile)


def test_threads_neither_lose_counts_nor_mix_paths(work):
    assert work("threads")[1]["collatz"].paths == times(4, work(1, 2000)[1]["collatz"].paths)


def test_a_signal_handler_may_run_the_function_that_it_interrupts(work):
    calls, profiles = work("signals")
    assert profiles["collatz"].paths == times(int(calls), work(1, 50)[1]["collatz"].paths)


def test_recursion_exceptions_and_longjmp(work):
    printed, profiles = work("rest")
    assert printed.split()[2] == "50"
    for symbol in ("tree", "careful", "jumping"):
        assert_every_run_has_its_edge(profiles[symbol])
    careful = profiles["careful"]
    assert (
        sum(n for block, n in careful.counts.items() if careful.function.blocks[block].is_landing_pad) == 25
    )
    tree = profiles["tree"]
    for block, count in tree.counts.items():
        assert tree.after((block,)).total() == (count if tree.function.successors[block] else 0)


@on_each_machine
def test_a_shared_library_that_is_opened_late(tmp_path, machine):
    specimen = Specimen(tmp_path, joins.SOURCE, machine, flags=["-Dmain=entry"])
    library, read = specimen.probed("library.so", flags=["-shared"])
    (tmp_path / "host.c").write_text(
        "#include <dlfcn.h>\nint main(int n, char **words) {"
        '((int (*)(int, char **))dlsym(dlopen(words[1], RTLD_NOW), "entry"))(n - 1, words + 1); }'
    )
    specimen.run(specimen.link("host", flags=[tmp_path / "host.c"]), library, 1000, 300)
    assert sorted(read()["join"].counts.values()) == [400, 600, 1000, 1000]


def test_switches_tell_phases_from_interleaving(tmp_path):
    specimen = Specimen(tmp_path, joins.SOURCE)
    binary, read = specimen.probed()
    for stretch, expected in ((500, 1), (1, 500)):
        specimen.run(binary, 1000, stretch)
        assert max(read()["join"].switches.values()) == expected


@on_each_machine
def test_hundreds_of_blocks_behind_a_jump_table(tmp_path, machine):
    cases = "".join(f"case {i}: if (v > {i % 7}) v = v * {i} + 1; break;" for i in range(400))
    source = f"""volatile unsigned v; int printf(const char *, ...);
        int main() {{ for (int i = 0; i < 1200; i++) switch (i % 400) {{ {cases} }} printf("%u", v); }}"""
    profile = Specimen(tmp_path, source, machine).profiles()["main"]
    jumps = [block.id for block in profile.function.placed if block.jumps_indirectly]
    assert list(sum((profile.after((jump,)) for jump in jumps), Counter()).values()) == [3] * 400


def test_an_exclusive_load_gets_no_probe_before_its_store(tmp_path):
    source = "int x; int main() { return __atomic_fetch_add(&x, 1, __ATOMIC_SEQ_CST); }"
    specimen = Specimen(tmp_path, source, "aarch64", flags=["-mno-outline-atomics"])
    assert "exclusive" in function_obstacle(specimen.code.functions["main"])


@x86_only
def test_functions_that_are_left_alone(tmp_path):
    source = """
        int jumps(int x) { asm goto("test %0, %0; jz %l1" :: "r"(x) :: out); return 1; out: return 7; }
        __attribute__((section("mine"))) int placed(int x) { return x + 1; }
        int odd(int x) asm("a name"); int odd(int x) { return x; }
        int (*f)(); int main() { return f(); }"""
    functions = Specimen(tmp_path, source, flags=["-mretpoline"]).code.functions
    assert [symbol for symbol, each in functions.items() if not function_obstacle(each)] == ["main"]
    assert len(functions) == 5
