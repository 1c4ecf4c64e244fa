"""What users stored opens whole in every later release. stored/N holds files written in format N; never edit them."""

import json
import shutil
from pathlib import Path

import pytest

import hotpave
from hotpave.model import profile, recipe
from hotpave.pipeline import stored
from support.commands import output_of
from support.tools import x86_only

FOLDERS = sorted((Path(__file__).parent / "stored").iterdir())


def test_the_present_formats_have_their_files():
    assert {str(recipe.FORMAT), str(profile.FORMAT)} <= {folder.name for folder in FOLDERS}


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
@pytest.mark.parametrize(
    ("name", "load"), [("fast.recipe.json", stored.load_recipe), ("profile.json", stored.load_profile)]
)
def test_nothing_is_lost_in_reading(folder, name, load, tmp_path):
    stored.save(tmp_path / name, load(folder / name))
    assert json.loads((tmp_path / name).read_text()) == json.loads((folder / name).read_text())


@x86_only
@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_an_old_recipe_still_applies(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "project")
    applied = hotpave.apply(tmp_path / "project/fast.recipe.json", tmp_path / "fast").applied
    assert {"specialize", "cpu-clone"} <= set(applied)
    assert output_of(tmp_path / "fast", 5) == "345925074\n"
