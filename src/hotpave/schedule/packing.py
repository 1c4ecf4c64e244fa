"""Cuts each block's sequence into packets. Whatever the passes did, only what is checked here is emitted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hotpave.model.errors import PassError
from hotpave.schedule.fences import pending_at
from hotpave.schedule.flow import Block, Node, past_empty
from hotpave.schedule.machine import Kind, Machine, Packet, Registers, Timings, advance, stall


class Exit(NamedTuple):
    target: Block
    flow: float
    sense: bool | None  # the outcome of a branch that leads there; None for a jump


@dataclass(eq=False)
class Group:
    """The nodes of one packet."""

    nodes: list[Node]
    live: Registers
    packet: Packet
    exits: list[Exit] = field(default_factory=list)  # of its branches and jump, in their order


@dataclass(eq=False)
class Strip:
    """A block in packets. Which of its `exits` falls through is left to the layout."""

    block: Block
    groups: list[Group]
    exits: list[Exit]
    with_jump: Packet | None = None  # the last packet, if a jump fits into it


def pack(machine: Machine, blocks: Sequence[Block], entries: Sequence[Block]) -> dict[Block, Strip]:
    """Empty blocks are skipped, unless control would never get past them."""
    kept = [block for block in blocks if block.nodes or past_empty(block) is block]
    arrivals = Counter(past_empty(each) for block in kept for each in block.successors)
    arrivals.update(past_empty(entry) for entry in entries)
    strips: dict[Block, Strip] = {}
    absorbed = set()
    for block in blocks:
        block.pending = pending = pending_at(block)
        if block in absorbed or not (block.nodes or past_empty(block) is block):
            continue
        strip = strips[block] = Strip(block, _groups(machine, block, pending), _exits(block))
        if block.branch:
            lone = [each for each in strip.exits if arrivals[each.target] == 1 and each.target not in strips]
            absorbed.add(_add_second_branch(machine, strip, lone))
        for group in strip.groups:
            block.pending = _after(block.pending, group.packet)
        if strip.groups:
            last = strip.groups[-1]
            strip.with_jump = machine.packet((*(n.instruction for n in last.nodes), machine.jump), last.live)
    return strips


def _after(pending: Timings, packet: Packet) -> Timings:
    return advance(pending, packet.write_stages, stall(pending, packet.read_stages))


def _exits(block: Block) -> list[Exit]:
    if block.is_switch:
        return []
    senses = (True, False) if block.branch else (None,)
    edges = zip(block.successors, block.odds, senses, strict=False)
    return [Exit(past_empty(successor), block.count * odds, sense) for successor, odds, sense in edges]


def _groups(machine: Machine, block: Block, pending: Timings) -> list[Group]:
    """Each packet is as long as it can be without waiting longer than its first instruction has to."""
    instructions = tuple(node.instruction for node in block.nodes)
    live, groups, start = block.live_out, [], 0
    while start < len(instructions):
        waits = stall(pending, instructions[start].read_stages)
        limit = min(start + machine.width, len(instructions))
        control = (at + 1 for at in range(start, limit) if instructions[at].kind is not Kind.PLAIN)
        for end in range(next(control, limit), start, -1):
            packet = machine.packet(instructions[start:end], live)
            if packet and (end == start + 1 or stall(pending, packet.read_stages) <= waits):
                break
        else:
            raise PassError(f"no packet holds {instructions[start]}")
        groups.append(Group(block.nodes[start:end], live, packet))
        pending, start = _after(pending, packet), end
    return groups


def _add_second_branch(machine: Machine, strip: Strip, candidates: list[Exit]) -> Block | None:
    """Takes the branch of a successor that holds nothing else, and returns that successor."""
    last = strip.groups[-1]
    for inner in sorted(candidates, key=lambda each: -each.flow):
        nodes = last.nodes + inner.target.nodes
        if inner.target.branch and len(inner.target.nodes) == 1:
            packet = machine.packet(tuple(node.instruction for node in nodes), last.live)
            if packet:
                outer = [each for each in strip.exits if each.sense != inner.sense]
                strip.groups[-1] = Group(nodes, last.live, packet, outer)
                strip.exits = _exits(inner.target)
                return inner.target
    return None


def cycles(strips: dict[Block, Strip]) -> float:
    """Packets and stalls, weighted by the blocks' counts."""
    total = 0.0
    for strip in strips.values():
        pending: Timings = ()
        for group in strip.groups:
            alone = group.exits and not group.nodes
            count = group.exits[0].flow if alone else strip.block.count
            total += count * (1 + stall(pending, group.packet.read_stages))
            pending = _after(pending, group.packet)
            for target, flow, _ in group.exits:
                total += flow * _wait(pending, strips.get(target))
        total += sum(flow * _wait(pending, strips.get(target)) for target, flow, _ in strip.exits)
    return total


def _wait(pending: Timings, strip: Strip | None) -> int:
    return stall(pending, strip.groups[0].packet.read_stages) if strip and strip.groups else 0
