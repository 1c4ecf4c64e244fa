"""Peeling and unrolling, for loops of any shape, with or without a trip count.

    peel(loop, 2)        unroll(loop, 3)       unroll_counted(loop, 3, exit)

    copy 0 -> exits      .-> original -> exits     guard ---------------.
    copy 1 -> exits      |   copy 0   -> exits     .-> copy 0 -> others |
    original loop        '-- copy 1   -> exits     |   copy 1 -> others |
                                                   '-- copy 2 -> others |
                                                   original loop <------'

Every copy still has its own blocks and phis, so that `Copy.value` finds each iteration's instructions.
`rewrite.edges.straighten` merges them.
"""

from dataclasses import dataclass
from itertools import pairwise

from hotpave.analysis.induction import CountedExit, conjuncts
from hotpave.analysis.loops import Loop, Loops
from hotpave.ir import Block, Builder, Instruction, Value
from hotpave.rewrite.cloning import Cloner, Copy, cloning_obstacle
from hotpave.rewrite.edges import can_redirect, ensure_preheader, merge_edges, replace_terminator
from hotpave.rewrite.guard import Guard


@dataclass(frozen=True)
class Unrolled:
    loop: Loop
    """The unrolled loop, analysed anew."""
    iterations: list[Copy]
    """The iterations of a round, in order. Where the original blocks serve as one, its copy is the identity."""


def unrolling_obstacle(loop: Loop) -> str | None:
    """Why the loop can be neither unrolled nor peeled."""
    if not all(can_redirect(source, loop.header) for source in (*loop.entries, *loop.latches)):
        return "the loop is entered by a computed goto or an exception"
    return cloning_obstacle(loop.blocks)


def peel(loop: Loop, count: int) -> list[Copy]:
    """Puts copies of the first iterations before the loop."""
    cloner = Cloner(loop.function)
    copies = _chain(cloner, loop, count, ".peel")
    for entry in loop.entries:
        cloner.redirect(entry, loop.header, copies[0].blocks[loop.header])
    _continue_in(cloner, loop, copies[-1], loop.header)
    cloner.finish()
    for copy in copies:
        for latch in loop.latches:
            copy.blocks[latch].terminator.set_metadata("llvm.loop", None)
    return copies


def unroll(loop: Loop, factor: int) -> Unrolled:
    """Unrolls by a factor of at least 2. Every iteration keeps all its exits, so no trip count is needed."""
    cloner = Cloner(loop.function)
    original = Copy({block: block for block in loop.blocks}, {each: each for each in loop.instructions})
    copies = _chain(cloner, loop, factor - 1, ".unroll")
    _continue_in(cloner, loop, original, copies[0].blocks[loop.header])
    _continue_in(cloner, loop, copies[-1], loop.header)
    cloner.finish()
    return Unrolled(loop.anew(), [original, *copies])


def unroll_counted(loop: Loop, factor: int, exit_: CountedExit, mean_trips: float = 64.0) -> Unrolled:
    """The copies lack the counted exit, and run for as many whole rounds as are sure not to take it.

    The original loop does the rest, which is from 1 to `factor` iterations unless the guard fails. The last
    block of the last iteration counts the rounds, and is the only way from the copies to the original.
    """
    exit_branch = exit_.block.terminator
    assert exit_branch.condition
    holds = dict(conjuncts(exit_branch.condition, exit_branch.successors[0] in loop))[exit_.test]
    loop = ensure_preheader(loop)
    (preheader,), header = loop.entries, loop.header
    builder = Builder(preheader.terminator)
    guard = Guard(builder)
    # The original may leave by another exit before it looks at the bound, which may then be poison.
    rounds = builder.freeze(builder.binary("udiv", guard.last_iteration(exit_), factor), "rounds")
    guard.require(builder.icmp("ne", rounds, 0))
    enters = builder.freeze(guard.condition)
    latch = merge_edges(loop.latches, header, f"{header.name}.latch")
    loop = Loops(loop.function).headed_by(header)

    cloner = Cloner(loop.function)
    copies = _chain(cloner, loop, factor, ".unroll")
    top, bottom = copies[0].blocks[header], copies[-1].blocks[latch]
    mean_rounds = max(mean_trips / factor, 2.0)
    _fork(preheader, enters, top, header, mean_rounds)
    repeat = _fork(bottom, enters, top, header, mean_rounds)
    cloner.finish()

    left = Builder(top).phi(rounds.type, [(rounds, preheader)], "rounds.left")
    fewer = Builder(repeat).sub(left, 1)
    left.add(fewer, bottom)
    repeat.set_operand(0, Builder(repeat).icmp("ne", fewer, 0))
    for copy in copies:
        _drop_test(copy, loop, exit_.block, exit_.test, holds)
    return Unrolled(Loops(loop.function).headed_by(top), copies)


def _chain(cloner: Cloner, loop: Loop, count: int, suffix: str) -> list[Copy]:
    """Copies of the body, each continuing in the next. The last one's back edges are left to the caller."""
    copies = [cloner.clone(loop.blocks, f"{suffix}{number}") for number in range(1, count + 1)]
    for copy, following in pairwise(copies):
        _continue_in(cloner, loop, copy, following.blocks[loop.header])
    return copies


def _continue_in(cloner: Cloner, loop: Loop, copy: Copy, header: Block) -> None:
    for latch in loop.latches:
        cloner.redirect(copy.blocks[latch], copy.blocks[loop.header], header)


def _fork(block: Block, condition: Value, likely: Block, other: Block, odds: float) -> Instruction:
    """Replaces a jump, and leaves the phis to the cloner."""
    jump = block.terminator
    branch = Builder(jump).branch(condition, likely, other, [odds, 1.0])
    jump.erase()
    return branch


def _drop_test(copy: Copy, loop: Loop, exiting: Block, test: Instruction, holds: bool) -> None:
    block = copy.blocks[exiting]
    branch, own = block.terminator, copy.value(test)
    if branch.condition is own:
        stay = branch.successors[0 if holds else 1]
        replace_terminator(block, lambda builder: builder.jump(stay))
    elif test in loop:
        own.replace_uses(own.type.constant(int(holds)))
