"""A snapshot of a function's control-flow graph, with its dominators.

Take a new one after changing any edge.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TypeVar

import rustworkx

from hotpave.ir import Block, Function, Instruction, Value

T = TypeVar("T")


class ControlFlow:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.successors: dict[Block, list[Block]] = {}
        self.blocks = self._reverse_postorder()
        """The reachable blocks, in reverse postorder."""
        self.order = {block: index for index, block in enumerate(self.blocks)}
        self.predecessors: dict[Block, list[Block]] = {block: [] for block in self.blocks}
        for block in self.blocks:
            for successor in self.successors[block]:
                self.predecessors[successor].append(block)

    def _reverse_postorder(self) -> list[Block]:
        entry, successors = self.function.entry, self.successors
        successors[entry] = entry.successors
        postorder, stack = [], [(entry, iter(successors[entry]))]
        while stack:
            block, pending = stack[-1]
            for each in pending:
                if each not in successors:
                    successors[each] = each.successors
                    stack.append((each, iter(successors[each])))
                    break
            else:
                postorder.append(block)
                stack.pop()
        return postorder[::-1]

    @cached_property
    def edges(self) -> list[tuple[Block, Block]]:
        return [(block, successor) for block in self.blocks for successor in self.successors[block]]

    @cached_property
    def _graph(self) -> "rustworkx.PyDiGraph[None, None]":
        graph: rustworkx.PyDiGraph[None, None] = rustworkx.PyDiGraph()
        graph.add_nodes_from([None] * len(self.blocks))
        graph.add_edges_from_no_data(
            [(self.order[source], self.order[target]) for source, target in self.edges]
        )
        return graph

    @cached_property
    def immediate_dominator(self) -> dict[Block, Block]:
        """The immediate dominator of every block but the entry."""
        parents = rustworkx.immediate_dominators(self._graph, 0)
        return {block: self.blocks[parents[index]] for index, block in enumerate(self.blocks) if index}

    @cached_property
    def _subtrees(self) -> dict[Block, range]:
        """The preorder numbers of each block's subtree in the dominator tree."""
        sizes = dict.fromkeys(self.blocks, 1)
        for block in reversed(self.blocks[1:]):
            sizes[self.immediate_dominator[block]] += sizes[block]
        spans, free = {self.blocks[0]: range(len(self.blocks))}, {self.blocks[0]: 1}
        for block in self.blocks[1:]:
            parent = self.immediate_dominator[block]
            spans[block] = range(free[parent], free[parent] + sizes[block])
            free[block], free[parent] = spans[block].start + 1, spans[block].stop
        return spans

    def dominates(self, first: Block, second: Block) -> bool:
        return self._subtrees[second].start in self._subtrees[first]

    def is_available(self, value: Value, place: Instruction) -> bool:
        """Whether an instruction put before `place` may use the value."""
        if not isinstance(value, Instruction):
            return True
        if value.opcode == "invoke":
            normal = value.successors[0]
            return len(self.predecessors[normal]) == 1 and self.dominates(normal, place.block)
        if value.block is not place.block:
            return self.dominates(value.block, place.block)
        return next(each for each in place.block if each is place or each is value) is not place

    @cached_property
    def _frontiers(self) -> dict[int, set[int]]:
        return rustworkx.dominance_frontiers(self._graph, 0)

    def iterated_frontier(self, blocks: Iterable[Block]) -> set[Block]:
        """The iterated dominance frontier: the blocks where definitions in these blocks meet."""
        found: set[int] = set()
        pending = [self.order[block] for block in blocks if block in self.order]
        while pending:
            new = self._frontiers[pending.pop()] - found
            found |= new
            pending += new
        return {self.blocks[index] for index in found}


def closure(starts: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> dict[T, None]:
    """The starts and all that can be reached from them, in the order of a depth-first search."""
    found: dict[T, None] = {}
    pending = list(starts)
    while pending:
        if (each := pending.pop()) not in found:
            found[each] = None
            pending += neighbours(each)
    return found
