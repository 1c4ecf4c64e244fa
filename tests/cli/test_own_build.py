"""`optimize` on a project with its own build: a program, a library, and a tool that the workload also runs."""

import json
import shutil

import pytest

from support.commands import hotpave, output_of, refusal
from support.projects import shell, state_of, write_tree
from support.tools import need

FILES = {
    "main.c": r"""#include <stdio.h>
        #include <stdlib.h>
        unsigned mix(long rounds); const char *compiler(void);
        int main(int argc, char **argv) {
            if (argc < 2) return puts(compiler()) < 0;
            printf("%u\n", mix(atol(argv[1])));
        }""",
    "mix.c": r"""#ifdef __clang__
        const char *compiler(void) { return "clang"; }
        #else
        const char *compiler(void) { return "gcc"; }
        #endif
        unsigned mix(long rounds) { unsigned x = 1; while (rounds--) x = x * 33 ^ x >> 7; return x; }""",
    "tool.c": '#include <stdio.h>\nint main(void) { return puts("tool") < 0; }',
    "Makefile": """B = ../build
all: $B/prog $B/tool
$B/libmix.so.1.2: mix.c ; $(CC) -O2 -shared -fPIC $^ -Wl,-soname,libmix.so.1 -o $@ && ln -sf $(@F) $B/libmix.so.1
$B/prog: main.c $B/libmix.so.1.2 ; $(CC) -O2 $^ -Wl,-rpath,$(abspath $B) -o $@
$B/tool: tool.c ; $(CC) -O2 $^ -o $@
""",
}
BUILD = ("--build", "make", "--tree", "../build", "--binary", "../build/prog")


def project_in(folder):
    root = write_tree(folder / "source", FILES)
    (folder / "build").mkdir()
    shell(f"make CC={need('gcc')}", root)
    return root


def optimize(root, *arguments):
    return json.loads(hotpave(root, "optimize", *BUILD, *arguments, "--json").stdout)


@pytest.fixture(scope="module")
def optimized(tmp_path_factory):
    root = project_in(tmp_path_factory.mktemp("own-build"))
    before = state_of(root.parent / "build")
    train = "{bin} 30000000; ../build/tool"
    optimize(root, "--train", train, "--force", "unroll", "-o", "../out/forced")
    result = optimize(
        root, "--train", train, "--baseline", "../build/prog", "--budget", 0, "-o", "../raced/fast"
    )
    assert state_of(root.parent / "build") == before
    return root, result


def test_the_result_loads_the_library_that_was_written_with_it(optimized, tmp_path):
    root, _ = optimized
    shutil.copytree(root.parent / "out", tmp_path / "moved", symlinks=True)
    assert output_of(root.parent / "build/prog") == "gcc\n"
    assert output_of(tmp_path / "moved/forced") == "clang\n"


def test_a_workload_can_run_another_program_of_the_build(optimized):
    root, result = optimized
    printed = output_of(root.parent / "build/prog", 30000000) + "tool\n"
    assert result["compared"][0]["stdout_bytes"] == len(printed)


@pytest.mark.parametrize("rival", ["baseline", "O3"])
def test_the_baseline_and_plain_clang_join_the_race(optimized, rival):
    _, result = optimized
    assert {*result["speedups"], result["written"]} >= {rival, "original"}
    assert all(0 < each["low"] <= each["estimate"] <= each["high"] for each in result["speedups"].values())


def test_installing_adds_no_search_path_and_survives_make(tmp_path):
    root = project_in(tmp_path)
    optimize(root, "--train", "{bin} 9", "--force", "unroll", "--install")
    shell("make", root)
    assert output_of(tmp_path / "build/prog") == "clang\n"
    assert "ORIGIN" not in shell("readelf -d ../build/prog", root)


def test_a_baseline_that_differs_is_an_error_and_nothing_is_installed(tmp_path):
    root = project_in(tmp_path)
    before = state_of(tmp_path / "build")
    arguments = ("--train", "{bin} 9", "--force", "unroll", "--install", "--baseline", need("echo"))
    message = refusal(root, "optimize", *BUILD, *arguments)
    assert "does not behave like a new build" in message and "differs in line 1 of stdout" in message
    assert state_of(tmp_path / "build") == before


def test_a_missing_baseline_is_refused(tmp_path):
    arguments = ("--train", "{bin}", "--baseline", "absent", "-o", "fast")
    assert "absent, which is not a file" in refusal(tmp_path, "optimize", *BUILD, *arguments)
