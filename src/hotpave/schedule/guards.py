"""What is known of predicates, and the simplifications that follow from it."""

from hotpave.schedule.flow import Block, Node
from hotpave.schedule.machine import Guard, Instruction, Machine, Register
from hotpave.schedule.region import Region

FARTHEST = 16  # blocks that are looked at


def known_at_top(block: Block, predicate: Register) -> bool | None:
    """The predicate's value, if a branch on it leads here with no join and no new value on the way."""
    for _ in range(FARTHEST):
        if len(block.predecessors) != 1:
            break
        below, block = block, block.predecessors[0]
        if block.branch and block.branch.reads == predicate:
            return block.successors[0] is below
        if _changes(block, predicate):
            break
    return None


def known_on_edge(block: Block, edge: int, predicate: Register) -> bool | None:
    if block.branch and block.branch.reads == predicate:
        return edge == 0
    return None if _changes(block, predicate) else known_at_top(block, predicate)


def _changes(block: Block, predicate: Register) -> bool:
    return any(node.instruction.defs & predicate for node in block.nodes)


def decided(machine: Machine, instruction: Instruction, known: Guard) -> Instruction | None:
    """The instruction where `known` holds; None if it does nothing there."""
    if instruction.guard == known:
        return machine.guarded(instruction, None, False)
    return None if instruction.guard == known.inverted() else instruction


def drop_known_tests(region: Region) -> None:
    """Duplication and code motion leave guards and branches whose outcome an earlier branch has fixed."""
    for block in region.order():
        changed = 0
        for node in block.nodes[:]:
            instruction = node.instruction
            tested = instruction.reads if instruction is block.branch else 0
            tested = instruction.guard.predicate if instruction.guard else tested
            if tested & ~changed and (value := known_at_top(block, tested)) is not None:
                _decide(region, node, Guard(tested, value))
            changed |= instruction.defs


def _decide(region: Region, node: Node, known: Guard) -> None:
    block = node.block
    if node.instruction is block.branch:
        region.remove(node)
        dropped = block.successors[known.sense]
        region.set_successors(block, [block.successors[not known.sense]], [1.0])
        region.drop_if_unreachable(dropped)
    elif form := decided(region.machine, node.instruction, known):
        region.replace(node, form)
    else:
        region.remove(node)


def join_opposites(region: Region) -> None:
    """`if (p) r = a; if (!p) r = b` needs no old value of r, and may be one instruction."""
    for block in region.order():
        for second in block.nodes[:]:
            if first := _opposite_before(second):
                between = block.nodes[block.nodes.index(first) + 1 : block.nodes.index(second)]
                movable = not any(node.instruction.defs & first.instruction.reads for node in between)
                if movable and (select := region.machine.select(first.instruction, second.instruction)):
                    region.remove(first)
                    region.replace(second, select)
                elif total := region.machine.guarded(first.instruction, first.instruction.guard, False):
                    region.replace(first, total)


def _opposite_before(node: Node) -> Node | None:
    second = node.instruction
    if not (second.guard and second.partial and second.defs == second.target) or second.reads & second.defs:
        return None
    for other in reversed(node.block.nodes[: node.block.nodes.index(node)]):
        first = other.instruction
        if first.guard == second.guard.inverted() and first.defs == first.target == second.defs:
            return other
        if (first.defs | first.uses) & second.defs or first.defs & second.guard.predicate:
            return None
    return None
