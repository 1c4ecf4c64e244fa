"""Clears up between passes: dead code, needless copies, empty blocks and branches that decide nothing."""

from hotpave.schedule import guards, webs
from hotpave.schedule.copies import propagate
from hotpave.schedule.flow import Block, Node
from hotpave.schedule.machine import Kind, share_memory
from hotpave.schedule.model import Transformation
from hotpave.schedule.region import Region
from hotpave.schedule.strategy import Strategy


def tidy(region: Region, strategy: Strategy) -> None:
    guards.drop_known_tests(region)
    _simplify_flow(region)
    guards.join_opposites(region)
    remove_dead_code(region)
    for node in _copies(region):
        propagate(region, node, only_if_it_dies=True)
    remove_dead_code(region)
    if Transformation.RENAMING in strategy.allowed:
        for node in _copies(region):
            webs.coalesce(region, node)
    _simplify_flow(region)
    region.recompute_liveness()


def _copies(region: Region) -> list[Node]:
    return [node for block in region.order() for node in block.nodes if node.instruction.is_copy]


def remove_dead_code(region: Region) -> None:
    region.recompute_liveness()
    for block in reversed(region.order()):
        live = block.live_out
        for node in block.nodes[::-1]:
            instruction = node.instruction
            idle = instruction.is_copy and instruction.defs == instruction.reads
            if idle or (instruction.removable and not instruction.defs & live):
                region.remove(node)
            else:
                live = live & ~instruction.defs | instruction.uses
        region.settle()


def _simplify_flow(region: Region) -> None:
    for block in reversed(region.order()):
        if block.branch and block.successors[0] is block.successors[1]:
            region.remove(block.nodes[-1])
            region.set_successors(block, block.successors[:1], [1.0])
        if len(block.successors) != 1 or block.is_switch:
            continue
        successor = block.successors[0]
        if successor.predecessors == [block] and successor not in region.exits and successor != region.header:
            _absorb(region, block, successor)
        elif not block.nodes and block not in region.entries and block is not region.header:
            for predecessor in dict.fromkeys(block.predecessors):
                predecessor.redirect(block, successor)
            region.set_successors(block, [], [])


def _absorb(region: Region, block: Block, successor: Block) -> None:
    for node in successor.nodes[:]:
        region.move_to_end(node, block)
    region.set_successors(block, successor.successors, successor.odds)
    region.set_successors(successor, [], [])
    block.pending = successor.pending


def sink(region: Region) -> None:
    """Moves what only the unlikely exits of a trace need onto those exits."""
    for block in reversed(region.order()):
        for node in block.nodes[::-1]:
            exits = _exits_needing(region, node) if node.instruction.removable else None
            if exits and sum(source.count * source.odds[edge] for source, edge in exits) < block.count / 3:
                for source, edge in exits:
                    region.append(region.split_edge(source, edge), node.instruction, node.location)
                region.remove(node)
                region.settle()


def _exits_needing(region: Region, node: Node) -> list[tuple[Block, int]] | None:
    """Where its result is live beside the likeliest path, if the node can move down to all of them."""
    instruction, block = node.instruction, node.block
    passed, exits = block.nodes[block.nodes.index(node) + 1 :], []
    while True:
        for other in (each.instruction for each in passed):
            clash = other.defs & (instruction.defs | instruction.uses) or other.uses & instruction.defs
            if clash or other.kind not in (Kind.PLAIN, Kind.BRANCH) or share_memory(instruction, other):
                return None
        if not block.branch:
            return None
        likely = int(block.odds[1] > block.odds[0])
        if block.successors[1 - likely].live_in & instruction.defs:
            exits.append((block, 1 - likely))
        block = block.successors[likely]
        if not block.live_in & instruction.defs:
            return exits
        if len(block.predecessors) > 1 or block in region.exits:
            return None
        passed = block.nodes
