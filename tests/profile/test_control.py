import pytest

from hotpave.model.progress import Progress
from hotpave.model.settings import Settings
from hotpave.passes import driver
from hotpave.pipeline.profile import profile
from hotpave.report.counts import counts_table

SOURCE = r"""
#include <stdio.h>
#include <stdlib.h>
#define KERNEL __attribute__((noinline))
#define EACH _Pragma("nounroll") for (int i = 0; i < n; i++)
enum { N = 300000 };
static volatile int sink;
static int v[N];
int cells[N];
KERNEL void coin(int n) { EACH if (v[i] & 1) cells[i / 3] = 1; }
KERNEL void biased(int n) { EACH if (v[i] % 10 == 0) sink = 2; }
KERNEL void periodic(int n) { EACH if (0x2c9d3 >> i % 19 & 1) cells[i / 3] = 3; }
KERNEL void halves(int n) { EACH if (v[i] < 0 || i % 65536 < 32768) cells[i / 3] = 4; }
KERNEL void correlated(int n) {
    EACH {
        if (v[i] & 2) sink = 5;
        sink = v[i];
        if (sink & 2) sink = 6;
    }
}
KERNEL void cases(int n) {
    EACH switch (v[i] & 3) { case 0: sink = 7; break; case 1: sink += 8; break; case 2: sink *= 9; }
}
KERNEL void visit(int n) { EACH sink = i; }
int main(int argc, char **argv) {
    for (int i = 0; i < N; i++) v[i] = rand();
    int n = N + 1 - argc;
    coin(n), biased(n), periodic(n), halves(n), correlated(n), cases(n);
    for (int i = 0; i < 400; i++) visit((i % 4 ? 2 : 99) + argc);
    printf("%d\n", cells[v[0] % N]);
}
"""


@pytest.fixture(scope="module")
def profiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("control")
    (folder / "a.c").write_text(SOURCE)
    return profile(Settings.of({"sources": [folder / "a.c"], "train": "{bin}"}), folder, Progress())


def miss_rates(profiled, name):
    branches = profiled.profile.functions[name].control.branches.values()
    return sorted((each.miss_rate for each in branches if each.runs > 1000), reverse=True)


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("coin", 0.47, 0.53),
        ("biased", 0.09, 0.16),
        ("periodic", 0, 0.01),
        ("halves", 0, 0.01),
        ("cases", 0.7, 0.8),
    ],
)
def test_only_what_history_cannot_tell_is_mispredicted(profiled, name, low, high):
    assert low <= miss_rates(profiled, name)[0] <= high


def test_a_branch_that_repeats_an_earlier_one_is_predictable(profiled):
    first, second, *_ = miss_rates(profiled, "correlated")
    assert first > 0.45 and second < 0.02


def test_paths_show_the_correlation(profiled):
    (paths,) = profiled.profile.functions["correlated"].control.paths.values()
    round_trips = [path for path in paths if path.repeats]
    assert len(round_trips) == 2
    assert round_trips[1].count > 0.9 * round_trips[0].count


def test_trip_counts_are_exact_when_small(profiled):
    (trips,) = profiled.profile.functions["visit"].control.trips.values()
    assert trips.counts == {3: 300, 64: 100}
    assert trips.quantile(0.75) == 3


def test_only_bursts_are_sampled(profiled):
    assert max(each.runs for each in profiled.profile.functions["cases"].control.branches.values()) < 150000


@pytest.mark.parametrize(("name", "offered"), [("coin", True), ("periodic", False), ("halves", False)])
def test_an_even_branch_is_worth_predicating_only_if_it_is_unpredictable(profiled, name, offered):
    found = driver.find(
        driver.lookup("predicate"), profiled.module.function(name), profiled.profile.functions[name]
    )
    legal = [each for each in found if not each.obstacle]
    assert legal and any(not each.doubt for each in legal) == offered


def test_the_tables_go_by_source_line(profiled):
    lines = [
        " ".join(line.split()) for line in counts_table(profiled.only("visit"), profiled.places).splitlines()
    ]
    line = 1 + next(number for number, text in enumerate(SOURCE.splitlines()) if "void visit" in text)
    assert f"a.c:{line} 400 3: 75%, 64–127: 25%" in lines
    assert "branch or select samples taken mispredicted" in lines
