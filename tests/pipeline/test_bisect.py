"""The wrong code in these tests is real: `specialize` is made to forget its guard."""

import json
import subprocess

import pytest
from fuzz.mutants import MUTANTS
from typer.testing import CliRunner

from hotpave.cli.app import app
from hotpave.model.errors import HotpaveError
from hotpave.toolchain import clang

SOURCE = """#include <stdio.h>
#include <stdlib.h>
__attribute__((noinline)) unsigned innocent(unsigned n) {
    unsigned sum = 1;
    for (unsigned i = 0; i < n; i++) sum = sum * 31 + i;
    return sum;
}
__attribute__((noinline)) unsigned guilty(unsigned n, unsigned modulus) {
    unsigned sum = 0;
    for (unsigned i = 0; i < n; i++) sum += i * i % modulus;
    return sum;
}
int main(int argc, char **argv) {
    printf("%u %u %d\\n", innocent(argc * 9999), guilty(argc * 9999, atoi(argv[1])), FLAVOUR);
}
"""
PROGRAM = ("a.c", "--cflags=-DFLAVOUR=1", "--train", "{bin} 7")
FAILING = ("--check", "{bin} 9")


def hotpave(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def output(binary):
    return subprocess.run([binary, "9"], capture_output=True, check=True).stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """It holds the reproducer of a forced run."""
    folder = tmp_path_factory.mktemp("bisect")
    (folder / "a.c").write_text(SOURCE)
    with pytest.MonkeyPatch.context() as patch, MUTANTS["specialize: values"].planted():
        patch.chdir(folder)
        found = hotpave("bisect", *PROGRAM, *FAILING, "--force", "specialize,recurrence,expand", "--json")
    (folder / "found.json").write_text(found)
    return folder


@pytest.fixture
def inside(project, monkeypatch):
    monkeypatch.chdir(project)
    return project


def test_forced_passes_narrow_to_one_change(project):
    found = json.loads((project / "found.json").read_text())
    (culprit,) = found["culprits"]
    assert (found["blamed"], culprit["name"], culprit["function"]) == ("hotpave", "specialize", "guilty")
    assert culprit["location"][0] == "a.c"
    assert found["suspects"] > 1
    assert "`{bin} 9` differs" in found["problem"]


def test_the_reproducer_shows_the_failure(project):
    folder = project / "hotpave-reproducer"
    assert output(folder / "good/program") != output(folder / "bad/program")
    assert ".usual" not in (folder / "good/function.ll").read_text()
    assert (folder / "good/function.ll").read_text() != (folder / "bad/function.ll").read_text()
    assert "specialize in guilty at a.c:" in (folder / "README.txt").read_text()


def test_a_recipe_is_bisected_and_its_reproducer_applies(inside):
    with MUTANTS["specialize: values"].planted():
        said = hotpave("bisect", "hotpave-reproducer/bad.recipe.json", *FAILING, "--save", "again")
        hotpave("apply", "again/bad.recipe.json", "-o", "bad")
    assert "--keep guilty" in said
    assert output(inside / "bad") == output(inside / "again/bad/program")


def test_says_so_when_nothing_fails(inside):
    said = hotpave("bisect", "hotpave-reproducer/bad.recipe.json", *FAILING, "--save", "none")
    assert "Nothing fails" in said
    assert not (inside / "none").exists()


def test_says_when_plain_clang_already_differs(inside):
    clang("a.c", "-DFLAVOUR=2", "-fuse-ld=lld", "-o", "mine", cwd=inside)
    said = hotpave("bisect", "hotpave-reproducer/bad.recipe.json", *FAILING, "--baseline", "mine")
    assert "Plain clang -O3 already differs from your build: `{bin} 9` differs" in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (PROGRAM, "give the recipe"),
        ((*PROGRAM, "--force", "specialise"), "did you mean specialize"),
        ((*PROGRAM, "--force", "all", "--save", "a.c"), "has to name a folder"),
        (("hotpave-reproducer/bad.recipe.json",), "give a workload"),
        (("hotpave-reproducer/bad.recipe.json", "--force", "all"), "give only workloads"),
    ],
)
def test_bad_arguments(inside, arguments, message):
    with pytest.raises(HotpaveError, match=message):
        hotpave("bisect", *arguments)
