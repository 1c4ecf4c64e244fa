"""Proves that a load cannot fault at the end of a block, from accesses that certainly came before it."""

from hotpave.schedule.flow import Block
from hotpave.schedule.machine import Instruction, Kind

PAGE = 4096
FARTHEST = 32  # instructions that are looked at


def is_covered(load: Instruction, before: list[Instruction]) -> bool:
    """Whether the load is aligned, and lies between bytes that are valid and at most a page apart."""
    if not (load.removable and load.address and isinstance(load.address.base, int)):
        return False
    base, offset, size = load.address
    below = above = None
    aligned = False
    for earlier in before:
        if earlier.kind not in (Kind.PLAIN, Kind.BRANCH):
            return False  # it may unmap memory
        if earlier.defs & int(base):
            step = next((step for step in earlier.steps if step.result == base), None)
            if step is None:
                return False
            base, offset = step.source, offset + step.amount
        address, access = earlier.address, earlier.access
        if address and access and address.base == base and not (earlier.guard or access.ordered):
            # The distances from the load down to a valid byte, and up to one.
            start = address.offset - min(access.lead, max(0, address.offset))
            if start <= offset and below is None:
                below = max(0, offset - address.offset)
            if address.offset + address.size >= offset + size and above is None:
                above = max(0, address.offset - offset)
            aligned |= address.size >= size and (offset - address.offset) % size == 0
            if aligned and below is not None and above is not None:
                return below + above < PAGE
    return False


def on_every_path(block: Block) -> list[Instruction]:
    """What has run when control is at the end of the block, nearest first."""
    found = [node.instruction for node in reversed(block.nodes)]
    for _ in range(FARTHEST):
        if len(block.predecessors) != 1 or len(found) >= FARTHEST:
            break
        block = block.predecessors[0]
        found += (node.instruction for node in reversed(block.nodes))
    return found[:FARTHEST]
