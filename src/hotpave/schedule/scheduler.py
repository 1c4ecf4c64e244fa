"""Schedules a function: its loops from the inside out, then the rest in acyclic regions."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

from hotpave.schedule import placement
from hotpave.schedule.extraction import commit, extract
from hotpave.schedule.flow import Block, Function, compute_liveness, reverse_postorder
from hotpave.schedule.loops import Loop, find_loops
from hotpave.schedule.machine import Machine
from hotpave.schedule.model import Transformation
from hotpave.schedule.packing import Strip
from hotpave.schedule.search import Search

LARGEST_REGION = 300  # instructions, and a block counts as one more
LEAST_SHARE = 0.03  # of the seed's count, for an edge that a region grows along
LEAST_REPEATS = 0.3  # of a header's count; a loop that repeats less is scheduled like straight code
RARE_ENTRANCE = 0.05
LEAST_PASSES_TO_DUPLICATE = 3  # only code that is hot enough for so many is worth its size twice
MOST_EFFORT = 30_000  # for one region


@dataclass(frozen=True)
class Options:
    allowed: frozenset[Transformation] = frozenset(Transformation)
    # Instructions that may be scheduled on trial, for each instruction that a region executes.
    effort: float = 0.0
    # A region that executes fewer instructions is only cut into packets.
    least_executed: float = 0.0


def schedule_function(machine: Machine, function: Function, options: Options) -> list[Strip]:
    for block in function.blocks():
        _cut(block)
    blocks = function.blocks()
    compute_liveness(blocks)
    anchors = set(function.anchors)
    loops, rest = find_loops(blocks)
    for loop in loops:
        rest += _schedule_loop(machine, loop, anchors, options)
    waiting = dict.fromkeys(block for block in rest if block not in anchors)
    tails: list[Block] = []
    for seed in sorted(waiting, key=lambda block: -block.count):
        if seed in waiting:
            tails += _schedule_region(machine, _grow(seed, waiting), None, options)[0]
    waiting = dict.fromkeys(tails)
    for seed in tails:
        if seed in waiting:
            _schedule_region(machine, _grow(seed, waiting), None, replace(options, effort=0.0))
    return placement.place(machine, function)


def _cut(block: Block) -> None:
    """Cuts a block that is too long for one region."""
    while len(block.nodes) >= LARGEST_REGION:
        tail = Block(block.count)
        for node in block.nodes[-LARGEST_REGION * 2 // 3 :]:
            tail.append(node.instruction, node.location)
        del block.nodes[-len(tail.nodes) :]
        for successor, odds in zip(block.successors, block.odds, strict=True):
            successor.predecessors.remove(block)
            tail.link(successor, odds)
        block.successors, block.odds = [], []
        block.link(tail)


def _schedule_loop(machine: Machine, loop: Loop, anchors: set[Block], options: Options) -> list[Block]:
    """Returns the blocks that are left to the code around the loop. Its scheduled body is a barrier there."""
    blocks = loop.own + [
        each for inner in loop.inner for each in _schedule_loop(machine, inner, anchors, options)
    ]
    waiting = dict.fromkeys(block for block in blocks if block not in anchors)
    header = loop.header
    if header not in waiting:
        return list(waiting)
    members = _grow(header, waiting)
    repeats = sum(block.flow_to(header) for block in members)
    outside = set(header.predecessors) - set(members)
    if repeats < LEAST_REPEATS * header.count or not outside:
        return members + list(waiting)
    tail, around = _schedule_region(machine, members, header, options)
    return [*tail, *around, *waiting]


def _grow(seed: Block, waiting: dict[Block, None]) -> list[Block]:
    """Takes blocks out of `waiting`, along the most frequent edges first."""
    members: list[Block] = []
    size, tie = 0, count()
    frontier = [(0.0, next(tie), seed)]
    while frontier:
        block = heapq.heappop(frontier)[2]
        if block not in waiting or (members and size + len(block.nodes) >= LARGEST_REGION):
            continue
        del waiting[block]
        members.append(block)
        size += len(block.nodes) + 1
        edges = [(block.flow_to(each), each) for each in block.successors]
        edges += [(each.flow_to(block), each) for each in block.predecessors]
        for flow, neighbour in edges:
            if flow >= LEAST_SHARE * seed.count:
                heapq.heappush(frontier, (-flow, next(tie), neighbour))
    return members


def _reachable(members: Sequence[Block]) -> list[Block]:
    """An earlier region may have found that the branch which led to some of them is never taken."""
    inside = set(members)
    entered = [block for block in members if not inside.issuperset(block.predecessors)]
    reached = set(reverse_postorder(entered, inside.__contains__))
    for block in inside - reached:
        for successor in block.successors:
            successor.predecessors.remove(block)
        block.successors, block.odds = [], []
    return [block for block in members if block in reached]


def _schedule_region(
    machine: Machine, members: Sequence[Block], header: Block | None, options: Options
) -> tuple[list[Block], list[Block]]:
    """Returns the old blocks that remain as a tail, and the new ones that lie outside the loop."""
    members = _reachable(members)
    header = header if header in members else None
    size = sum(len(block.nodes) for block in members)
    executed = sum(block.count * len(block.nodes) for block in members)
    if executed <= options.least_executed:
        return [], list(members)
    effort = min(options.effort * executed, MOST_EFFORT)
    duplicates = Transformation.DUPLICATION in options.allowed and effort > LEAST_PASSES_TO_DUPLICATE * size
    rare = RARE_ENTRANCE if duplicates and all(block.can_be_copied for block in members) else 0.0
    region = Search(extract(machine, members, header, rare), options.allowed, effort).run()
    order, repeated = region.order(), {region.header}
    for block in reversed(order):
        if block not in region.entries and not repeated.isdisjoint(block.successors):
            repeated.add(block)
    return commit(region, members), [block for block in order if block not in repeated]
