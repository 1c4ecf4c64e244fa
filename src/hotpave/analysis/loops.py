"""Natural loops and how they nest."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property

from hotpave.analysis.cfg import ControlFlow, closure
from hotpave.analysis.frequency import Frequencies
from hotpave.ir import Block, Function, Instruction, Value


class Loop:
    def __init__(self, loops: Loops, header: Block, latches: list[Block]) -> None:
        self.loops = loops
        self.cfg = cfg = loops.cfg
        self.header = header
        self.latches = latches
        self.parent: Loop | None = None
        self.children: list[Loop] = []
        self._members = {
            header,
            *closure(latches, lambda block: () if block is header else cfg.predecessors[block]),
        }
        self.blocks = sorted(self._members, key=cfg.order.__getitem__)
        """The loop's blocks in reverse postorder, as LLVM lists them: the header comes first."""

    def __repr__(self) -> str:
        return f"loop at {self.header!r}"

    def __contains__(self, value: Value) -> bool:
        """Whether a block is part of the loop, or a value is computed in it."""
        return (value.block if isinstance(value, Instruction) else value) in self._members

    @property
    def function(self) -> Function:
        return self.cfg.function

    @property
    def frequencies(self) -> Frequencies:
        return self.loops.frequencies

    @property
    def iterations(self) -> float:
        """The number of the loop's iterations over the whole profile."""
        return self.frequencies.count(self.header)

    @property
    def visits(self) -> float:
        """How often the loop was entered."""
        return self.frequencies.entries(self)

    def count(self, block: Block) -> float:
        """How often a block of its function ran."""
        return self.frequencies.count(block)

    @property
    def trips(self) -> float:
        """The mean number of its iterations."""
        return self.frequencies.trips(self)

    def anew(self) -> Loop:
        """The same loop, analysed again after edges have changed."""
        return Loops(self.function).headed_by(self.header)

    @property
    def is_innermost(self) -> bool:
        return not self.children

    @property
    def instructions(self) -> list[Instruction]:
        return [instruction for block in self.blocks for instruction in block]

    @cached_property
    def own_blocks(self) -> list[Block]:
        """The loop's blocks outside its inner loops."""
        return [block for block in self.blocks if not any(block in child for child in self.children)]

    @cached_property
    def entries(self) -> list[Block]:
        return [block for block in self.cfg.predecessors[self.header] if block not in self]

    @cached_property
    def exits(self) -> list[tuple[Block, Block]]:
        """The edges that leave it."""
        return [(block, to) for block in self.blocks for to in self.cfg.successors[block] if to not in self]

    def runs_every_iteration(self, block: Block) -> bool:
        """Whether every iteration that reaches a back edge has passed through the block."""
        return all(self.cfg.dominates(block, latch) for latch in self.latches)

    @property
    def site(self) -> int | None:
        """The site that names the loop in a recipe. Branches keep their sites best, so that of one is preferred."""
        deciding = [block.terminator for block in self.own_blocks if block.terminator.condition]
        everything = (instruction for block in self.own_blocks for instruction in block)
        return min(filter(None, (branch.site for branch in deciding)), default=None) or min(
            filter(None, (instruction.site for instruction in everything)), default=None
        )


class Loops:
    """All of a function's loops. Iteration gives outer loops before inner ones."""

    def __init__(self, function: Function) -> None:
        self.cfg = cfg = ControlFlow(function)
        self._loops: list[Loop] = []
        self._innermost: dict[Block, Loop] = {}
        for header in cfg.blocks:
            retreating = [
                block for block in cfg.predecessors[header] if cfg.order[block] >= cfg.order[header]
            ]
            if latches := retreating and [block for block in retreating if cfg.dominates(header, block)]:
                loop = Loop(self, header, latches)
                loop.parent = self._innermost.get(header)
                if loop.parent:
                    loop.parent.children.append(loop)
                self._innermost |= dict.fromkeys(loop.blocks, loop)
                self._loops.append(loop)

    def __iter__(self) -> Iterator[Loop]:
        return iter(self._loops)

    @property
    def innermost(self) -> list[Loop]:
        return [loop for loop in self._loops if loop.is_innermost]

    @cached_property
    def frequencies(self) -> Frequencies:
        return Frequencies(self.cfg)

    def around(self, block: Block) -> Loop | None:
        """The innermost loop that contains the block."""
        return self._innermost.get(block)

    def headed_by(self, header: Block) -> Loop:
        loop = self._innermost[header]
        assert loop.header is header
        return loop


def hottest(loops: Iterable[Loop]) -> list[Loop]:
    """The loops by their iterations, the most first."""
    return sorted(loops, key=lambda loop: -loop.iterations)
