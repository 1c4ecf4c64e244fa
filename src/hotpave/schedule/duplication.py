"""Larger joins-free stretches for the fence: tail duplication and unrolling within a region."""

from hotpave.schedule.flow import Block
from hotpave.schedule.machine import Kind
from hotpave.schedule.region import NEVER, Region


def duplicate_tails(region: Region, least_share: float, budget: int) -> None:
    """Gives each edge into a join its own copy, if it has that share of the region's hottest block."""
    order = region.order()
    least = least_share * max(block.count for block in order)
    for join in order:
        if join is region.header or not _can_copy(join):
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
    if header is None or not all(_can_copy(block) for block in body):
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
    _recount(region)
    region.recompute_liveness()


def _can_copy(block: Block) -> bool:
    """An unknown instruction may define a label."""
    return all(node.instruction.kind not in (Kind.BARRIER, Kind.SWITCH) for node in block.nodes)


def _copy(region: Region, block: Block, count: float) -> Block:
    twin = Block(max(NEVER, count), live_in=block.live_in, pending=block.pending)
    block.count = max(NEVER, block.count - count)
    for node in block.nodes:
        region.append(twin, node.instruction, node.location)
    return twin


def _recount(region: Region) -> None:
    """Solves for the counts that the entries' counts and the edges' odds give."""
    order = [block for block in region.order() if block not in region.entries]
    assert region.header is not None

    def flow_back(header_count: float) -> float:
        for block in order:
            inflow = sum(each.flow_to(block) for each in dict.fromkeys(block.predecessors))
            block.count = header_count if block is region.header else max(NEVER, inflow)
        return sum(each.flow_to(order_header) for each in dict.fromkeys(order_header.predecessors))

    order_header, before = region.header, region.header.count
    constant = flow_back(0.0)
    slope = (flow_back(before) - constant) / before
    flow_back(min(2 * before, max(before, constant / max(1 - slope, NEVER))))
