"""A private copy of part of a function, to be scheduled and perhaps put in its place.

Control enters through empty entry blocks and leaves through stubs, so every edge that bookkeeping may
need lies inside. Without its back edges, which lead to the header, a region is acyclic.
"""

from collections.abc import Sequence

from hotpave.schedule.dependences import Graph
from hotpave.schedule.flow import Block, Node, compute_liveness, reverse_postorder, update_liveness
from hotpave.schedule.machine import Instruction, Machine

NEVER = 1e-9  # a count; no block has less, so that counts can be divided


class Region:
    def __init__(
        self, machine: Machine, entries: dict[Block, Block], exits: dict[Block, Block], header: Block | None
    ) -> None:
        """`entries` and `exits` map the region's own blocks to those of the function that they lead to."""
        self.machine, self.entries, self.exits, self.header = machine, entries, exits, header
        self.preheader = next((entry for entry in entries if header in entry.successors), None)
        self.graph = Graph(self.order(), header, self.preheader)
        self._edited: dict[Block, None] = {}

    def order(self) -> list[Block]:
        """Its blocks in topological order."""
        roots = [entry for entry in self.entries if entry is not self.preheader]
        roots += [block for block in (self.header, self.preheader) if block]
        return reverse_postorder(roots, lambda block: block is not self.header and block not in self.exits)

    def size(self) -> int:
        return sum(len(block.nodes) for block in self.order())

    def is_back_edge(self, block: Block, successor: Block) -> bool:
        return successor is self.header and block is not self.preheader

    def clone(self) -> "Region":
        order = self.order()
        twins = {block: block.twin() for block in (*order, *self.exits)}
        for block in order:
            for successor, odds in zip(block.successors, block.odds, strict=True):
                twins[block].link(twins[successor], odds)
        entries, exits = (
            {twins[own]: real for own, real in side.items()} for side in (self.entries, self.exits)
        )
        return Region(self.machine, entries, exits, self.header and twins[self.header])

    def insert(self, block: Block, index: int, instruction: Instruction, location: str = "") -> Node:
        node = Node(instruction, block, location)
        block.nodes.insert(index, node)
        self.graph.add(node)
        self.edited(block)
        return node

    def append(self, block: Block, instruction: Instruction, location: str = "") -> Node:
        return self.insert(block, len(block.nodes), instruction, location)

    def remove(self, node: Node) -> None:
        self.graph.remove(node)
        node.block.nodes.remove(node)
        self.edited(node.block)

    def replace(self, node: Node, instruction: Instruction) -> None:
        self.graph.remove(node)
        node.instruction = instruction
        self.graph.add(node)
        self.edited(node.block)

    def move_to_end(self, node: Node, block: Block) -> None:
        self.remove(node)
        node.block = block
        block.nodes.append(node)
        self.graph.add(node)
        self.edited(block)

    def edited(self, block: Block) -> None:
        self._edited[block] = None

    def on_edge(self, block: Block, index: int) -> Block:
        """A block whose end is reached just when the edge is taken."""
        if len(block.successors) == 1:
            return block
        return self.split_edge(block, index)

    def split_edge(self, block: Block, index: int) -> Block:
        successor = block.successors[index]
        middle = Block(max(NEVER, block.count * block.odds[index]), live_in=successor.live_in)
        middle.link(successor)
        successor.predecessors.remove(block)
        block.successors[index] = middle
        middle.predecessors.append(block)
        self.edited(block)
        return middle

    def set_successors(self, block: Block, successors: Sequence[Block], odds: Sequence[float]) -> None:
        edges = list(zip(successors, odds, strict=True))
        for successor in block.successors:
            successor.predecessors.remove(block)
        block.successors, block.odds = [], []
        for successor, share in edges:
            block.link(successor, share)
        self.graph.paths_changed()
        self.edited(block)

    def drop_if_unreachable(self, block: Block) -> None:
        if not block.predecessors:
            successors = block.successors
            self.set_successors(block, [], [])
            self._edited.pop(block)
            for successor in successors:
                self.drop_if_unreachable(successor)

    def recount(self, header_count: float) -> None:
        """Sets the counts that follow from those of the entries and the header, by the odds."""
        for block in self.order():
            if block is self.header:
                block.count = max(NEVER, header_count)
            elif block not in self.entries:
                block.count = max(NEVER, block.inflow)

    def settle(self) -> list[Block]:
        """Brings liveness up to date. Returns the blocks that were edited or whose live-out changed."""
        edited, self._edited = list(self._edited), {}
        return edited + [each for block in update_liveness(edited) for each in block.predecessors]

    def recompute_liveness(self) -> None:
        """Unlike `settle`, this also notices what has died around the loop."""
        self._edited = {}
        compute_liveness(self.order())
