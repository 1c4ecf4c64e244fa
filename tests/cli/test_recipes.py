"""A recipe builds the project that the user is in, as it was built then, and a bad one is refused."""

import base64
import json
import shutil
import tracemalloc
import zlib

import pytest

from hotpave.build import counts
from hotpave.model.errors import HotpaveError
from hotpave.model.program import Source
from hotpave.model.recipe import Recipe
from hotpave.pipeline.steps.project import project_folder
from support.commands import hotpave, output_of, refusal
from support.projects import write_tree

FILES = {
    "Makefile": "prog: src/prog.c\n\t$(CC) -O2 $(CPPFLAGS) $(EXTRA) $< -o $@\n",
    "src/Makefile": "",
    "include/release.h": '#define RELEASE "v1"\n',
    "src/prog.c": '#include <stdio.h>\n#include <release.h>\nint main(void) { printf(RELEASE " %d\\n", MODE); }\n',
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The checkouts v1 and v2, and in dist a recipe that was made in v1."""
    folder = tmp_path_factory.mktemp("recipes")
    write_tree(folder / "v1", FILES)
    write_tree(folder / "v2", FILES | {"include/release.h": '#define RELEASE "v2"\n'})
    env = {"CPPFLAGS": f"-DMODE=2 -I{folder}/v1/include -DAPI_KEY=hush", "EXTRA": "-DPRIVATE=hush"}
    options = ("--build", "make", "--binary", "prog", "--train", "{bin}", "--force", "unroll")
    hotpave(folder / "v1", "optimize", *options, "-o", "../dist/fast", env=env)
    return folder


RECIPE = "../dist/fast.recipe.json"
ENV = {"API_KEY": "hush", "EXTRA": "-DPRIVATE=hush"}


def test_another_checkout_is_built_with_the_recipes_environment(made):
    text = (made / "dist/fast.recipe.json").read_text()
    assert "hush" not in text and str(made) not in text
    hotpave(made / "v2", "apply", RECIPE, "-o", "fast", env=ENV)
    assert output_of(made / "v2/fast") == "v2 2\n"


def test_a_moved_recipe_gives_the_same_bytes(made):
    shutil.copy(made / "dist/fast.recipe.json", made / "v1/src")
    hotpave(made / "v1", "apply", "src/fast.recipe.json", "-o", "again", "--strict", env=ENV)
    assert (made / "v1/again").read_bytes() == (made / "dist/fast").read_bytes()


@pytest.mark.parametrize("name", ["CPPFLAGS", "LDFLAGS", "EXTRA"])
def test_strict_refuses_another_environment(made, name):
    assert name in refusal(made / "v1", "apply", RECIPE, "-o", "x", "--strict", env=ENV | {name: "-DMODE=3"})


@pytest.mark.parametrize("landmarks", [("src/prog.c",), ()], ids=["with landmarks", "of format 1"])
@pytest.mark.parametrize(
    ("here", "recipe", "recorded", "found"),
    [
        ("v2", "dist", "../v1", "v2"),
        ("v2", "v1", ".", "v2"),
        ("v1", "v1/include", ".", "v1"),
        ("v1", "v1/src", ".", "v1"),
        ("v1", "v1", "..", "v1"),
        ("v1/src", "v1", ".", "v1"),
        (".", "v1", ".", "v1"),
    ],
)
def test_the_project_is_the_one_that_the_user_is_in(
    made, monkeypatch, landmarks, here, recipe, recorded, found
):
    monkeypatch.chdir(made / here)
    stored = Recipe(folder=recorded, source=Source(build="make"), landmarks=landmarks, programs={})
    assert project_folder(made / recipe / "r.json", stored) == made / found


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda program: {"Prog": program}, "no program named 'Prog'; did you mean prog"),
        (lambda program: {"prog": program | {"as_built": {"a\0": ""}}}, "programs.prog.as_built.a"),
        (lambda program: {"prog": program | {"functions": [{"calls": 1 << 64}]}}, "functions.calls' has"),
        (lambda program: {"prog": program | {"pgo": "\xe9"}}, "'pgo' counts are damaged"),
        (lambda program: {"prog": program | {"pgo": program["pgo"][:16]}}, "'pgo' counts are damaged"),
    ],
)
def test_a_bad_key_is_named(made, tmp_path, edit, message):
    recipe = json.loads((made / "dist/fast.recipe.json").read_text())
    (tmp_path / "r.json").write_text(json.dumps(recipe | {"programs": edit(recipe["programs"]["prog"])}))
    assert message in refusal(made / "v1", "apply", tmp_path / "r.json", "-o", "x", env=ENV)


def test_counts_that_inflate_are_refused_before_they_fill_the_memory(monkeypatch):
    monkeypatch.setattr(counts, "LARGEST_COUNTS", 1 << 20)
    packed = base64.b64encode(zlib.compress(bytes(64 << 20))).decode()
    tracemalloc.start()
    with pytest.raises(HotpaveError, match="more than 1 MiB"):
        counts.unpack_counts(packed)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 << 20
