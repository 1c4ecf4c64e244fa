import json

import pytest

from benchmarks.__main__ import main, parse
from benchmarks.corpus import CASES, PROGRAMS
from benchmarks.results import BOLT, COPY, GCC, HOTPAVE, NATIVE, O3, PGO, Optimization, Race, Result, Store
from benchmarks.tables import tables

PEERS = {O3: 1.0, COPY: 1.0, PGO: 0.9, BOLT: 0.9, GCC: 0.8, NATIVE: 0.1}
FIRST, SECOND, CASE = PROGRAMS[0], PROGRAMS[1], CASES[0]
OPTIMIZATION = Optimization(
    options=[],
    applied={"superblock": 3},
    written="hotpave",
    seconds={"compiling": 6},
    wall_seconds=9,
    peak_bytes=200 * 2**20,
    clang_seconds=4,
)


def raced(hotpave, incorrect=()):
    times = PEERS | {HOTPAVE: hotpave}
    seconds = {name: [time, 2 * time] for name, time in times.items() if name not in incorrect}
    return Race(workload="work", seconds=seconds, incorrect=list(incorrect))


@pytest.fixture
def table(tmp_path, capsys):
    def table(races):
        for program, its_races in races.items():
            sizes = {HOTPAVE: 3072, PGO: 2048}
            Store(tmp_path, program).update(races=its_races, optimization=OPTIMIZATION, sizes=sizes)
        options = ["--table-only", "--markdown", f"--results={tmp_path}", f"--json={tmp_path / 'all.json'}"]
        status = main([*(program.name for program in races), *options])
        means = json.loads((tmp_path / "all.json").read_text())["geometric_mean"]
        return status, " ".join(capsys.readouterr().out.split()), means

    return table


def test_the_mean_is_over_the_best_portable_peer_and_leaves_cases_out(table):
    status, text, means = table({FIRST: [raced(0.8), raced(0.2)], SECOND: [raced(0.1)], CASE: [raced(0.01)]})
    assert status == 0
    assert means == pytest.approx({"programs": 4, "cases": 80})
    assert f"| {SECOND.name} work | 8.00 (8.00–8.00) | 10.00 " in text
    assert "| hotpave | superblock 3 | 3 KiB | 1.50× | 9 s | 200 MiB | 6.0 s | 1.5× |" in text


def test_an_incorrect_binary_gets_no_figure_and_spoils_the_mean(table):
    status, text, means = table({FIRST: [raced(0.4, incorrect=[HOTPAVE])], SECOND: [raced(0.1)]})
    assert status == 1
    assert means["programs"] is None
    assert f"| {FIRST.name} work |" + " incorrect |" * 6 in text


def test_an_incorrect_peer_is_not_the_best(table):
    status, _, means = table({FIRST: [raced(0.3, incorrect=[GCC])]})
    assert (status, means["programs"]) == (0, pytest.approx(3))


def test_extra_arguments_go_to_hotpave():
    options = parse(["lua", "--budget", "5", "bc", "--", "--force", "all"])
    assert (options.names, options.hotpave) == (["lua", "bc"], ["--budget", "5", "--force", "all"])


def test_gains_name_the_largest_and_sum_up_the_rest():
    gains = {"widen + peel": 0.2, "layout": 0.02, "unroll": 0.004, "predicate": 0.004}
    run = OPTIMIZATION.model_copy(update={"gains": gains})
    result = Result(program="any", is_case=False, optimization=run, sizes={HOTPAVE: 1, PGO: 1})
    ((_, costs),) = tables([result], markdown=True)
    assert list(costs.columns[2].cells) == ["widen + peel 20%; layout 2%; others 1%"]
