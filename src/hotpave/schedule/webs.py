"""Renaming without copies. A web is all the definitions and uses that share one live range of a register."""

from collections import Counter
from dataclasses import dataclass, field

from hotpave.schedule.flow import Block, Node
from hotpave.schedule.machine import Register, Registers, units
from hotpave.schedule.region import Region


@dataclass
class Web:
    register: Register
    definitions: dict[Node, None] = field(default_factory=dict)
    uses: dict[Node, None] = field(default_factory=dict)
    busy: Registers = 0  # live or written somewhere within it


def web_of(region: Region, register: Register, block: Block, index: int) -> Web | None:
    """The web that is live before `block.nodes[index]`, or None if it reaches outside the region."""
    web = Web(register)
    live: dict[Block, list[Registers]] = {}
    waiting, seen = [(block, index)], set()
    while waiting:
        block, index = point = waiting.pop()
        if point in seen:
            continue
        seen.add(point)
        if block in region.exits or (index == 0 and block in region.entries):
            if block.live_in & register:
                return None
            continue
        if block not in live:
            live[block] = block.live_points()
        if not live[block][index] & register:
            continue
        web.busy |= live[block][index]
        waiting += _before(web, block, index) + _after(web, block, index)
    return web


def _before(web: Web, block: Block, index: int) -> list[tuple[Block, int]]:
    if index == 0:
        return [(predecessor, len(predecessor.nodes)) for predecessor in block.predecessors]
    node = block.nodes[index - 1]
    web.busy |= node.instruction.defs
    if node.instruction.defs & web.register:
        web.definitions[node] = None
    return [(block, index - 1)] if _passes(node, web.register) else []


def _after(web: Web, block: Block, index: int) -> list[tuple[Block, int]]:
    if index == len(block.nodes):
        return [(successor, 0) for successor in block.successors]
    node = block.nodes[index]
    if node.instruction.reads & web.register:
        web.uses[node] = None
    if not _passes(node, web.register):
        return []
    if node.instruction.defs & web.register:
        web.definitions[node] = None
        web.busy |= node.instruction.defs | block.live_before(index + 1)
    return [(block, index + 1)]


def _passes(node: Node, register: Register) -> bool:
    """Whether the values before and after the node have to be in the same register."""
    instruction = node.instruction
    return bool(register & ~instruction.defs or instruction.partial or instruction.tied & register)


def rename(region: Region, web: Web, register: Register) -> bool:
    if register & web.busy:
        return False
    mapping = {web.register: register} | dict(zip(units(web.register), units(register), strict=True))
    forms = {}
    for node in web.definitions | web.uses:
        results, sources = (mapping if node in role else {} for role in (web.definitions, web.uses))
        if not (form := region.machine.rewritten(node.instruction, results, sources)):
            return False
        forms[node] = form
    for node, form in forms.items():
        region.replace(node, form)
    region.settle()
    return bool(forms)


def coalesce(region: Region, copy: Node) -> None:
    """Removes a copy by giving the web of its result its source's register, or the reverse."""
    result, source = copy.instruction.target, copy.instruction.reads
    index = copy.block.nodes.index(copy)
    for old, new, point in ((result, source, index + 1), (source, result, index)):
        if old.bit_count() == 1 and new in region.machine.registers_like(old):
            web = web_of(region, old, copy.block, point)
            if web and rename(region, web, new):
                region.remove(copy)
                region.settle()
                return


def spread(region: Region) -> None:
    """Moves webs that share a register to registers that are used less, which ends false dependences."""
    nodes = [node for block in region.order() for node in block.nodes]
    writes = Counter(unit for node in nodes for unit in units(node.instruction.defs))
    for node in sorted(nodes, key=lambda node: -node.block.count):
        old = node.instruction.target
        if old.bit_count() != 1 or writes[old] < 2:
            continue
        web = web_of(region, old, node.block, node.block.nodes.index(node) + 1)
        free = [new for new in region.machine.registers_like(old) if web and not new & web.busy]
        if web and free:
            new, moved = min(free, key=writes.__getitem__), len(web.definitions)
            if writes[new] + moved < writes[old] and rename(region, web, new):
                writes.update({new: moved, old: -moved})
