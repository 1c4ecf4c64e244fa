"""The body of a loop as a step of several iterations passes through it, one in each lane.

Blocks that are too rare are left out: a step in which a lane reaches one is abandoned. So is one in which a lane takes
a side exit. Counted exits are ignored, since no step goes past one. The rest is a list of blocks and inner loops in
which every edge leads forward, and so is the body of each inner loop.
"""

from collections.abc import Collection, Iterator
from functools import cached_property

from hotpave.analysis.cfg import closure
from hotpave.analysis.effects import is_barrier, may_not_return, only_sets_errno
from hotpave.analysis.loop_body import LoopBody
from hotpave.analysis.loops import Loop
from hotpave.ir import Block, Instruction
from hotpave.passes.definition import Refusal

UNCOUNTED = "its number of iterations is not known when it begins"


class NoLockstep(Refusal):
    """Why a loop's iterations cannot run side by side, in words for the report."""

    def __init__(self, reason: str, *, remedy: str | None = None) -> None:
        super().__init__(reason)
        self.remedy = remedy
        """The rewriting that might help: "migrate" or "carry"."""


class StepFlow(LoopBody):
    """The blocks that a step passes through. The loops must be in LLVM's simplified and loop-closed form."""

    def __init__(self, loop: Loop, rare: Collection[Block], last: Block | None = None) -> None:
        """With `last`, the steps end there, and that block stands for the latch."""
        latch, allowed = last or loop.latches[0], set(loop.blocks).difference(rare)
        forward = closure([loop.header], lambda block: allowed.intersection(loop.cfg.successors[block]))
        backward = closure([latch], lambda block: allowed.intersection(loop.cfg.predecessors[block]))
        super().__init__(
            loop, [block for block in loop.blocks if block in forward and block in backward], latch
        )
        if not self.counted or loop.latches[0] in self.side_exits:
            raise NoLockstep(UNCOUNTED, remedy="migrate")
        if latch not in forward:
            raise NoLockstep("none of its paths is frequent")
        self.inner = [each for each in loop.loops if each is not loop and each.header in self]
        for each in (loop, *self.inner):
            if len(each.latches) > 1 or len(each.entries) > 1 or len(each.entries[0].successors) > 1:
                raise NoLockstep("it has a computed goto")
        if any(each in loop and each is not loop.header for each in loop.latches[0].successors):
            raise NoLockstep("it has a cycle with several entries")
        for block in self.blocks:
            self._check_edges(block)

    def _check_edges(self, block: Block) -> None:
        if block.terminator.opcode != "br":
            raise NoLockstep("it has a switch, or a call that may throw")
        around = self.around(block)
        for target in self.successors(block):
            if target is not around.header and self.cfg.order[target] <= self.cfg.order[block]:
                raise NoLockstep("it has a cycle with several entries")
            if target not in around and self.around(target) is not around.parent:
                raise NoLockstep("a jump leaves two loops at once")

    @property
    def is_prefix(self) -> bool:
        return self.latch is not self.loop.latches[0]

    @property
    def ends_at_latch(self) -> bool:
        """Whether the loop's last iteration runs in full. If not, that one is left to the original loop."""
        return [source for source, _ in self.loop.exits if source not in self.side_exits] == self.loop.latches

    @property
    def left_out(self) -> list[Block]:
        return [block for block in self.loop.blocks if block not in self]

    def around(self, block: Block) -> Loop:
        return self.loop.loops.around(block) or self.loop

    def successors(self, block: Block) -> list[Block]:
        """The block's successors within one iteration."""
        return [] if block is self.latch else [each for each in block.successors if each in self]

    def predecessors(self, block: Block) -> list[Block]:
        return [each for each in self.cfg.predecessors[block] if each in self]

    def detours(self, block: Block) -> list[Block]:
        """The block's successors that make a step be abandoned."""
        leaves = block in self.side_exits
        return [each for each in block.successors if each not in self and (leaves or each in self.loop)]

    def items(self, loop: Loop) -> Iterator[Block | Loop]:
        """The loop's own blocks and the loops directly inside it, in order."""
        for block in self.blocks:
            around = self.around(block)
            if around is loop:
                yield block
            elif around.header is block and around.parent is loop:
                yield around

    @cached_property
    def twins(self) -> dict[Block, Block]:
        """Maps a block that exactly the lanes of an earlier block reach to that earlier one."""
        twins = {}
        for loop in (self.loop, *self.inner):
            following = {_first(item): self._following(item, loop) for item in self.items(loop)}
            before: dict[Block, set[Block]] = {loop.header: set()}
            for block, targets in following.items():
                for target in filter(None, targets):
                    through = before[block] | {block}
                    before[target] = before.get(target, through) & through
            after: dict[Block | None, set[Block]] = {None: set()}
            for block, targets in reversed(following.items()):
                after[block] = set.intersection(*(after[target] for target in targets)) | {block}
            own = [block for block in following if self.around(block) is loop]
            for block in own:
                if twin := next((b for b in own if b in before[block] and block in after[b]), None):
                    twins[block] = twin
        return twins

    def _following(self, item: Block | Loop, loop: Loop) -> list[Block | None]:
        """The successors of a block or an inner loop. None stands for the end of the loop's iteration."""
        if isinstance(item, Block):
            targets = self.successors(item)
        else:
            targets = [target for source, target in item.exits if source in self and target in self]
        return [each if each in loop and each is not loop.header else None for each in targets] or [None]

    def is_certain(self, block: Block) -> bool:
        """Whether the original loop is sure to run it in each counted iteration, on whichever path."""
        return self.loop.runs_every_iteration(block) and not self.may_end_early

    @cached_property
    def may_end_early(self) -> bool:
        return bool(self.side_exits) or any(map(may_end_loop, self.loop.instructions))

    def always_runs(self, block: Block) -> bool:
        """Whether every lane passes through it once, in a step that is not abandoned."""
        return self.twins.get(block, block) is self.loop.header


def may_end_loop(instruction: Instruction) -> bool:
    """Whether the instruction may end the loop, or do something else that the next iterations have to wait for."""
    return may_not_return(instruction) or (is_barrier(instruction) and not only_sets_errno(instruction))


def _first(item: Block | Loop) -> Block:
    return item if isinstance(item, Block) else item.header
