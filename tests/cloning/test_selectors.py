"""Each selector picks what it should. Where time decides, a hook makes the wrong clone many times slower."""

import numpy as np
import pytest

from hotpave.cloning.tree import Branch, Samples, learn
from hotpave.ir import Module
from hotpave.model.errors import HotpaveError
from hotpave.toolchain.compile import RUNTIME, generate_code
from hotpave.versions.adaptive import dispatch_adaptively
from support.cloning import calls, cloned, run
from support.machines import Specimen, on_each_machine
from support.tools import need_header, x86_only

THREADS = r"""
#include <pthread.h>
#include <stdio.h>
int bias = 1;
#define F(name) static long name(long x) { return 3 * x; }
F(in_turn)
F(at_random)
F(fixed)
F(own)
F(adapting)
static void *work(void *sum) {
    for (long i = 0; i < 30000; i++) *(long *)sum += in_turn(i) + at_random(i) + fixed(i) + own(i) + adapting(i);
    return 0;
}
int main(void) {
    pthread_t threads[4];
    long sums[4] = {0};
    for (int i = 0; i < 4; i++) pthread_create(threads + i, 0, work, sums + i);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], 0), printf("%ld\n", sums[i]);
}
"""


def three(function, select, more=""):
    return f'[[clone]]\nfunction = "{function}"\noptions = "-O2"\ncopies = 3\nselect = "{select}"\n{more}\n'


def test_selectors_among_threads(tmp_path):
    spec = (
        'monitor = true\nsources = ["pick.c"]\n'
        + three("in_turn", "round-robin")
        + three("at_random", "random")
    )
    spec += three("fixed", "fixed", "use = 2") + three("own", "pick", 'arguments = ["x", "bias"]')
    spec += three("adapting", "adaptive")
    pick = (
        "int pick(const char *f, int clones, long x, int bias) { return x < 100 ? bias : x < 300 ? 2 : 77; }"
    )
    cloned(tmp_path, {"a.c": THREADS, "pick.c": pick}, spec, cflags="-pthread")
    done = run(tmp_path / "prog")
    assert done.stdout == f"{15 * sum(range(30000))}\n" * 4
    counts = calls(done.stderr)
    assert counts["in_turn"] == [40000] * 3
    assert all(38000 < count < 42000 for count in counts["at_random"])
    assert counts["fixed"] == [0, 0, 120000]
    assert counts["own"] == [118800, 400, 800]
    assert sum(counts["adapting"]) == sum(counts["at_random"]) == 120000


def test_a_template_builds_as_it_is_and_is_never_overwritten(tmp_path):
    files = {
        "a.c": "int f(int n, float *p, double d) { return n; }\nint main(void) { return f(0, 0, 1) + f(0, 0, 1); }"
    }
    spec = 'sources = ["own.c"]\n' + three("f", "pick", 'arguments = ["n", "p"]')
    spec += '[[hook]]\nfunction = "f"\nat = "exit"\ncall = "done"\narguments = ["d", "$result", "$1"]\n'
    cloned(tmp_path, files, spec, template="own.c")
    assert "int pick(const char *function, int clones, int n, void *p)" in (tmp_path / "own.c").read_text()
    cloned(tmp_path, files, spec)
    assert run(tmp_path / "prog").stderr == "done: f, clone 0\ndone: f, clone 1\n"
    with pytest.raises(HotpaveError, match="exists already"):
        cloned(tmp_path, files, spec, template="own.c")


PHASES = r"""
#include <stdio.h>
#include <stdlib.h>
static int best, effort;
static long right, all;
void handicap(const char *function, int clone) {
    right += clone == best, all++;
    for (volatile int i = clone == best ? effort : 6 * effort; i; i--) continue;
}
int work(int size, double noise) { return size; }
int main(int count, char **sizes) {
    for (int phase = 1; phase < count; phase++) {
        int size = atoi(sizes[phase]);
        best = size > 100, effort = size > 100 ? 10000 : 200, right = all = 0;
        for (int i = 0; i < (size > 100 ? 2000 : 50000); i++) work(size + i % 5, rand());
        fprintf(stderr, "%g\n", (double)right / all);
    }
    printf("%d\n", rand());
}
"""
PHASES_SPEC = """
[[hook]]
function = "work"
at = "entry"
call = "handicap"
[[clone]]
function = "work"
options = ["-O2", "-O3"]
"""


def shares_right(folder, *sizes):
    return [float(line) for line in run(folder / "prog", *sizes).stderr.splitlines() if "hotpave" not in line]


def test_adaptive_settles_and_follows_a_change(tmp_path):
    cloned(tmp_path, {"a.c": PHASES}, PHASES_SPEC)
    # The machine may be busy, which can mislead any one run.
    assert any(min(shares_right(tmp_path, 5, 500, 7, 900)) > 0.7 for _ in range(5))


@x86_only
def test_adaptive_may_be_interrupted_by_a_handler_that_calls_the_function(tmp_path):
    """The trap flag raises a signal after each instruction. New threads try each one as the place of the call."""
    source = r"""
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
static volatile long left, wrong;
long f(long x) { return 3 * x; }
static void step(int number) {
    if (!left--)
        for (volatile long i = 0; i < 300; i++) wrong += f(i) != 3 * i;
}
static void *work(void *unused) {
    __asm__ volatile("pushf; orq $256, (%%rsp); popf" ::: "memory");
    for (volatile long i = 0; left >= 0; i++) wrong += f(i) != 3 * i;
    __asm__ volatile("pushf; andq $~256, (%%rsp); popf" ::: "memory");
    return 0;
}
int main(void) {
    signal(SIGTRAP, step);
    for (long place = 0; place < 200; place++) {
        pthread_t thread;
        left = place;
        pthread_create(&thread, 0, work, 0), pthread_join(thread, 0);
    }
    printf("%ld\n", wrong);
}
"""
    spec = '[[clone]]\nfunction = "f"\noptions = ["-O3", "-O0"]\n'
    cloned(tmp_path, {"a.c": source}, spec, cflags="-pthread -mno-red-zone")
    assert run(tmp_path / "prog").stdout == "0\n"


def test_learned_generalizes_from_several_workloads(tmp_path):
    result = cloned(
        tmp_path, {"a.c": PHASES}, PHASES_SPEC + 'select = "learned"', train=["{bin} 8", "{bin} 800"]
    )
    assert result.verified and "size <= " in result.functions[0].rule
    assert shares_right(tmp_path, 2, 5000, 30, 300) == [1, 1, 1, 1]


def test_learned_from_counter_readings_alone(tmp_path):
    need_header("papi.h")
    spec = PHASES_SPEC + 'select = "learned"\narguments = []\ncounters = ["time", "NO_SUCH_EVENT"]'
    result = cloned(tmp_path, {"a.c": PHASES}, spec, train=["{bin} 8", "{bin} 800"])
    assert "time <= " in result.functions[0].rule
    assert any("NO_SUCH_EVENT counted nothing" in note for note in result.notes)
    assert any(min(shares_right(tmp_path, 2, 5000)) > 0.8 for _ in range(5))


def choice(tree, features):
    while isinstance(tree, Branch):
        tree = tree.at_most if features[tree.feature] <= tree.threshold else tree.above
    return tree


@pytest.mark.parametrize("seed", range(3))
def test_a_tree_comes_near_the_perfect_choice_despite_noise(seed):
    random = np.random.default_rng(seed)

    def draw(count):
        features = np.column_stack(
            [np.exp(random.uniform(0, 8, count)), random.random(count), random.random(count)]
        )
        size, density = features[:, 0], features[:, 1]
        return features, np.column_stack([20 + 4 * size, 300 + size * (1 + 6 * density), 900 + 3 * size])

    features, costs = draw(20000)
    clones = random.integers(0, 3, len(costs))
    noise = random.lognormal(0, 0.1, len(costs)) * np.where(random.random(len(costs)) < 0.002, 500, 1)
    tree = learn(Samples(clones, costs[np.arange(len(costs)), clones] * noise, np.ones(len(costs)), features))
    features, costs = draw(2000)
    spent = sum(cost[choice(tree, each)] for each, cost in zip(features, costs, strict=True))
    assert spent < 1.04 * costs.min(axis=1).sum() < costs.sum(axis=0).min()


def test_a_tree_from_one_call_a_run():
    random = np.random.default_rng(0)
    sizes, clones = np.repeat([10.0, 1000.0], 30), random.integers(0, 2, 60)
    ticks = sizes * np.where(clones == (sizes > 100), 1, 1.3) * random.lognormal(0, 0.03, 60)
    tree = learn(Samples(clones, ticks, 1 / sizes, sizes[:, None]))
    assert (choice(tree, [20]), choice(tree, [500])) == (0, 1)


VARIANTS = r"""
#include <stdarg.h>
#include <stdio.h>
static long served[2];
#define VARIANT(n) double sum##n(int count, ...) { \
    va_list list; va_start(list, count); served[n]++; \
    double sum = 0; while (count--) sum += va_arg(list, double); \
    va_end(list); return sum; }
VARIANT(0) VARIANT(1)
double sum(int, ...);
int main(void) {
    double all = 0;
    for (int i = 0; i < 5000; i++) all += sum(10, 1., 2., 3., 4., 5., 6., 7., 8., 9., 10.);
    printf("%g %d", all, served[0] && served[1]);
}
"""


@on_each_machine
def test_the_tuners_adaptive_dispatcher(tmp_path, machine):
    specimen = Specimen(tmp_path, VARIANTS, machine)
    module = Module.parse(specimen.code.bitcode.read_bytes())
    files = dispatch_adaptively(module.function("sum"), "external", ["sum0", "sum1"])
    runtime = [specimen.clang("-O2", "-fPIC", "-c", RUNTIME / file, "-o", "-") for file in files]
    code = generate_code(module.bitcode(), "-relocation-model=pic")
    assert specimen.run(specimen.link("prog", code, *runtime)) == "275000 1"
