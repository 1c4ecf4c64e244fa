import pytest

from hotpave.analysis.cfg import ControlFlow
from hotpave.analysis.frequency import Frequencies
from hotpave.analysis.loops import Loops
from hotpave.ir import Module
from support.graphs import random_module


@pytest.fixture(scope="module")
def functions():
    return random_module(range(60)).definitions


def reachable(cfg, start, without):
    seen, pending = set(), [start]
    while pending:
        if (block := pending.pop()) not in seen and block is not without:
            seen.add(block)
            pending += cfg.successors[block]
    return seen


def test_a_dominator_is_a_block_that_no_path_gets_around(functions):
    for cfg in map(ControlFlow, functions):
        for first in cfg.blocks:
            around = reachable(cfg, cfg.blocks[0], first)
            assert [cfg.dominates(first, b) for b in cfg.blocks] == [b not in around for b in cfg.blocks]


def test_a_loop_is_entered_only_at_its_header_and_lies_within_its_parent(functions):
    loops = [loop for function in functions for loop in Loops(function)]
    assert any(loop.parent for loop in loops)
    for loop in loops:
        assert loop.blocks[0] is loop.header
        assert all(source in loop for block in loop.blocks[1:] for source in loop.cfg.predecessors[block])
        assert not loop.parent or all(block in loop.parent for block in loop.blocks)


def test_a_loop_that_never_ends_still_gets_finite_counts():
    module = Module.parse("define void @f() {\nentry:\n br label %loop\nloop:\n br label %loop\n}")
    cfg = ControlFlow(module.function("f"))
    assert 1 < Frequencies(cfg).count(cfg.blocks[1]) < 1e6
