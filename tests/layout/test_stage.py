"""Layout as the last stage of the road: in recipes, in the link and in the report."""

import subprocess
from types import SimpleNamespace

import pytest

from hotpave.build.binary import build
from hotpave.measure.race import Race
from hotpave.model.program import Source, plain_name
from hotpave.model.progress import Progress
from hotpave.model.recipe import FunctionRecipe, ProgramRecipe
from hotpave.model.settings import Settings
from hotpave.pipeline.apply import apply
from hotpave.pipeline.optimize import optimize
from hotpave.pipeline.steps import hot, layout, study
from hotpave.pipeline.steps.session import open_session
from hotpave.pipeline.steps.workloads import learn_workloads
from hotpave.report.layout import layout_section, layout_table, verdict
from support import joins
from support.machines import symbols
from support.projects import write_tree

SHIFTS = {"main": 48, "join": 16}
JOIN = "join.llvm.program_c"


@pytest.fixture(scope="module")
def road(tmp_path_factory):
    folder = tmp_path_factory.mktemp("road")
    (folder / "program.c").write_text(joins.SOURCE)
    with open_session(Source(files=("program.c",)), folder, Progress()) as session:
        training = study.train(session, learn_workloads(session, {"{bin} 100000 50000": False}, timed=False))
        bases = study.bases_of(session, training.counts)
        studied = study.cut_out(session, bases, training.workloads, hot.FOR_TUNING)
        split = studied.splits["program"]
        functions = [
            FunctionRecipe(name=name, fingerprint=unit.fingerprint, shift=SHIFTS.get(name, 0))
            for name, unit in split.units.items()
        ]
        recipes = {"program": ProgramRecipe(functions=functions)}

        def lay_out(**options):
            return layout.lay_out(session, studied, recipes, training.workloads, **options)

        forced = lay_out(forced=True, seconds=0)
        yield SimpleNamespace(
            session=session,
            split=split,
            lay_out=lay_out,
            figures=forced.figures,
            recipe=forced.recipes["program"],
        )


def printed(binary):
    return subprocess.run([binary, "999", "4", "123456789"], capture_output=True, check=True).stdout


def test_a_saved_recipe_gives_the_same_bytes(road, tmp_path, monkeypatch):
    saved = road.recipe.model_dump_json()
    assert "/" not in saved
    monkeypatch.setenv("HOTPAVE_CACHE", str(tmp_path / "cache"))
    stale = []
    applied = build(
        road.split, ProgramRecipe.model_validate_json(saved), tmp_path / "again", Progress(), stale
    )
    assert applied["layout"] == len(road.recipe.layout.functions) > 0 and not stale
    assert (tmp_path / "again").read_bytes() == road.session.path("program", "placed-cloning").read_bytes()
    assert printed(tmp_path / "again") == printed(road.session.originals["program"])


def test_functions_come_in_order_and_keep_their_shifts(road):
    found = symbols(road.session.path("program", "placed-cloning"))
    addresses = [found[plain_name(symbol)][0] for symbol in road.recipe.layout.order]
    assert len(addresses) >= 3 and addresses == sorted(addresses)
    assert any(each.loops for each in road.recipe.layout.functions.values())
    assert {name: found[name][0] % 64 for name in SHIFTS} == SHIFTS


def test_stale_entries_are_named(road, tmp_path):
    functions = road.recipe.layout.functions
    functions = {
        **functions,
        JOIN: functions[JOIN].model_copy(update={"fingerprint": ""}),
        "gone": functions[JOIN],
    }
    recipe = road.recipe.model_copy(
        update={"layout": road.recipe.layout.model_copy(update={"functions": functions})}
    )
    stale = []
    assert build(road.split, recipe, tmp_path / "stale", Progress(), stale)["layout"] == len(functions) - 2
    assert stale == [
        f"{JOIN} (layout: it is left to LLVM: its code has changed since it was profiled)",
        "gone (layout: it no longer exists)",
    ]
    assert printed(tmp_path / "stale") == printed(road.session.originals["program"])


def test_the_report_compares_the_three_stages(road):
    stages = road.figures.stages
    assert stages["cloning"].taken < stages["layout"].taken <= stages["llvm"].taken
    assert stages["cloning"].clones > stages["layout"].clones == 0
    assert all(each.text_bytes and each.cache_misses and each.seconds is None for each in stages.values())
    page = layout_section(road.figures.model_copy(update={"refused": ("<b> has no clones",)}))
    assert "With cloning (kept)" in page and "not timed" in page and "&lt;b&gt;" in page


@pytest.mark.parametrize(
    ("alone", "cloned", "kept"), [(0.9, 0.8, "cloning"), (0.9, 0.95, "layout"), (1.1, 0.999, "llvm")]
)
def test_a_layout_is_kept_only_if_it_is_faster_beyond_the_noise(road, monkeypatch, alone, cloned, kept):
    def race(runner, contenders, workloads, rounds):
        noise = [1 + 0.01 * (index % 5 - 2) for index in range(rounds)]
        seconds = {
            "llvm": [1] * rounds,
            "layout": [alone * n for n in noise],
            "cloning": [cloned * n for n in noise],
        }
        return Race({stage: [seconds[stage]] for stage in contenders}, {})

    monkeypatch.setattr(layout, "race", race)
    result = road.lay_out(forced=False, seconds=1000)
    chosen = result.recipes["program"].layout
    assert result.figures.kept == kept and (chosen is None) == (kept == "llvm")
    assert bool(chosen and chosen.functions[JOIN].paths) == (kept == "cloning")
    assert ("fewer taken" in verdict(result.figures)) == (kept != "llvm")
    assert layout_table(result.figures).rows[-1][0] == "Speed-up"


def test_nothing_is_built_without_the_time_to_measure_it(road):
    result = road.lay_out(forced=False, seconds=0)
    assert result.figures is None and result.recipes["program"].layout is None
    assert "budget is too small" in road.session.notes[-1]


def test_forced_with_a_library_threads_and_exceptions_and_then_applied(tmp_path):
    library = """
        unsigned step(unsigned x) {
            volatile unsigned v = x;
            if (x % 1000 == 999) throw x;
            if (x & 64) { v += 3; v ^= 9; } else { v *= 5; v -= 1; }
            v += x; v ^= v >> 3; v *= 7; v -= x;
            return v;
        }"""
    program = """
        #include <pthread.h>
        #include <stdio.h>
        unsigned step(unsigned);
        void *work(void *) {
            unsigned long sum = 0;
            for (unsigned i = 0; i < 50000; i++) try { sum += step(i); } catch (unsigned x) { sum ^= x; }
            return (void *)sum;
        }
        int main() {
            pthread_t thread; void *other;
            pthread_create(&thread, 0, work, 0);
            void *own = work(0);
            pthread_join(thread, &other);
            printf("%p %p", own, other);
        }"""
    root = write_tree(tmp_path / "tree", {"step.cc": library, "main.cc": program})
    command = "$CXX -O2 -fPIC -shared step.cc -o libstep.so"
    command += " && $CXX -O2 main.cc -pthread -L. -lstep '-Wl,-rpath,$ORIGIN' -o main"
    options = {"build": command, "binary": ["main", "libstep.so"], "train": "{bin}", "force": "layout"}
    result = optimize(Settings.of({**options, "output": tmp_path / "first"}), root, Progress())
    assert result.verified and result.applied["layout"] >= 2 and not result.layout.refused
    assert result.layout.stages["cloning"].clones and "With cloning (kept)" in result.report.read_text()
    again = apply(result.recipe, tmp_path / "second", Progress(), strict=True)
    assert [path.read_bytes() for path in again.outputs] == [path.read_bytes() for path in result.outputs]
