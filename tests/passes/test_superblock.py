import re

import pytest

from hotpave.analysis.loops import Loops
from hotpave.analysis.sites import assign_sites
from hotpave.analysis.traces import select_traces
from hotpave.ir import Module
from hotpave.model.errors import PassError
from hotpave.model.profile import FunctionProfile
from hotpave.passes import driver
from hotpave.passes.definition import Finding, Pass
from hotpave.passes.superblock.tails import tail
from hotpave.pipeline.opt import transform
from hotpave.rewrite.edges import remove_unreachable
from hotpave.toolchain import clang
from support.commands import output_of
from support.forcing import force
from support.graphs import random_module

SUPERBLOCK = driver.lookup("superblock")


def loop_of(**edges):
    """A function whose blocks branch as the keywords say, such as head={"a": 9, "b": 1}."""
    lines = ["define void @f(i32 %x) {", "entry:", f"br label %{next(iter(edges))}"]
    for block, targets in edges.items():
        first, *others = targets
        cases = " ".join(f"i32 {number}, label %{target}" for number, target in enumerate(others))
        weights = ", ".join(f"i32 {weight}" for weight in targets.values())
        lines += [
            f"{block}:",
            f'switch i32 %x, label %{first} [{cases}], !prof !{{!"branch_weights", {weights}}}',
        ]
    return Module.parse("\n".join([*lines, "exit:", "ret void", "}"])).function("f")


def traces(function, threshold=0.7):
    loops = Loops(function)
    found = [t for loop in loops.innermost for t in select_traces(loop, threshold)]
    return [" ".join(block.name for block in trace) for trace in found]


def form(function):
    assign_sites(function)
    changes = driver.wherever_legal(SUPERBLOCK, driver.find(SUPERBLOCK, function, FunctionProfile()))
    return driver.apply(SUPERBLOCK, function, changes)


def diamond(left, right):
    return loop_of(head={"a": left, "b": right}, a={"join": 1}, b={"join": 1}, join={"head": 99, "exit": 1})


def test_a_trace_follows_edges_at_or_above_the_threshold_but_no_back_edge():
    assert traces(diamond(70, 30)) == ["head a join", "b"]
    assert traces(diamond(30, 70)) == ["head b join", "a"]
    assert traces(diamond(70, 30), threshold=0.9)[0] == "head"


def test_a_predecessor_is_weighed_by_its_own_probability_not_by_its_share():
    function = loop_of(
        head={"often": 60, "seldom": 5, "other": 35},
        often={"join": 9, "other": 1},
        seldom={"join": 1},
        other={"head": 99, "exit": 1},
        join={"head": 99, "exit": 1},
    )
    assert traces(function) == ["head", "often join", "other", "seldom"]
    function = loop_of(
        head={"often": 50, "seldom": 20, "other": 30},
        often={"join": 9, "other": 1},
        seldom={"join": 1},
        other={"head": 99, "exit": 1},
        join={"head": 99, "exit": 1},
    )
    assert "seldom join" in traces(function)


def test_ties_go_to_the_first_met():
    assert traces(diamond(50, 50), threshold=0.5)[0] == "head a join"


def test_only_innermost_loops_get_traces():
    function = loop_of(outer={"inner": 1}, inner={"inner": 9, "latch": 1}, latch={"outer": 9, "exit": 1})
    assert traces(function) == ["inner"]


def test_the_tail_is_cloned_once_however_many_side_entrances_it_has():
    function = loop_of(
        head={"a": 8, "side": 2},
        a={"b": 1},
        side={"b": 1, "c": 1},
        b={"c": 1},
        c={"head": 99, "exit": 1},
    )
    before = {block.name for block in function.blocks}
    assert form(function) == 2
    blocks = {block.name: block for block in function.blocks}
    assert set(blocks) == before | {"b.clone", "c.clone"}
    assert [block.name for block in blocks["side"].successors] == ["b.clone", "c.clone"]
    assert [block.name for block in blocks["c.clone"].successors] == ["head", "exit"]
    assert blocks["c.clone"].terminator.weights == [99, 1]


def test_random_graphs_keep_their_results_and_lose_their_side_entrances(tmp_path):
    seeds = range(400)
    module = random_module(seeds)
    (tmp_path / "before.ll").write_text(str(module))
    changed = 0
    for function in module.definitions:
        remove_unreachable(function)
        loops, before = Loops(function), function.blocks
        selected = [t for loop in loops.innermost for t in select_traces(loop)]
        cloned = form(function)
        changed += cloned > 0
        assert not any(map(tail, selected))
        new = [block for block in function.blocks if block not in before]
        assert len(new) == cloned == len(function.blocks) - len(before)
        assert {block.name.removesuffix(".clone") for block in new} <= {block.name for block in before}
    assert changed > 100
    (tmp_path / "after.ll").write_text(str(module))
    declarations = "".join(f"long f{seed}(long);" for seed in seeds)
    calls = "".join(f'printf("%ld\\n", f{seed}(x));' for seed in seeds)
    main = f"#include <stdio.h>\n{declarations} int main() {{ for (long x = 0; x < 40; x++) {{ {calls} }} }}"
    (tmp_path / "main.c").write_text(main)
    for name in ("before", "after"):
        clang("-w", "main.c", f"{name}.ll", "-o", name, cwd=tmp_path)
    assert output_of(tmp_path / "before") == output_of(tmp_path / "after")


RARE_PATH = r"""
#include <stdio.h>
#include <stdlib.h>
volatile long sink;
__attribute__((noinline)) long walk(const int *v, long n) {
    long sum = 0;
    for (long i = 0; i < n; i++) {
        if (__builtin_expect(v[i] == 7, 0)) sink = sum;
        long mixed = sum * 1234567 + v[i];
        sink = mixed ^ 7654321;
        sum = mixed >> 3;
    }
    return sum;
}
int main(int argc, char **argv) {
    int v[1000];
    for (int i = 0; i < 1000; i++) v[i] = i % atoi(argv[1]) ? i : 7;
    printf("%ld\n", walk(v, 999 + argc / 2));
}
"""


def test_the_copy_survives_into_the_machine_code_and_is_right_when_the_rare_path_is_usual(tmp_path):
    forced = force(tmp_path, RARE_PATH, "superblock", "{bin} 50", cflags="-fno-unroll-loops")
    assert "superblock" in forced.changes("walk")
    assert len(re.findall(r"^\s+(imulq|madd)\b", forced.assembly("walk"), re.MULTILINE)) == 2
    for period in (50, 2, 1):
        forced.agrees(period)


def test_clones_keep_their_debug_records(tmp_path):
    (tmp_path / "a.c").write_text(RARE_PATH)
    module = transform(
        tmp_path / "a.c", ["superblock"], cflags="-g -fno-unroll-loops", function="walk"
    ).module
    (clone,) = (block for block in module.function("walk").blocks if block.name.endswith(".clone"))
    assert re.search(r"#dbg_value\(i64 %\S+\.clone,", str(clone))
    assert "!dbg" in str(clone.terminator)


def test_the_driver_names_the_pass_and_the_function_that_it_broke():
    def break_it(function, changes):
        function.entry.terminator.erase()
        return 1

    with pytest.raises(PassError, match="the pass careless left f invalid"):
        driver.apply(Pass("careless", "late", "", SUPERBLOCK.find, break_it), diamond(9, 1), [])


def test_a_pass_that_looks_for_too_long_is_stopped_and_keeps_its_findings():
    def look_forever(function, profile):
        yield Finding(1)
        while True:
            pass

    endless = Pass("endless", "late", "", look_forever, SUPERBLOCK.apply)
    assert driver.find(endless, diamond(9, 1), FunctionProfile(), seconds=0.05) == [Finding(1)]
