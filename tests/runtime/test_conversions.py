"""The fast paths for numbers and formats against the C library itself."""

import subprocess
from pathlib import Path

import pytest

from hotpave.passes.libcalls.library_calls import C_FILES
from hotpave.toolchain import clang
from support.machines import Specimen
from support.tools import lacking, need

FUNCTIONS = ("printf", "scanf", "strtol", "strtod", "strtof")
SOURCES = (Path(__file__).with_name("conversions.c"), C_FILES / "printing.c", C_FILES / "scanning.c")


@pytest.fixture(scope="module")
def percentages(tmp_path_factory):
    binary = tmp_path_factory.mktemp("conversions") / "compare"
    clang("-O1", "-w", *SOURCES, "-lm", "-fuse-ld=lld", "-o", binary)

    def run(seed, rounds, **environment):
        done = subprocess.run([binary, str(seed), str(rounds)], capture_output=True, env=environment)
        assert done.returncode == 0, done.stdout
        return dict(zip(FUNCTIONS, map(int, done.stdout.split()), strict=True))

    return run


def test_they_agree_and_take_most_cases(percentages):
    assert min(percentages(1, 200_000).values()) > 50


def test_they_agree_on_aarch64_which_divides_in_another_way(tmp_path):
    specimen = Specimen(tmp_path, "", "aarch64")
    binary = specimen.link("compare", flags=["-O1", "-w", *SOURCES, "-lm"])
    assert min(map(int, specimen.run(binary, 3, 20_000).split())) > 50


def test_a_decimal_comma_is_left_to_the_library(percentages, tmp_path):
    definition = tmp_path / "definition"
    definition.write_text(
        'LC_NUMERIC\ndecimal_point "<U002C>"\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
    )
    # It warns of the other categories, and so its status says nothing.
    subprocess.run([need("localedef"), "-c", "-i", definition, tmp_path / "comma"], capture_output=True)
    if not (tmp_path / "comma" / "LC_NUMERIC").exists():
        lacking("the character maps (locales) are not installed")
    taken = percentages(2, 20_000, LOCPATH=tmp_path, LC_NUMERIC="comma")
    assert taken["strtod"] == 0
    assert taken["printf"] > 30
