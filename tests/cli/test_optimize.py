import json
import shutil
import signal
import subprocess
import sys

import pytest

from hotpave.model.result import Result
from hotpave.report.page import result_page
from support.commands import SUMS, hotpave, output_of, refusal
from support.tools import need, x86_only

TRAIN = ("--train", "{bin} 150000")
CONFIG = """sources = "sums.c"
train = "{bin} 150000 3"
check = ["{bin} 70000"]
budget = 6
output = "out/fast"
"""


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """Set up by a hotpave.toml as Notepad saves it."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "sums.c").write_text(SUMS)
    (folder / "hotpave.toml").write_text(CONFIG, "utf-8-sig", newline="\r\n")
    done = hotpave(folder, "optimize", "--json")
    return folder, json.loads(done.stdout), done.stderr


@pytest.fixture
def project(tmp_path):
    (tmp_path / "sums.c").write_text(SUMS)
    return tmp_path


def test_the_result_is_timed_verified_and_announced(tuned):
    folder, result, progress = tuned
    assert (result["verified"], result["held_out"], result["bugs"]) == (True, True, [])
    assert {each["command"]: each["status"] for each in result["compared"]} == {
        "{bin} 150000 3": 3,
        "{bin} 70000": 0,
    }
    assert any(
        each["verdict"] in ("kept", "no gain", "slower") for each in result["functions"][0]["candidates"]
    )
    assert "more workload runs will take about" in progress
    assert " left)" in progress
    subprocess.run([need("gcc"), "sums.c", "-o", "plain"], cwd=folder, check=True)
    assert output_of(folder / "out/fast", 77) == output_of(folder / "plain", 77)


def test_a_result_claims_nothing_that_the_written_binary_lacks(tuned):
    kept = {"name": "unroll", "verdict": "kept", "reason": "+5%"}
    saved = {"estimate": 0.05, "low": 0.04, "high": 0.06}
    function = tuned[1]["functions"][0] | {"changes": ["unroll"], "saved": saved, "candidates": [kept]}
    fields = tuned[1] | {
        "functions": [function],
        "huge_pages": {"kept": True, "peak_before": 1, "peak_after": 1},
    }
    ours, theirs = (Result.model_validate(fields | {"written": road}) for road in ("hotpave", "pgo"))
    assert (ours.functions[0].changes, ours.huge_pages.kept) == (("unroll",), True)
    assert (theirs.functions[0].changes, theirs.functions[0].saved, theirs.huge_pages) == ((), None, None)
    assert ["5.0% ±" in result_page(each) or ">kept<" in result_page(each) for each in (ours, theirs)] == [
        True,
        False,
    ]


def test_a_small_budget_is_said_at_once_and_a_score_judges_the_race(project):
    """The score is 2 for the original, and 5 for any other binary."""
    first = (
        f"[ -e {project.parent}/first-{project.name} ] || cp {{bin}} {project.parent}/first-{project.name}"
    )
    train = f"{{bin}} 150000; {first}; cmp -s {{bin}} {project.parent}/first-{project.name} && echo 2 fps || echo 5 fps"
    options = ("optimize", "sums.c", "--train", train, "--budget", "0.01", "-o", "fast", "--json")
    assert "--score finds no figure" in refusal(project, *options, "--score", r"(\d+) Hz")
    done = hotpave(project, *options, "--score", r"(\d+) fps")
    assert done.stderr.index("need a budget of") < done.stderr.index("probes")
    result = json.loads(done.stdout)
    assert result["speedups"]["O3"]["estimate"] == pytest.approx(2.5)
    assert result["footprint"]["size"] == (project / "fast").stat().st_size


def test_apply_gives_the_same_bytes_in_another_place_with_an_empty_cache(tuned, tmp_path):
    folder, _, _ = tuned
    assert str(folder.parent) not in (folder / "out/fast.recipe.json").read_text()
    shutil.copytree(folder, tmp_path / "moved")
    hotpave(
        tmp_path,
        "apply",
        "moved/out/fast.recipe.json",
        "-o",
        "again",
        env={"HOTPAVE_CACHE": str(tmp_path / "c")},
    )
    assert (tmp_path / "again").read_bytes() == (folder / "out/fast").read_bytes()


def test_a_browser_shows_the_report_with_the_source_as_text(tuned, tmp_path):
    folder, _, _ = tuned
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--no-sandbox", "--dump-dom"]
    page = output_of(need("chromium"), *flags, f"--user-data-dir={tmp_path}", folder / "out/fast.report.html")
    assert '&lt;b&gt;"hot" &amp; bold&lt;/b&gt;' in page
    assert "<svg" in page
    assert "clamp_sum" in page
    assert "src=" not in page


@x86_only
def test_a_recipe_can_be_edited_and_outlives_changes_elsewhere(project):
    hotpave(project, "optimize", "sums.c", "--train", "{bin} 50", "--force", "cpu-clone", "-o", "fast")
    recipe = json.loads((project / "fast.recipe.json").read_text())
    (entry,) = (each for each in recipe["programs"]["program"]["functions"] if each["name"] == "clamp_sum")
    entry["variants"] = [{"options": ["no-unroll"]}, {"level": "x86-64-v3"}, {"options": ["no-vectorize"]}]
    (project / "fast.recipe.json").write_text(json.dumps(recipe), "utf-8-sig")
    (project / "sums.c").write_text("/* new line */\n" + SUMS.replace("7919", "7907"))
    result = json.loads(hotpave(project, "apply", "fast.recipe.json", "-o", "edited", "--json").stdout)
    assert (result["applied"], result["stale"]) == ({"cpu-clone": 1, "adaptive-selector": 1}, ["main"])
    assert output_of(need("qemu-x86_64"), "-cpu", "qemu64", project / "edited", 999) == output_of(
        project / "edited", 999
    )
    assert "main" in refusal(project, "apply", "fast.recipe.json", "-o", "strict", "--strict")


UNDEFINED = r"""
#include <stdio.h>
#include <stdlib.h>
__attribute__((noinline)) unsigned zeros(volatile unsigned *v, int n) {
    unsigned sum = 0;
    for (int i = 0; i < n; i++) sum += __builtin_clz(v[i]); /* undefined for 0, and the levels disagree */
    return sum;
}
int main(int argc, char **argv) {
    static unsigned v[1000] = {1, 2, 3};
    unsigned sum = 0;
    for (int round = 0; round < atoi(argv[1]); round++) sum += zeros(v, 1000) == 32 * 997 + 91;
    printf("%u\n", sum);
}
"""


@x86_only
def test_a_candidate_that_differs_is_dropped_but_is_an_error_when_forced(tmp_path):
    (tmp_path / "a.c").write_text(UNDEFINED)
    common = ("optimize", "a.c", "--train", "{bin} 200000", "--level", "x86-64-v3", "-o", "fast")
    assert "differs" in refusal(tmp_path, *common, "--force", "cpu-clone")
    result = json.loads(hotpave(tmp_path, *common, "--budget", "8", "--json").stdout)
    assert result["bugs"][0].startswith("zeros with x86-64-v3")
    assert output_of(tmp_path / "fast", 5) == "0\n"


def test_ctrl_c_keeps_the_best_so_far(project):
    command = [sys.executable, "-m", "hotpave", "optimize", "sums.c", *TRAIN, "-o", "fast"]
    with subprocess.Popen(
        command, cwd=project, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        next(line for line in process.stderr if "variants timed" in line)
        process.send_signal(signal.SIGINT)
        summary, progress = process.communicate(timeout=200)
    assert (process.returncode, "Interrupted" in progress) == (0, True)
    assert "Verified" in summary and "The search was interrupted" in summary
    assert "over clang -O3" in summary or "build of clang -O3" in summary
    assert (project / "fast").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("sums.c", "-o", "fast"), "give a workload"),
        (("sums.c", *TRAIN), "say where the result goes"),
        ((*TRAIN, "-o", "fast"), "either source files or --build"),
        (("sums.c", *TRAIN, "-o", "fast", "--score", "("), "not a regular expression"),
        (("absent.c", *TRAIN, "-o", "fast"), "absent.c"),
        (("sums.c", *TRAIN, "-o", "sums.c"), "would overwrite"),
        (("sums.c", *TRAIN, "-o", "."), "has to name a file"),
        (("sums.c", *TRAIN, "-o", "fast", "--budget", "-1"), "budget"),
        (("sums.c", *TRAIN, "-o", "fast", "--force", "superblok"), "did you mean superblock"),
        (("sums.c", *TRAIN, "-o", "fast", "--keep", "clamp_sun"), "did you mean clamp_sum"),
        (("sums.c", "--train", "echo look here >&2; {bin} 1", "-o", "fast"), "look here"),
        (("sums.c", "--train", "{bin}", "-o", "fast"), "crashed"),
        (("--build", "echo the last words; false", "--binary", "x", *TRAIN, "-o", "fast"), "the last words"),
        (("--build", "cc sums.c -o sums", "--binary", "other", *TRAIN, "-o", "fast"), "other"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(project, arguments, message):
    assert message in refusal(project, "optimize", *arguments)


@pytest.mark.parametrize(
    ("text", "message"),
    [("budjet = 3", "did you mean budget"), ("budget = ", "line 1"), ("budget = [1]", "budget")],
)
def test_a_bad_hotpave_toml_is_named(project, text, message):
    (project / "hotpave.toml").write_text(text + "\n")
    assert message in refusal(project, "optimize", "sums.c", *TRAIN, "-o", "fast")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "is not a recipe"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        ('{"format": 99}', "upgrade hotpave"),
        ('{"format": 1, "sorce": 1}', "sorce"),
    ],
)
def test_a_bad_recipe_is_named(project, text, message):
    (project / "r.json").write_text(text)
    assert message in refusal(project, "apply", "r.json", "-o", "fast")


def test_help_loads_nothing_heavy():
    probe = "import sys, hotpave.cli.app; print(*{'numpy', 'pydantic', 'rich', 'cffi'} & set(sys.modules))"
    assert output_of(sys.executable, "-c", probe).strip() == ""


def test_secrets_stay_out_of_what_is_written_and_come_from_the_environment(project):
    build = 'API_TOKEN=hush-1; [ "${API_TOKEN#*-}" = 1 ] && cc -O2 sums.c -o sums'
    options = ("--build", build, "--binary", "sums", "--train", "DB_PASSWORD=hush-2 {bin} 30", "--json")
    done = hotpave(project, "optimize", *options, "--force", "unroll", "-o", "fast")
    written = [(project / f"fast.{name}").read_text() for name in ("recipe.json", "report.html")]
    assert "hush" not in "".join([done.stdout, *written])
    assert "API_TOKEN" in refusal(project, "apply", "fast.recipe.json", "-o", "again")
    hotpave(project, "apply", "fast.recipe.json", "-o", "again", env={"API_TOKEN": "hush-1"})
    assert (project / "again").read_bytes() == (project / "fast").read_bytes()
