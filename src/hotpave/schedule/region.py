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

    def settle(self) -> list[Block]:
        """Brings liveness up to date. Returns the blocks that were edited or whose live-out changed."""
        edited, self._edited = list(self._edited), {}
        return edited + [each for block in update_liveness(edited) for each in block.predecessors]

    def recompute_liveness(self) -> None:
        """Unlike `settle`, this also notices what has died around the loop."""
        self._edited = {}
        compute_liveness(self.order())


def extract(machine: Machine, members: Sequence[Block], header: Block | None) -> Region:
    """Edges that would close any cycle but the header's leave the region and enter it again."""
    inside = set(members)
    order = reverse_postorder(
        [header, *members] if header else members, lambda b: b in inside and b != header
    )
    rank = {block: index for index, block in enumerate(order)}
    twins = {block: block.twin() for block in order}
    stubs: dict[Block, Block] = {}

    def stays_inside(block: Block, successor: Block) -> bool:
        return (
            block in inside and successor in inside and (successor is header or rank[block] < rank[successor])
        )

    entries = {}
    for block in order:
        for successor, odds in zip(block.successors, block.odds, strict=True):
            if stays_inside(block, successor):
                twins[block].link(twins[successor], odds)
                continue
            if successor not in stubs:
                stubs[successor] = Block(successor.count, live_in=successor.live_in)
            twins[block].link(stubs[successor], odds)
        if outside := [each for each in dict.fromkeys(block.predecessors) if not stays_inside(each, block)]:
            entry = Block(max(NEVER, sum(each.flow_to(block) for each in outside)), live_in=block.live_in)
            entry.pending = max(outside, key=lambda each: each.flow_to(block)).pending
            entry.link(twins[block])
            entries[entry] = block
    exits = {stub: real for real, stub in stubs.items()}
    return Region(machine, entries, exits, header and twins[header])


def commit(region: Region, members: Sequence[Block]) -> list[Block]:
    """Puts the region in place of the members that it was extracted from, and returns its blocks."""
    order = region.order()
    for block in members:
        for successor in block.successors:
            successor.predecessors.remove(block)
    for stub, real in region.exits.items():
        for block in dict.fromkeys(stub.predecessors):
            block.redirect(stub, real)
    for entry, member in region.entries.items():
        for block in dict.fromkeys(member.predecessors):
            block.redirect(member, entry)
    return order
