"""Longer stretches without joins for the fence: tail duplication and unrolling within a region."""

from hotpave.schedule.flow import Block
from hotpave.schedule.region import NEVER, Region


def duplicate_tails(region: Region, least_share: float, budget: int) -> None:
    """Gives each edge into a join its own copy, if it has that share of the region's hottest block."""
    order = region.order()
    least = least_share * max(block.count for block in order)
    for join in order:
        if join is region.header or not join.can_be_copied:
            continue
        ranked = sorted(dict.fromkeys(join.predecessors), key=lambda each: -each.flow_to(join))
        for block in ranked[:-1]:
            if block.flow_to(join) >= least and len(join.nodes) <= budget:
                budget -= len(join.nodes)
                twin = _copy(region, join, block.flow_to(join))
                region.set_successors(twin, join.successors, join.odds)
                block.redirect(join, twin)
    region.recompute_liveness()


def unroll(region: Region) -> None:
    """Twice. Both copies keep their exits, so no trip count is needed."""
    header = region.header
    body = [block for block in region.order() if block not in region.entries]
    if header is None or not all(block.can_be_copied for block in body):
        return
    reached = {header}
    for block in body:
        if block in reached:
            reached.update(block.successors)
    twins = {block: _copy(region, block, block.count / 2) for block in body if block in reached}
    for block, twin in twins.items():
        successors = [each if each is header else twins.get(each, each) for each in block.successors]
        region.set_successors(twin, successors, block.odds)
        block.redirect(header, twins[header])
    _recount(region, header)
    region.recompute_liveness()


def _copy(region: Region, block: Block, count: float) -> Block:
    twin = Block(max(NEVER, count), live_in=block.live_in, pending=block.pending)
    block.count = max(NEVER, block.count - count)
    for node in block.nodes:
        region.append(twin, node.instruction, node.location)
    return twin


def _recount(region: Region, header: Block) -> None:
    """Solves for the header's count, on which the flow into it depends linearly."""
    halved = header.count
    region.recount(0.0)
    constant = header.inflow
    region.recount(halved)
    slope = (header.inflow - constant) / halved
    region.recount(min(2 * halved, max(halved, constant / max(1 - slope, NEVER))))
