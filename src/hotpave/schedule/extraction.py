"""Takes a region out of a function, and puts the scheduled one back."""

from collections.abc import Sequence

from hotpave.schedule.flow import Block, reverse_postorder
from hotpave.schedule.machine import Machine
from hotpave.schedule.region import NEVER, Region


def extract(machine: Machine, members: Sequence[Block], header: Block | None, rare: float = 0.0) -> Region:
    """Edges that would close any cycle but the header's leave the region and enter it again.

    A side entrance that brings less than the share `rare` of a block's runs is left out. It goes on leading
    to the old blocks, which makes them the region's duplicated tail.
    """
    inside = set(members)
    roots = [header, *members] if header else members
    order = reverse_postorder(roots, lambda block: block in inside and block is not header)
    rank = {block: index for index, block in enumerate(order)}
    twins = {block: block.twin() for block in order}
    stubs: dict[Block, Block] = {}
    entries: dict[Block, Block] = {}

    def stays_inside(block: Block, successor: Block) -> bool:
        return (
            block in inside and successor in inside and (successor is header or rank[block] < rank[successor])
        )

    for block in order:
        for successor, odds in zip(block.successors, block.odds, strict=True):
            if not stays_inside(block, successor) and successor not in stubs:
                stubs[successor] = Block(successor.count, live_in=successor.live_in)
            twins[block].link((twins if stays_inside(block, successor) else stubs)[successor], odds)
        outside = [each for each in dict.fromkeys(block.predecessors) if not stays_inside(each, block)]
        flow = sum(each.flow_to(block) for each in outside)
        is_side = block is not header and any(stays_inside(each, block) for each in block.predecessors)
        if outside and not (is_side and flow < rare * block.count):
            entry = Block(max(NEVER, flow), live_in=block.live_in)
            entry.pending = max(outside, key=lambda each: each.flow_to(block)).pending
            entry.link(twins[block])
            entries[entry] = block
    region = Region(machine, entries, {stub: real for real, stub in stubs.items()}, header and twins[header])
    if rare:
        region.recount(header.count if header else 0.0)
    return region


def commit(region: Region, members: Sequence[Block]) -> list[Block]:
    """Puts the region in place of its members. Returns those that side entrances still lead to."""
    for stub, real in region.exits.items():
        for block in dict.fromkeys(stub.predecessors):
            block.redirect(stub, real)
    inside, replaced = set(members), set(region.entries.values())
    entered = [
        block for block in members if block not in replaced and not inside.issuperset(block.predecessors)
    ]
    tail = reverse_postorder(entered, lambda block: block in inside and block not in replaced)
    for block in inside.difference(tail):
        for successor in block.successors:
            successor.predecessors.remove(block)
    for entry, member in region.entries.items():
        for block in dict.fromkeys(member.predecessors):
            block.redirect(member, entry)
    for block in tail:
        block.count = NEVER
    for block in tail:
        block.count = max(NEVER, block.inflow)
    return tail
