"""What users stored opens whole in every later release. stored/N holds files written in format N; never edit them."""

import json
import shutil
from pathlib import Path

import pytest

import hotpave
from hotpave.model import profile, recipe
from hotpave.pipeline.steps import stored
from hotpave.pipeline.steps.migration import counts_by_file
from support.commands import output_of
from support.projects import captured, write_tree
from support.tools import x86_only

STORED = Path(__file__).parent / "stored"
FOLDERS = sorted(STORED.iterdir())


def test_the_present_formats_have_their_files():
    assert (STORED / str(recipe.FORMAT) / "fast.recipe.json").is_file()
    assert (STORED / str(profile.FORMAT) / "profile.json").is_file()


@pytest.mark.parametrize(
    "path", sorted(STORED.glob("*/*.json")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_nothing_is_lost_in_reading(path, tmp_path):
    folder, name = path.parent, path.name
    load = stored.load_profile if name == "profile.json" else stored.load_recipe
    stored.save(tmp_path / name, load(folder / name))
    assert json.loads((tmp_path / name).read_text()) == json.loads((folder / name).read_text())


@x86_only
@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_an_old_recipe_still_applies(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "project")
    applied = hotpave.apply(tmp_path / "project/fast.recipe.json", tmp_path / "fast").applied
    assert {"specialize", "superblock", "cpu-clone"} <= set(applied)
    assert output_of(tmp_path / "fast", 5) == "345925074\n"


def test_the_counts_of_a_merged_program_find_their_files(tmp_path):
    files = {
        "a.c": "static int step(int x) { return x; } int shared(int x) { return step(x); }",
        "b.c": "static int step(int x) { return -x; } int shared(int); int main(void) { return shared(step(0)); }",
    }
    (program,) = captured(
        write_tree(tmp_path / "project", files), tmp_path / "scratch", files=tuple(files)
    ).programs
    record = "{}\n# Func Hash:\n1\n# Num Counters:\n1\n# Counter Values:\n{}\n{}\n"
    old = [("ld-temp.o;step.2", 5, ""), ("ld-temp.o;shared", 6, ""), ("main", 1, "ld-temp.o;shared:6\n")]
    new = [("a.c;step", 5, ""), ("b.c;step", 5, ""), ("shared", 6, ""), ("main", 1, "shared:6\n")]
    old, new = (":ir\n" + "".join(record.format(*each) for each in records) for records in (old, new))
    assert counts_by_file(old, program) == new
