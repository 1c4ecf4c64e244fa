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
    # Only without optimization does this take long, and say so.
    "tool.c": r"""#include <stdio.h>
        int main(void) {
            int known = 1;
            for (long i = 0; i < 400000000; i++) known = 1;
            return puts(__builtin_constant_p(known) ? "optimized tool" : "tool") < 0;
        }""",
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
    result = optimize(
        root, "--train", train, "--baseline", "../build/prog", "--budget", 0, "-o", "../out/fast"
    )
    assert state_of(root.parent / "build") == before
    return root, result


def test_the_result_loads_the_library_that_was_written_with_it(optimized, tmp_path):
    root, _ = optimized
    shutil.copytree(root.parent / "out", tmp_path / "moved", symlinks=True)
    assert output_of(root.parent / "build/prog") == "gcc\n"
    assert output_of(tmp_path / "moved/fast") == "clang\n"


def test_a_tool_that_the_workload_runs_is_optimized(optimized):
    root, result = optimized
    printed = output_of(root.parent / "build/prog", 30000000) + "optimized tool\n"
    assert result["compared"][0]["stdout_bytes"] == len(printed)


def test_the_baseline_joins_the_race(optimized):
    speedup = optimized[1]["speedups"]["baseline"]
    assert 0 < speedup["low"] <= speedup["estimate"] <= speedup["high"]


def test_a_baseline_runs_with_its_own_library_and_a_difference_is_told_before_installing(tmp_path):
    root = project_in(tmp_path)
    arguments = ("--train", "{bin} 9", "--train", "{bin}", "--force", "unroll", "--install")
    (note,) = optimize(root, *arguments, "--baseline", "../build/prog")["notes"]
    assert "baseline does not behave" in note and "on `{bin}` it differs in line 1 of stdout" in note
    shell("make", root)
    assert output_of(tmp_path / "build/prog") == "clang\n"
    assert "ORIGIN" not in shell("readelf -d ../build/prog", root)


def test_a_missing_baseline_is_refused(tmp_path):
    arguments = ("--train", "{bin}", "--baseline", "absent", "-o", "fast")
    assert "absent, which is not a file" in refusal(tmp_path, "optimize", *BUILD, *arguments)
