"""Orders packed blocks so that few jumps need a packet of their own, and keeps branches within reach."""

import heapq
from collections.abc import Sequence
from itertools import accumulate

from hotpave.schedule.flow import Block, Function, compute_liveness, past_empty
from hotpave.schedule.machine import Guard, Kind, Machine
from hotpave.schedule.packing import Exit, Group, Strip, pack


def choose_fallthroughs(
    machine: Machine, strips: dict[Block, Strip], first: Block | None
) -> dict[Block, Block]:
    """Returns what follows each block. Of a strip's `exits` only that one is left; its groups take the rest."""

    def saving(edge: tuple[Strip, Exit]) -> tuple[float, float]:
        strip, way = edge
        return 0.0 if strip.with_jump else min(each.flow for each in strip.exits), way.flow

    following: dict[Block, Block] = {}
    other_end: dict[Block, Block] = {}  # of each chain, from its head and from its tail
    entered = {first}
    edges = [(strip, way) for strip in strips.values() for way in strip.exits]
    for strip, way in sorted(edges, key=saving, reverse=True):
        head, tail = other_end.get(strip.block, strip.block), other_end.get(way.target, way.target)
        if strip.block not in following and way.target not in entered and head is not way.target:
            following[strip.block] = way.target
            entered.add(way.target)
            other_end[head], other_end[tail] = tail, head
    for block, strip in strips.items():
        _add_jumps(machine, strip, following.get(block))
    return following


def _add_jumps(machine: Machine, strip: Strip, next_block: Block | None) -> None:
    falling = [each for each in strip.exits if each.target is next_block][:1]
    taken = sorted((each for each in strip.exits if each not in falling), key=lambda each: -each.flow)
    strip.exits = falling
    if taken and taken[0].sense is not None:
        strip.groups[-1].exits.append(taken.pop(0))
    if taken and strip.with_jump:
        strip.groups[-1].packet = strip.with_jump
        strip.groups[-1].exits.append(taken[0]._replace(sense=None))
    elif taken:
        strip.groups.append(_jump(machine, taken[0]))


def _jump(machine: Machine, way: Exit) -> Group:
    packet = machine.packet((machine.jump,), 0)
    assert packet is not None
    return Group([], 0, packet, [way._replace(sense=None)])


def place(machine: Machine, function: Function) -> list[Strip]:
    compute_liveness(function.blocks())
    _use_conditional_returns(machine, function)
    blocks = function.blocks()
    first = past_empty(function.anchors[0])
    while True:
        strips = pack(machine, blocks, function.anchors)
        order = _chain_order(strips, choose_fallthroughs(machine, strips, first), first)
        too_far = _add_trampolines(machine, order)
        if not too_far:
            return order
        for node in (node for group in too_far for node in group.nodes):
            if node.instruction.kind is Kind.BRANCH:
                node.instruction = machine.branch(node.instruction.reads, far=True)


def _use_conditional_returns(machine: Machine, function: Function) -> None:
    """A branch to a lone return can be that return, where the other side is sure to follow it."""
    strips = pack(machine, function.blocks(), function.anchors)
    following = choose_fallthroughs(machine, strips, past_empty(function.anchors[0]))
    for block, strip in strips.items():
        if not block.branch or len((last := strip.groups[-1]).exits) != 1 or block not in following:
            continue
        target, flow, sense = last.exits[0]
        if len(target.nodes) != 1 or target.successors or sense is None:
            continue
        leave = machine.conditional_return(target.nodes[0].instruction, Guard(block.branch.reads, sense))
        others = tuple(node.instruction for node in last.nodes[:-1])
        if leave and machine.packet((*others, leave), block.live_out):
            block.nodes[-1].instruction = leave
            block.successors.pop(not sense).predecessors.remove(block)
            block.odds = [1 - flow / block.count]
            target.count = max(0.0, target.count - flow)


def _chain_order(strips: dict[Block, Strip], following: dict[Block, Block], first: Block) -> list[Strip]:
    """Next comes the chain that is most often jumped to from those before it."""
    heads = {}
    for head in strips.keys() - following.values():
        member: Block | None = head
        while member:
            heads[member], member = head, following.get(member)
    blocks = list(strips)
    number = {block: index for index, block in enumerate(blocks)}
    waiting = [(-float("inf") if block is first else 0.0, number[block]) for block in blocks]
    heapq.heapify(waiting)
    order: dict[Block, Strip] = {}
    while waiting:
        member = heads[blocks[heapq.heappop(waiting)[1]]]
        while member and member not in order:
            order[member] = strips[member]
            for way in (way for group in strips[member].groups for way in group.exits):
                heapq.heappush(waiting, (-way.flow, number[way.target]))
            member = following.get(member)
    return list(order.values())


def _add_trampolines(machine: Machine, order: list[Strip]) -> list[Group]:
    """Sends unlikely branches that are too short through a jump nearby. Returns the other short ones."""
    trampolines: set[Block] = set()
    while True:
        starts = [0, *accumulate(sum(group.packet.size for group in strip.groups) for strip in order)]
        wanted, too_far = [], []
        for strip, group, at, index in _out_of_reach(order, starts):
            way = group.exits[index]
            gaps = [gap for gap in range(1, len(order) + 1) if not order[gap - 1].exits]
            gap = min(gaps, key=lambda gap: abs(starts[gap] - at))
            near = abs(starts[gap] - at) < 0.8 * (group.packet.reach or 0)
            if near and way.flow < strip.block.count / 2 and way.target not in trampolines:
                wanted.append((gap, group, index))
            else:
                too_far.append(group)
        if too_far or not wanted:
            return too_far
        for gap, group, index in sorted(wanted, key=lambda each: -each[0]):
            way = group.exits[index]
            block = Block(way.flow)
            trampolines.add(block)
            order.insert(gap, Strip(block, [_jump(machine, way)], []))
            group.exits[index] = way._replace(target=block)


def _out_of_reach(order: Sequence[Strip], starts: list[int]) -> list[tuple[Strip, Group, int, int]]:
    """Each with the packet's address and the number of the exit."""
    address = {strip.block: start for strip, start in zip(order, starts, strict=False)}
    found = []
    for strip in order:
        at = address[strip.block]
        for group in strip.groups:
            reach = group.packet.reach
            for index, way in enumerate(group.exits):
                if reach and way.sense is not None and abs(address[way.target] - at) > reach:
                    found.append((strip, group, at, index))
            at += group.packet.size
    return found
