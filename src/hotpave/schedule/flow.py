"""Control-flow graphs of machine instructions, and which registers are live in them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from hotpave.schedule.machine import Instruction, Kind, Registers, Timings


@dataclass(eq=False, slots=True)
class Node:
    """An instruction at one place in the program."""

    instruction: Instruction
    block: "Block"
    location: str = ""  # in the source, for the debugger


@dataclass(eq=False, slots=True, repr=False)
class Block:
    """Its nodes always mean what they would one after another; packets are formed last."""

    count: float = 0.0  # how often it runs
    nodes: list[Node] = field(default_factory=list)
    successors: list["Block"] = field(default_factory=list)
    odds: list[float] = field(default_factory=list)  # of each successor
    predecessors: list["Block"] = field(default_factory=list)  # once for each edge
    live_in: Registers = 0
    pending: Timings = ()  # what its last schedule left in the pipeline

    def append(self, instruction: Instruction, location: str = "") -> None:
        self.nodes.append(Node(instruction, self, location))

    def link(self, successor: "Block", odds: float = 1.0) -> None:
        self.successors.append(successor)
        self.odds.append(odds)
        successor.predecessors.append(self)

    def twin(self) -> "Block":
        """A copy without edges."""
        twin = Block(self.count, live_in=self.live_in, pending=self.pending)
        twin.nodes = [Node(node.instruction, twin, node.location) for node in self.nodes]
        return twin

    def redirect(self, old: "Block", new: "Block") -> None:
        for index, successor in enumerate(self.successors):
            if successor is old:
                self.successors[index] = new
                old.predecessors.remove(self)
                new.predecessors.append(self)

    def flow_to(self, successor: "Block") -> float:
        edges = zip(self.successors, self.odds, strict=True)
        return self.count * sum(odds for target, odds in edges if target is successor)

    @property
    def inflow(self) -> float:
        return sum(each.flow_to(self) for each in dict.fromkeys(self.predecessors))

    @property
    def can_be_copied(self) -> bool:
        """An unknown instruction may define a label."""
        return all(node.instruction.kind not in (Kind.BARRIER, Kind.SWITCH) for node in self.nodes)

    @property
    def branch(self) -> Instruction | None:
        if self.nodes and self.nodes[-1].instruction.kind is Kind.BRANCH:
            return self.nodes[-1].instruction
        return None

    @property
    def is_switch(self) -> bool:
        """Whether it ends in an indirect jump."""
        last = self.nodes[-1].instruction if self.nodes else None
        return last is not None and last.kind is Kind.SWITCH

    @property
    def live_out(self) -> Registers:
        live = 0
        for successor in self.successors:
            live |= successor.live_in
        return live

    def live_before(self, index: int) -> Registers:
        live = self.live_out
        for node in reversed(self.nodes[index:]):
            instruction = node.instruction
            live = live & ~instruction.defs | instruction.uses
        return live

    def live_points(self) -> list[Registers]:
        """What is live before each node, and at the end."""
        points = [self.live_out]
        for node in reversed(self.nodes):
            points.append(points[-1] & ~node.instruction.defs | node.instruction.uses)
        return points[::-1]


@dataclass(eq=False)
class Function:
    name: str
    # Empty blocks that stay as they are: the start, then one for each target of a jump table.
    anchors: list[Block]

    def blocks(self) -> list[Block]:
        return reverse_postorder(self.anchors[:1])


def update_liveness(changed: Iterable[Block]) -> list[Block]:
    """Propagates from the blocks to their predecessors. Returns those whose `live_in` changed."""
    waiting, touched = dict.fromkeys(changed), []
    while waiting:
        block, _ = waiting.popitem()
        live = block.live_before(0)
        if live != block.live_in:
            block.live_in = live
            touched.append(block)
            waiting.update(dict.fromkeys(block.predecessors))
    return touched


def compute_liveness(blocks: Sequence[Block]) -> None:
    for block in blocks:
        block.live_in = 0
    update_liveness(blocks)


def reverse_postorder(roots: Iterable[Block], follows: Callable[[Block], bool] = bool) -> list[Block]:
    """A block's likeliest successor comes right after it where it can."""

    def successors(block: Block) -> list[Block]:
        ranked = sorted(range(len(block.odds)), key=block.odds.__getitem__, reverse=True)
        return [block.successors[index] for index in ranked if follows(block.successors[index])]

    order: list[Block] = []
    seen: set[Block] = set()
    for root in roots:
        stack = [] if root in seen else [(root, successors(root))]
        seen.add(root)
        while stack:
            remaining = stack[-1][1]
            if not remaining:
                order.append(stack.pop()[0])
            elif (successor := remaining.pop()) not in seen:
                seen.add(successor)
                stack.append((successor, successors(successor)))
    return order[::-1]


def past_empty(block: Block) -> Block:
    """The first block with an instruction that control reaches from the top of this one."""
    seen = set()
    while not block.nodes and block.successors and block not in seen:
        seen.add(block)
        block = block.successors[0]
    return block
