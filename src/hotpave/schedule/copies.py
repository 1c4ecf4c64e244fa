"""Copy propagation, along the true dependences of a copy."""

from hotpave.schedule.flow import Block, Node
from hotpave.schedule.machine import Registers
from hotpave.schedule.region import Region


def propagate(region: Region, copy: Node, only_if_it_dies: bool) -> None:
    """Makes the copy's consumers read its source, and removes it if that leaves it dead."""
    instruction = copy.instruction
    if not instruction.is_copy:
        return
    sources = {step.result: step.source for step in instruction.steps}
    consumers = dict.fromkeys(edge.target for edge in region.graph.consumers(copy))
    intact = _while_intact(region, copy, instruction.defs | instruction.reads)
    forms = {
        node: region.machine.rewritten(node.instruction, {}, sources) if node in intact else None
        for node in consumers
    }
    if only_if_it_dies and any(form is None or form.uses & instruction.defs for form in forms.values()):
        return
    for node, form in forms.items():
        if form:
            region.replace(node, form)
    if not region.graph.consumers(copy) and not _leaves_region(region, copy):
        region.remove(copy)


def _while_intact(region: Region, copy: Node, registers: Registers) -> set[Node]:
    """The nodes that control reaches only through the copy, with neither of its registers changed since."""
    nodes: set[Node] = set()
    arrived: dict[Block, int] = {}
    waiting = [(copy.block, copy.block.nodes.index(copy) + 1)]
    while waiting:
        block, start = waiting.pop()
        for node in block.nodes[start:]:
            nodes.add(node)
            if node.instruction.defs & registers:
                break
        else:
            for successor in block.successors:
                arrived[successor] = arrived.get(successor, 0) + 1
                if arrived[successor] == len(successor.predecessors) and successor is not region.header:
                    waiting.append((successor, 0))
    return nodes


def _leaves_region(region: Region, copy: Node) -> bool:
    """Whether the copy's result, or half of it, is live at an exit."""
    waiting = [(copy.block, copy.block.nodes.index(copy) + 1, copy.instruction.defs)]
    seen = set()
    while waiting:
        block, start, registers = waiting.pop()
        if block in region.exits and block.live_in & registers:
            return True
        for node in block.nodes[start:]:
            registers &= ~node.instruction.defs
        for successor in block.successors:
            if registers and (successor, registers) not in seen:
                seen.add((successor, registers))
                waiting.append((successor, 0, registers))
    return False
