"""Replaces the branches of a run of exits by one test.

head            head
 |- exit        guard --------------.
...      =>     one test -- fails --+-- the merged exit, or else the original branches
 |- exit         |
rest            the run's blocks without their branches
                rest
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from math import prod

from hotpave.analysis.bundles import Outcome, elements_of
from hotpave.analysis.streams import Window
from hotpave.ir import Block, Builder, Instruction, Value
from hotpave.passes.scan.exit_merging import MergedExit, needs_lane
from hotpave.passes.scan.exit_runs import Head, Run, share, tests_of
from hotpave.passes.scan.merged_exits import write_exit
from hotpave.passes.scan.packed_words import keep_packed
from hotpave.passes.scan.wide_tests import Failures, Lanes
from hotpave.rewrite.cloning import Cloner
from hotpave.rewrite.edges import replace_terminator, split_block
from hotpave.rewrite.guard import Guard, go_on_if
from hotpave.rewrite.speculative_loads import speculative_load, window_checks


def merged_exits(head: Head, run: Run) -> list[MergedExit]:
    """The merged exits: one for the whole run, one for each group, or none if the original has to find the exit."""
    whole = head.merger.merge([test.exit for test in run.tests])
    if whole and not needs_lane(whole):
        return [whole]
    each = [head.merger.merge([test.exit for test in run.group(index)]) for index in range(len(run.groups))]
    return list(filter(None, each)) if all(each) else []


def passing_share(run: Run) -> float:
    return prod(share(*step) for step in dict.fromkeys((test.block, test.stay) for test in run.tests))


def fuse(head: Head, run: Run, windows: Sequence[Window]) -> None:
    exits, passing, like = merged_exits(head, run), passing_share(run), head.block.terminator
    original, straight = _add_straight_copy(run)
    function = original.function
    builder = Builder(function.add_block("exits.guard", after=head.block), like=like)
    replace_terminator(head.block, lambda at: at.jump(builder.block))
    go_on_if(builder, window_checks(builder, windows, lambda value: value), original, "exits.guard")
    failed = function.add_block("exits.failed", after=builder.block) if exits else original

    def branch(passes: Value) -> None:
        # Without the mark, the code generator splits the test into branches again.
        builder.branch(passes, straight, failed, [passing, 1.0 - passing]).mark("unpredictable")
        builder.place = failed

    if not run.groups:
        branch(_mixed_test(builder, head, run, windows))
        if exits:
            write_exit(builder, exits[0], None)
        return
    lanes = Lanes(builder, run.lanes, elements_of(run.groups)[0].step < 0, windows, lambda value: value)
    groups = [
        lanes.failures(group, len(run.group(index)), as_word=len(run.groups) == 1)
        for index, group in enumerate(run.groups)
    ]
    together = replace(groups[0], mask=reduce(builder.or_, (each.mask for each in groups)))
    branch(builder.icmp("eq", together.mask, 0))
    if exits:
        _leave(builder, exits, groups, together.first(builder))
    for word, parts in lanes.packed:
        keep_packed(word, parts)


def _add_straight_copy(run: Run) -> tuple[Block, Block]:
    """Gives the first block of the original branches, and that of a copy in which the run's tests pass."""
    head, last = run.tests[0].block, run.tests[-1]
    fused = [test.outcome for test in run.tests if test.block is last.block]
    left = [test.outcome not in fused for test in tests_of(last.block, last.stay)]
    sides = {test.block: test.block.terminator.successors.index(test.stay) for test in run.tests}
    blocks = [split_block(head.terminator, "exits.original"), *run.blocks[1:]]
    cloner = Cloner(head.function)
    copy = cloner.clone(blocks, ".passed")
    replace_terminator(head, lambda at: at.branch(at.context.i1.zero, copy.blocks[blocks[0]], blocks[0]))
    cloner.finish()
    for block, side in zip(blocks, sides.values(), strict=True):
        _drop_tests(copy.blocks[block], side, left if block is blocks[-1] else [])
    return blocks[0], copy.blocks[blocks[0]]


def _drop_tests(block: Block, side: int, left: list[bool]) -> None:
    branch = block.terminator
    stay = branch.successors[side]
    if not any(left):
        replace_terminator(block, lambda at: at.jump(stay))
        return
    builder, condition = Builder(branch), branch.context.i1.constant(1)
    for test, is_left in zip(tests_of(block, stay), left, strict=True):
        if is_left:
            condition = builder.select(condition, _passes(builder, test.outcome), 0)
    branch.set_operand(0, builder.not_(condition) if side else condition)


def _passes(builder: Builder, outcome: Outcome) -> Value:
    return outcome.condition if outcome.holds else builder.not_(outcome.condition)


def _mixed_test(builder: Builder, head: Head, run: Run, windows: Sequence[Window]) -> Value:
    early: dict[Value, Value] = {}
    for instruction in run.early:
        if instruction.opcode == "load":
            early[instruction] = _early_load(builder, head, instruction, windows)
        else:
            early[instruction] = builder.speculate(instruction, early)
    outcomes = [
        Outcome(early.get(condition, condition), holds) for condition, holds in (t.outcome for t in run.tests)
    ]
    return builder.all_of([builder.freeze(_passes(builder, outcome)) for outcome in outcomes])


def _early_load(builder: Builder, head: Head, load: Instruction, windows: Sequence[Window]) -> Value:
    if address := head.fixed_address(load):
        return builder.load(load.type, Guard(builder).pointer(address))
    position = head.position(load)
    window = next(each for each in windows if each.position.stream == position.stream)
    distance = position.offset - window.position.offset
    return speculative_load(builder, load.type, builder.offset(window.anchor.address, distance))


def _leave(builder: Builder, exits: list[MergedExit], groups: list[Failures], lane: Value) -> None:
    """Takes the exit of the first group that fails in the first lane in which any does."""
    for merged, failures in zip(exits[:-1], groups, strict=False):
        own, others = (builder.function.add_block("exits.failed", after=builder.block) for _ in range(2))
        builder.branch(failures.includes(builder, lane), own, others)
        builder.place = own
        write_exit(builder, merged, lane)
        builder.place = others
    write_exit(builder, exits[-1], lane)
