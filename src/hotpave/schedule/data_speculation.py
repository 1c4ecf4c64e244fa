"""Moves a load above a store that it may depend on, and checks the addresses.

    *a = x                  y = *b
    y = *b         =>       *a = x
                            if (a == b) y = *b      (in a block of its own)

What needs `y` can then move up too: bookkeeping repeats it after the reload.
"""

from hotpave.schedule import motion
from hotpave.schedule.flow import Block, Node
from hotpave.schedule.machine import Instruction, Kind, share_memory, union
from hotpave.schedule.region import Region

ODDS_OF_OVERLAP = 0.002  # a guess; the finished function is measured against LLVM's
LEAST_HEIGHT = 4  # cycles of the load's critical path for which a check can pay


def speculate_loads(region: Region) -> None:
    order, graph = region.order(), region.graph
    graph.weigh(order)
    loads = [node for block in order for node in block.nodes if node.instruction.loads]
    urgent = [node for node in loads if graph.height(node, 0) >= LEAST_HEIGHT]
    checked: set[Node] = set()
    for load in urgent:
        store = _store_in_the_way(load)
        if store and store not in checked and _rewrite(region, load, store):
            checked.add(store)
            region.recompute_liveness()


def _store_in_the_way(node: Node) -> Node | None:
    """The nearest store that the load may depend on, if the load's address is known there."""
    load = node.instruction
    if not (load.removable and load.address and load.defs == load.target) or load.guard:
        return None
    for other in reversed(node.block.nodes[: node.block.nodes.index(node)]):
        above = other.instruction
        if above.kind is not Kind.PLAIN or above.defs & load.uses:
            return None
        if share_memory(above, load):
            return other if _comparable(load, above) else None
    return None


def _comparable(load: Instruction, store: Instruction) -> bool:
    """Accesses are aligned, so two of one size overlap just if their addresses are equal."""
    if not (load.address and store.address and store.access) or store.access.ordered:
        return False
    bases = load.address.base, store.address.base
    in_registers = all(isinstance(base, int) for base in bases) and bases[0] != bases[1]
    return in_registers and load.address.size == store.address.size


def _rewrite(region: Region, node: Node, store: Node) -> bool:
    block, machine, load = node.block, region.machine, node.instruction
    assert load.address and store.instruction.address
    index = block.nodes.index(store)
    between = [each.instruction for each in block.nodes[index : block.nodes.index(node)]]
    taken = block.live_before(index) | union(each.defs | each.uses for each in between)
    early: Instruction | None = load
    if load.target & taken:
        register = next((each for each in machine.registers_like(load.target) if not each & taken), None)
        early = motion.renamed(machine, load, register) if register else None
    test = machine.equality_test(load.address, store.instruction.address, ~taken)
    if early is None or not test:
        return False
    if early is load:
        region.remove(node)
    else:
        region.replace(node, machine.copy(load.target, early.target))
    rest, reload = Block(block.count), Block(block.count * ODDS_OF_OVERLAP)
    for later in block.nodes[index + 1 :]:
        region.move_to_end(later, rest)
    for offset, instruction in enumerate((*test, early)):
        region.insert(block, index + offset, instruction, node.location)
    region.append(block, machine.branch(test[-1].defs), node.location)
    region.append(reload, early, node.location)
    region.set_successors(rest, block.successors, block.odds)
    region.set_successors(reload, [rest], [1.0])
    region.set_successors(block, [reload, rest], [ODDS_OF_OVERLAP, 1 - ODDS_OF_OVERLAP])
    return True
