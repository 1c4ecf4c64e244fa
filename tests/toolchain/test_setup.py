"""A machine without LLVM: PATH has all that the system has, except for LLVM's programs."""

from pathlib import Path

import pytest

from support.commands import SUMS, hotpave, output_of, refusal
from support.tools import lacking

FORCE = ("optimize", "sums.c", "--train", "{bin} 50", "--force", "all", "-o", "fast")


@pytest.fixture
def bare(tmp_path):
    (tmp_path / "bin").mkdir()
    for program in Path("/usr/bin").iterdir():
        if not program.name.startswith(("llc", "llvm", "clang", "opt", "ld.lld")):
            (tmp_path / "bin" / program.name).symlink_to(program)
    (tmp_path / "project").mkdir()
    (tmp_path / "project/sums.c").write_text(SUMS)
    env = {"PATH": str(tmp_path / "bin"), "XDG_DATA_HOME": str(tmp_path / "data"), "HOTPAVE_LLVM": ""}
    return tmp_path / "project", env


def test_without_llvm_every_command_says_how_to_get_it(bare):
    project, env = bare
    assert "hotpave setup" in hotpave(project, "doctor", status=1, env=env).stdout
    assert "hotpave setup" in refusal(project, *FORCE, env=env)


def test_the_llvm_that_setup_fetches_builds_programs_for_this_system(bare):
    project, env = bare
    setup = hotpave(project, "setup", env=env, status=None)
    if "could not be fetched" in setup.stderr:
        lacking(setup.stderr.splitlines()[-1])
    assert env["XDG_DATA_HOME"] in setup.stdout
    hotpave(project, "doctor", env=env)
    hotpave(project, *FORCE, env=env)
    assert output_of(project / "fast", 1) == "0\n"
    assert env["XDG_DATA_HOME"].encode() not in (project / "fast").read_bytes()
