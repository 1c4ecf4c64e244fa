"""Ball and Larus's numbering of the acyclic paths through one iteration of an innermost loop."""

from hotpave.analysis.loops import Loop
from hotpave.ir import Block

Edge = tuple[Block, Block]


class PathNumbers:
    """The increments of a path's edges add up to its number, which is below `total`."""

    def __init__(self, loop: Loop) -> None:
        self.loop = loop
        self.increments: dict[Edge, int] = {}
        onward: dict[Block, int] = {}
        for block in reversed(loop.blocks):
            onward[block] = 0
            for successor in loop.cfg.successors[block]:
                self.increments[block, successor] = onward[block]
                onward[block] += 1 if self.ends_path(successor) else onward[successor]
        self.total = onward[loop.header]

    def ends_path(self, target: Block) -> bool:
        return target is self.loop.header or target not in self.loop

    def edges(self, number: int) -> list[Edge]:
        path: list[Edge] = []
        block = self.loop.header
        while not path or not self.ends_path(block):
            leaving = ((block, successor) for successor in reversed(self.loop.cfg.successors[block]))
            edge = next(each for each in leaving if self.increments[each] <= number)
            path.append(edge)
            block, number = edge[1], number - self.increments[edge]
        return path


def has_acyclic_body(loop: Loop) -> bool:
    """Whether the body has no cycle. Even an innermost loop may hold one with two entries."""
    order = loop.cfg.order
    return all(
        successor is loop.header or successor not in loop or order[successor] > order[block]
        for block in loop.blocks
        for successor in loop.cfg.successors[block]
    )
