"""Runs each file PASS/NAME.ll through that pass, as `hotpave opt` does. README.md describes the files."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import pytest
from filecheck.matcher import Matcher
from filecheck.options import Options

from hotpave.ir import Module
from hotpave.model.profile import FunctionProfile, Profile
from hotpave.model.recipe import Change
from hotpave.passes import driver
from hotpave.passes.table import PASSES
from hotpave.pipeline.opt import transform
from hotpave.pipeline.steps.inputs import number
from hotpave.pipeline.steps.stored import save
from hotpave.versions.levels import set_level

DIRECTIVES = ("PARAMETERS", "LEVEL", "PROFILE", "OBSTACLE", "RECIPE", "LEGAL")
UNREPORTED = "(not reported)"


@dataclass(frozen=True)
class IRFile:
    path: Path

    def __str__(self):
        return f"{self.pass_name}/{self.path.stem}"

    @property
    def pass_name(self):
        return self.path.parent.name

    def directive(self, name):
        """The text after `; NAME:`. Several such lines are joined."""
        return " ".join(re.findall(rf"^; {name}: *(.*)", self.path.read_text(), re.MULTILINE))

    def json(self, name, function):
        """A directive's JSON, in which `%x` is the site of that instruction, or of that block's terminator."""
        sites = {each.name: each.site for each in function.instructions}
        sites |= {block.name: block.terminator.site for block in function.blocks}
        return json.loads(re.sub(r"%([\w.]+)", lambda x: str(sites[x[1]]), self.directive(name) or "{}"))

    def module(self):
        text = re.sub(
            r"^(.*); REPEAT: (\d+)\n",
            lambda x: f"{x[1]}\n" * int(x[2]),
            self.path.read_text(),
            flags=re.MULTILINE,
        )
        module = Module.parse(text, str(self.path))
        if level := self.directive("LEVEL"):
            set_level(module.function("f"), level)
        return module

    def numbered(self):
        """The function `f` with its sites, and its profile."""
        module = self.module()
        fingerprint, function = number(module)["f"].fingerprint, module.function("f")
        calls = 1 if function.entry_count is None else function.entry_count
        return function, FunctionProfile(
            fingerprint=fingerprint, calls=calls, **self.json("PROFILE", function)
        )

    def run(self, folder, *, with_pass=True):
        source, profile = folder / "input.ll", folder / "profile.json"
        source.write_text(str(self.module()))
        save(profile, Profile(functions={"f": self.numbered()[1]}))
        request = ":".join([self.pass_name, *self.directive("PARAMETERS").split()])
        return transform(source, [request] if with_pass else [], profile=profile, function="f")


FILES = [IRFile(path) for path in sorted(Path(__file__).parent.glob("*/*.ll"))]
REFUSED = [file for file in FILES if file.directive("OBSTACLE")]
FIRING = [file for file in FILES if file not in REFUSED]


@pytest.mark.parametrize("file", FIRING, ids=str)
def test_the_pass_fires(file, tmp_path):
    result, output = file.run(tmp_path), tmp_path / "output.ll"
    output.write_bytes(result.text())
    assert result.applied[file.pass_name], result.summary()
    assert not Module.parse(result.text()).problem()
    status = Matcher.from_opts(Options(str(file.path), str(output))).run()
    assert status == 0, f"the CHECK lines do not match {output}"


@pytest.mark.parametrize("file", REFUSED, ids=str)
def test_the_pass_names_the_obstacle_and_changes_nothing(file, tmp_path):
    result = file.run(tmp_path)
    reported = [refusal.partition(": ")[2] for refusal in result.refusals] or [UNREPORTED]
    assert file.directive("OBSTACLE") in reported
    assert not result.applied[file.pass_name]
    assert str(result.module) == str(file.run(tmp_path, with_pass=False).module)


@pytest.mark.parametrize("file", [file for file in REFUSED if not file.directive("LEGAL")], ids=str)
def test_a_recipe_cannot_get_past_the_obstacle(file):
    pass_, (function, _) = PASSES[file.pass_name], file.numbered()
    parameters = file.json("RECIPE", function)
    sites = sorted({each.site or 0 for each in function.instructions})  # 0 names the code without a site
    changes = [Change(name=pass_.name, site=site, parameters=parameters) for site in sites]
    assert driver.apply(pass_, function, changes) == 0


def test_every_pass_has_a_file_in_which_it_fires():
    assert {file.pass_name for file in FIRING} == set(PASSES)


def test_the_files_name_their_target_and_misspell_no_directive():
    for file in FILES:
        text = file.path.read_text()
        assert re.search(r"^target triple", text, re.MULTILINE), file
        names = set(re.findall(r"^; *([A-Z][A-Z0-9-]+):", text, re.MULTILINE)) - set(DIRECTIVES)
        checks = {
            name for name in names if re.fullmatch(r"CHECK(-(NEXT|SAME|NOT|DAG|LABEL|COUNT-\d+))?", name)
        }
        assert names == (checks if file in FIRING else set()), file
