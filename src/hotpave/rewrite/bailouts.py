"""Versions a region of a loop so that the fast loop can be left in the middle of an iteration.

        guard  <-------------.
       /     \\                |
    original  fast --------> rest        `rest` is a plain copy that only finishes the iteration.
      ^       loop  bail-out  |
      '-----------------------'

The fast loop bails out where it leaves the region, and at any checkpoint that the caller arms. Each fast
iteration earns a credit and each bail-out spends some. While credit lasts, the guard is tried again. After
that the original loop takes over, so a bet that keeps being lost stops costing anything.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from hotpave.analysis.cfg import ControlFlow, closure
from hotpave.analysis.loops import Loop, Loops
from hotpave.analysis.regions import redundant_phis, region_avoiding
from hotpave.ir import Block, Builder, Instruction, Phi
from hotpave.rewrite.cloning import Cloner, Copy
from hotpave.rewrite.edges import (
    add_edge,
    ensure_preheader,
    merge_edges,
    remove_unreachable,
    replace_terminator,
    split_block,
    split_edge,
)
from hotpave.rewrite.ssa import SsaVariable
from hotpave.rewrite.versioning import Versions

BAILOUT_COST = 16
"""The cost of a bail-out: the iterations that it takes to win back leaving and entering the fast loop."""
UNLIKELY = (1, 2000)
_LIKELY = (15, 1)


@dataclass(frozen=True)
class RegionVersions(Versions):
    entry: Block
    """The block before the guard."""
    checkpoints: dict[Instruction, Instruction]
    """The branch before each checked instruction's fast copy, which bails out if its condition holds."""
    bailout_before: dict[Instruction, Block]
    """The departure of each checked instruction's checkpoint."""
    departures: list[Block]
    """An empty block on every edge that leaves the fast loop."""
    detours: list[Block]
    """The departures to the loop's blocks outside the region."""
    retry: Instruction | None
    """The branch at the end of the rest."""

    def disarm(self, instruction: Instruction) -> None:
        branch = self.checkpoints[instruction]
        _jump(branch.block, branch.successors[1])

    def finish(self, retrying: Sequence[Block], credit: int) -> None:
        """Decides where the guard is tried again.

        After the departures that are not `retrying`, the original loop takes over at once.
        """
        function = self.entry.function
        if self.retry and retrying:
            self._keep_credit(self.retry, retrying, credit)
        elif self.retry:
            _jump(self.retry.block, self.original.header)
        remove_unreachable(function)

    def _keep_credit(self, retry: Instruction, retrying: Sequence[Block], credit: int) -> None:
        word = self.entry.context.i64
        unknown = Builder(self.entry.terminator).freeze(word.zero)
        changes = {self.fast.header: 1} | dict.fromkeys(retrying, -BAILOUT_COST)
        sums = {
            block: Builder(block.start).add(unknown, change, "credit") for block, change in changes.items()
        }
        definitions = dict.fromkeys(self.departures, word.constant(-1)) | sums
        definitions[self.entry] = word.constant(credit)
        variable = SsaVariable(ControlFlow(self.entry.function), definitions, "credit")
        for block, total in sums.items():
            assert isinstance(total, Instruction)
            total.set_operand(0, variable.on_entry(block))
        retry.set_operand(0, Builder(retry).icmp("sge", variable.at_end(retry.block), 0))
        retry.set_weights(_LIKELY)


def version_region(
    loop: Loop, region: Sequence[Block], checked: Sequence[Instruction], awaited: Block | None, suffix: str
) -> RegionVersions:
    """Versions a region from `region_avoiding`. Each checked instruction gets a checkpoint, not yet taken.

    With an `awaited` block, a plain copy of the loop warms up: the guard is reached only from the end of an
    iteration that has run this block and has stayed in the region since.
    """
    function, header, never = loop.function, loop.header, loop.header.context.i1.zero
    (entry,) = ensure_preheader(loop).entries
    latch = _single_latch(loop)
    branches = {instruction: _add_checkpoint(instruction) for instruction in checked}
    resumptions = [instruction.block for instruction in checked]
    inside, members = {*region, *resumptions, latch}, {*loop.blocks, *resumptions, latch}
    loop_id = latch.terminator.metadata("llvm.loop")
    again = _add_way_back(latch, header)
    guard = merge_edges([entry, again], header, f"{header.name}.guard")
    preheader = split_edge(guard, header, f"{header.name}.enter")
    choice = replace_terminator(guard, lambda builder: builder.branch(never, preheader, preheader))

    blocks = [block for block in ControlFlow(function).blocks if block in members]
    avoided = members - inside
    leaving = [(block, to) for block in blocks if block in inside for to in block.successors if to in avoided]
    remaining = closure(
        [*(to for _, to in leaving), *resumptions],
        lambda block: members.intersection(block.successors) - {header},
    )
    cloner = Cloner(function)
    fast = cloner.clone([preheader, *(block for block in blocks if block in inside)], suffix)
    rest = cloner.clone([block for block in blocks if block in remaining], ".rest") if remaining else Copy()
    warm_up = cloner.clone([guard, preheader, *blocks, again], ".warm") if awaited else Copy()
    if awaited:
        cloner.redirect(entry, guard, warm_up.blocks[guard])
        cloner.redirect(again, guard, warm_up.blocks[guard])
        cloner.redirect(warm_up.blocks[again], warm_up.blocks[guard], guard)
    for source, target in leaving:
        cloner.redirect(fast.blocks[source], target, rest.blocks[target])
    for instruction, branch in branches.items():
        fast.instructions[branch].set_successor(0, rest.blocks[instruction.block])
    choice.set_successor(0, fast.blocks[preheader])
    cloner.finish()

    _jump(latch, header).set_metadata("llvm.loop", loop_id)
    _jump(fast.blocks[latch], fast.blocks[header]).set_metadata("llvm.loop", loop_id)
    for branch in branches.values():
        for idle in filter(None, (rest.instructions.get(branch), warm_up.instructions.get(branch), branch)):
            _jump(idle.block, idle.successors[1])
    if awaited:
        _jump(warm_up.blocks[guard], warm_up.blocks[preheader])
        states = dict.fromkeys([preheader, header, *avoided], False) | {awaited: True}
        _end_warm_up(warm_up.blocks[latch], {warm_up.blocks[block]: state for block, state in states.items()})
    exits = Loops(function).headed_by(fast.blocks[header]).exits
    departures = {(source, to): split_edge(source, to, f"{source.name}.leave") for source, to in exits}
    checkpoints = {instruction: fast.instructions[branch] for instruction, branch in branches.items()}
    loops = Loops(function)
    return RegionVersions(
        choice,
        loops.headed_by(fast.blocks[header]),
        loops.headed_by(header),
        fast,
        entry,
        checkpoints,
        {instruction: branch.successors[0] for instruction, branch in checkpoints.items()},
        list(departures.values()),
        [departures[fast.blocks[source], rest.blocks[target]] for source, target in leaving],
        rest.blocks[latch].terminator if remaining else None,
    )


def _end_warm_up(latch: Block, states: Mapping[Block, bool]) -> None:
    truth = latch.context.i1
    definitions = {block: truth.constant(state) for block, state in states.items()}
    latch.terminator.set_operand(
        0, SsaVariable(ControlFlow(latch.function), definitions, "warm").at_end(latch)
    )
    latch.terminator.set_weights(_LIKELY)


def split_off_while(loop: Loop, flags: Sequence[Phi], avoided: Collection[Block], suffix: str) -> bool:
    """Adds a loop for the iterations in which the flags, phis of the header, are all true and stay so.

    It leaves the avoided blocks to the original loop, which comes back to it at the end of any iteration.
    """
    function, header = loop.function, loop.header
    region = region_avoiding(loop, avoided)
    kept = redundant_phis(region)
    if not region or any(child.header in region for child in loop.children):
        return False
    if any(kept.get(flag) is not flag for flag in flags):
        return False
    latch = _single_latch(loop)
    loop_id = latch.terminator.metadata("llvm.loop")
    again = _add_way_back(latch, header)
    cloner = Cloner(function)
    fast = cloner.clone([*region, latch], suffix)
    cloner.redirect(again, header, fast.blocks[header])
    cloner.finish()
    _jump(fast.blocks[latch], fast.blocks[header]).set_metadata("llvm.loop", loop_id)
    choice = latch.terminator
    choice.set_operand(0, Builder(choice).all_of([flag.value_from(latch) for flag in flags]))
    choice.set_weights(_LIKELY)
    for flag in flags:
        fast.instructions[flag].replace(flag.type.constant(1))
    return True


def _single_latch(loop: Loop) -> Block:
    loop_id = loop.latches[0].terminator.metadata("llvm.loop")
    latch = merge_edges(loop.latches, loop.header, f"{loop.header.name}.latch")
    latch.terminator.set_metadata("llvm.loop", loop_id)
    return latch


def _add_way_back(latch: Block, header: Block) -> Block:
    """Adds a second way back to the header. All copies have it at first, so that cloning sees to its phis."""
    again = header.function.add_block(f"{header.name}.again", after=latch)
    Builder(again).jump(header)
    add_edge(again, header, lambda phi: phi.value_from(latch))
    replace_terminator(latch, lambda builder: builder.branch(header.context.i1.zero, again, header))
    return again


def _add_checkpoint(instruction: Instruction) -> Instruction:
    before = instruction.block
    after = split_block(instruction, f"{before.name}.checked")
    never = before.context.i1.zero
    return replace_terminator(before, lambda builder: builder.branch(never, after, after, UNLIKELY))


def _jump(block: Block, target: Block) -> Instruction:
    return replace_terminator(block, lambda builder: builder.jump(target))
