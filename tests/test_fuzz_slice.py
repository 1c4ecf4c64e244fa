"""A few seeds of `make fuzz`, and the campaign's own machinery."""

import pytest
from fuzz import ledger
from fuzz.mutants import MUTANTS, suits
from fuzz.programs import SOURCES, generate, source_of
from fuzz.worker import hunt, outcomes, save_reproducer

from support.tools import need


def test_forced_passes_change_no_result():
    need("csmith")
    results = list(outcomes((source_of(seed), seed) for seed in (0, 1, 2, 3, 5, 7, 8, 11, 13)))
    assert [ledger.headline(each) for each in results if each.verdict != "same"] == []
    assert len({name for each in results for name in each.applied}) >= 8


def test_programs_for_aarch64_run_under_qemu():
    need("qemu-aarch64")
    results = list(outcomes([("loops", 0), ("memory", 1)], machine="aarch64"))
    assert [ledger.headline(each) for each in results if each.verdict != "same" or not each.applied] == []


def test_a_kernel_is_reached_among_its_drivers():
    (outcome,) = outcomes([("vector_reduce", 2)], ["vector-reduce"])
    assert outcome.verdict == "same" and "vector-reduce" in outcome.applied


def test_every_generator_has_its_turn():
    assert {source_of(seed) for seed in range(2000)} == set(SOURCES)
    assert all(generate(source, 0).files for source in SOURCES if source != "csmith")


def test_every_mutant_still_has_a_guard_to_remove_and_programs_to_try():
    for name, mutant in MUTANTS.items():
        with mutant.planted():
            assert any(suits(mutant, seed) for seed in range(1000)), name


def test_a_removed_guard_is_caught_and_leaves_a_reproducer(tmp_path):
    _, outcome = hunt("widen: page", range(200))
    assert outcome
    folder = save_reproducer(outcome, tmp_path, "")
    assert {path.name for path in folder.iterdir()} == {"kernel.c", "loops.c", "harness.h", "failure.txt"}
    assert "widen" in (folder / "failure.txt").read_text()


def test_a_fault_that_shows_only_in_the_exception_flags_is_caught():
    assert hunt("stdio: inexact", range(200))[1]


@pytest.mark.parametrize(
    ("fault", "seeds", "limit", "said"), [("crash", [0, 1], 15, "crashed"), ("hang", [0], 3, "hung")]
)
def test_the_campaign_outlives_a_pass(fault, seeds, limit, said):
    results = list(outcomes([("loops", seed) for seed in seeds], ["expand"], fault, seconds=limit))
    assert [(each.seed, said in each.problem) for each in results] == [(seed, True) for seed in seeds]
    assert all("plans.py" in each.details for each in results)


def test_campaigns_add_up_and_the_latest_outcome_counts(tmp_path):
    path = tmp_path / "results.jsonl"
    ledger.append(path, ledger.Outcome("loops", 1, "failed", "differs"))
    ledger.append(path, ledger.Outcome("loops", 2, "same", applied={"peel": 2}))
    ledger.append(path, ledger.Outcome("loops", 1, "same", applied={"peel": 3}))
    summary = ledger.summary(list(ledger.read(path).values()), ["peel"])
    assert summary.startswith("2 programs the same, 0 failed")
    assert summary.split()[-3:] == ["peel", "2", "5"]
