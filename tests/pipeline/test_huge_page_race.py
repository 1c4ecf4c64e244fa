"""The runs and their memory are real. Only who wins is given, since no test depends on speed."""

import json
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from hotpave.measure.duel import WITH, WITHOUT
from hotpave.measure.race import Race
from hotpave.model.program import Source
from hotpave.model.progress import Progress
from hotpave.model.recipe import HugePages, ProgramRecipe
from hotpave.pipeline.steps import huge_pages, own
from hotpave.pipeline.steps.session import open_session
from support.commands import hotpave
from support.projects import write_tree

SETTING = Path("/sys/kernel/mm/transparent_hugepage/enabled")
pytestmark = pytest.mark.skipif(
    not SETTING.exists() or "[madvise]" not in SETTING.read_text(), reason="needs huge pages in madvise mode"
)

SOURCE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv) {
    long size = atol(argv[1]) << 20, step = atol(argv[2]);
    volatile char *block = malloc(size);
    for (long at = 0; at < size; at += step) block[at] = 1;
    usleep(100000);
    /* Asked to, it relies on where its block lies. */
    printf("%d\n", argc > 3 && labs((long)block - (long)main) < 1l << 32);
}
"""
RECIPES = {"program": ProgramRecipe()}


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    root = write_tree(tmp_path_factory.mktemp("race"), {"a.c": SOURCE})
    with open_session(Source(files=("a.c",)), root, Progress()) as session:
        yield session


def decide(session, monkeypatch, train, check=None, times=1.0, cold=0):
    race = Race({WITH: [[1, 1.02]], WITHOUT: [[times] * 2]}, {})
    monkeypatch.setattr("hotpave.measure.duel.race", lambda *_: race)
    monkeypatch.setattr(huge_pages, "cold_seconds_per_byte", lambda: cold)
    plain = session.originals
    workloads = [
        session.runner.learn(f"{{bin}} {each}", plain, held_out=each is check, timed=False)
        for each in filter(None, (train, check))
    ]
    recipes, figures = huge_pages.race_huge_pages(session, RECIPES, workloads, seconds=60)
    return recipes["program"].huge_pages, figures


def test_they_stay_only_if_they_win(session, monkeypatch):
    pages, figures = decide(session, monkeypatch, "40 4096", times=1.2)
    assert pages == HugePages(heap=256, blocks=256)
    assert 39 << 20 < figures.peak_before < 43 << 20
    assert decide(session, monkeypatch, "40 4096", times=1)[0] is None


def test_they_are_charged_for_what_a_host_takes_to_give_them_back(session, monkeypatch):
    pages, figures = decide(session, monkeypatch, "40 4096", times=1.2, cold=1e-8)
    assert pages is None
    assert figures.cold_seconds == pytest.approx(0.42, abs=0.03)


def test_a_small_program_is_not_raced(session, monkeypatch):
    assert decide(session, monkeypatch, "1 99999", times=2) == (None, None)


def test_a_sparse_workload_refuses_them_even_if_it_is_held_out(session, monkeypatch):
    pages, figures = decide(session, monkeypatch, "8 4096", "100 1000000", times=2)
    assert pages is None
    assert "100 1000000` needs too much more memory" in figures.problem


def test_bisect_names_them(session):
    workloads = ("--train", "{bin} 8 4096", "--check", "{bin} 8 4096 where")
    found = hotpave(
        session.root, "bisect", "a.c", *workloads, "--force", "huge-pages,unroll", "--json", status=None
    )
    assert [each["name"] for each in json.loads(found.stdout)["culprits"]] == ["huge-pages"]


def test_a_slow_race_leaves_the_tuner_its_share(tmp_path, monkeypatch):
    late, budgets = [0], []

    def overrun(session, recipes, *_):
        late[0] = 1000
        return recipes, None

    monkeypatch.setattr(own, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + late[0]))
    monkeypatch.setattr(own, "race_huge_pages", overrun)
    monkeypatch.setattr(own.choose, "by_timing", lambda *given: budgets.append(given[-1]) or ({}, False))
    training = SimpleNamespace(trained_on=[], workloads=[])
    own.OwnBuild(SimpleNamespace(programs={}), SimpleNamespace(allocator="system"), training)._decide(100)
    assert budgets == [80]
