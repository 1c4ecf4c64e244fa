"""Moves a load above a store that it may depend on, and checks the addresses.

    *a = x                  y = *b
    y = *b         =>       *a = x
                            if (a == b) y = *b      (in a block of its own)

What needs `y` can then move up too: bookkeeping repeats it after the reload.
"""

from hotpave.schedule.flow import Block, Node
from hotpave.schedule.machine import Instruction, Kind, share_memory
from hotpave.schedule.region import Region

ODDS_OF_OVERLAP = 0.02  # a guess; the finished function is measured against LLVM's


def speculate_loads(region: Region) -> None:
    """At most one load in each block: the one with the longest critical path."""
    order = region.order()
    region.graph.weigh(order)
    loads = [
        sorted((n for n in block.nodes if n.instruction.loads), key=lambda n: -region.graph.height(n, 0))
        for block in order
    ]
    for candidates in loads:
        for load in candidates:
            store = _store_in_the_way(load)
            if store and _rewrite(region, load, store):
                region.recompute_liveness()
                break


def _store_in_the_way(node: Node) -> Node | None:
    """The nearest store that the load may depend on, if nothing else keeps the load below it."""
    load = node.instruction
    if (
        not (load.removable and load.address and load.defs == load.target)
        or load.guard
        or load.defs & load.uses
    ):
        return None
    for other in reversed(node.block.nodes[: node.block.nodes.index(node)]):
        above = other.instruction
        if above.kind is not Kind.PLAIN or above.defs & (load.uses | load.defs) or above.uses & load.defs:
            return None
        if share_memory(load, above):
            return other if _comparable(load, above) else None
    return None


def _comparable(load: Instruction, store: Instruction) -> bool:
    """Accesses are aligned, so two of one size overlap just if their addresses are equal."""
    if not (load.address and store.address and store.access) or store.access.ordered or store.defs:
        return False
    bases = load.address.base, store.address.base
    in_registers = all(isinstance(base, int) for base in bases) and bases[0] != bases[1]
    return in_registers and load.address[1:] == store.address[1:]


def _rewrite(region: Region, load: Node, store: Node) -> bool:
    block, machine = load.block, region.machine
    index = block.nodes.index(store)
    assert load.instruction.address and store.instruction.address
    bases = int(load.instruction.address.base), int(store.instruction.address.base)
    test = machine.equality_test(*bases, free=~(block.live_before(index) | block.live_before(index + 1)))
    if test is None or not block.predecessors:
        return False
    rest, reload = Block(block.count), Block(block.count * ODDS_OF_OVERLAP)
    for node in block.nodes[index + 1 :]:
        region.remove(node)
        if node is not load:
            region.append(rest, node.instruction, node.location)
    region.insert(block, index, load.instruction, load.location)
    region.insert(block, index, test, load.location)
    region.append(block, machine.branch(test.defs), load.location)
    region.append(reload, load.instruction, load.location)
    region.set_successors(rest, block.successors, block.odds)
    region.set_successors(reload, [rest], [1.0])
    region.set_successors(block, [reload, rest], [ODDS_OF_OVERLAP, 1 - ODDS_OF_OVERLAP])
    return True
