"""Code motion: takes an expression's originals away, and repairs the paths that do not pass the fence.

fence   other                 fence: x    other: x   (bookkeeping)
    \\   /           =>              \\    /
  join: x                            join
"""

from dataclasses import dataclass

from hotpave.schedule.available import Expression
from hotpave.schedule.copies import propagate
from hotpave.schedule.flow import Block, Node
from hotpave.schedule.guards import decided, known_on_edge
from hotpave.schedule.machine import Guard, Instruction, Kind, Machine, Register
from hotpave.schedule.region import Region

LONGEST_SINK = 24  # instructions that a branch may move above


@dataclass
class Paths:
    """From the fence down to the originals."""

    forms: dict[Block, Expression]  # at the top of each block on them
    edges: set[tuple[Block, int]]
    originals: list[Node]


def trace(fence: Block, expression: Expression) -> Paths | None:
    """None if two paths would take different instructions from one block."""
    paths = Paths({}, set(), [])
    waiting = [(fence, expression)]
    while waiting:
        block, current = waiting.pop()
        if not current.below:
            paths.originals.append(current.original)
        for edge, lower in current.below:
            paths.edges.add((block, edge))
            successor = block.successors[edge]
            if successor not in paths.forms:
                paths.forms[successor] = lower
                waiting.append((successor, lower))
            elif paths.forms[successor] is not lower:
                return None
    return paths


def renamed(machine: Machine, instruction: Instruction, register: Register | None) -> Instruction | None:
    if register is None:
        return instruction
    form = machine.rewritten(instruction, {instruction.target: register}, {})
    # Nothing was in the new register that a failing guard would have to keep.
    return machine.guarded(form, form.guard, False) if form and form.partial else form


def move(
    region: Region, paths: Paths, fence: Block, index: int, form: Instruction, register: Register | None
) -> Node:
    """Puts `form` before `fence.nodes[index]`. With a `register`, the originals become copies from it."""
    location = paths.originals[0].location
    moved = region.insert(fence, index, form, location)
    entrances = [
        (block, predecessor, edge)
        for block in paths.forms
        for predecessor in dict.fromkeys(block.predecessors)
        for edge, successor in enumerate(predecessor.successors)
        if successor is block and (predecessor, edge) not in paths.edges
    ]
    for block, predecessor, edge in entrances:
        copy = renamed(region.machine, paths.forms[block].instruction, register)
        assert copy is not None
        if inverse := _under_inverted_guard(region, paths, fence, form, copy, predecessor, edge):
            region.insert(block, 0, inverse, location)
        elif not _is_skipped(copy, predecessor, edge):
            region.append(region.on_edge(predecessor, edge), copy, location)
    for original in paths.originals:
        if register is None:
            region.remove(original)
        else:
            region.replace(original, _copy_for(region.machine, original.instruction, register))
    return moved


def drop_copies(region: Region, paths: Paths) -> None:
    """After a renaming: makes the consumers read the new register."""
    for original in paths.originals:
        propagate(region, original, only_if_it_dies=False)


def _copy_for(machine: Machine, original: Instruction, register: Register) -> Instruction:
    copy = machine.copy(original.target, register)
    guarded = machine.guarded(copy, original.guard, True) if original.partial else copy
    assert guarded is not None
    return guarded


def _is_skipped(copy: Instruction, block: Block, edge: int) -> bool:
    guard = copy.guard
    return guard is not None and known_on_edge(block, edge, guard.predicate) == (not guard.sense)


def _under_inverted_guard(
    region: Region, paths: Paths, fence: Block, moved: Instruction, copy: Instruction, block: Block, edge: int
) -> Instruction | None:
    """In a triangle the original stays under the inverted guard, so that the short side needs no block."""
    join, side = block.successors[edge], block.successors[1 - edge] if block.branch else block
    triangle = side is not block and side.successors == [join] and side.predecessors == [block]
    if not triangle or len(join.predecessors) != 2 or paths.forms[join].next_iteration or copy.guard:
        return None
    guard = moved.guard
    if guard is None or (block, 1 - edge) not in paths.edges or (side, 0) not in paths.edges:
        return None
    if block is not fence or not block.branch or block.branch.reads != guard.predicate:
        return None
    if known_on_edge(side, 0, guard.predicate) != guard.sense or block.odds[edge] < 0.4:
        return None
    return region.machine.guarded(copy, guard.inverted(), True)


def can_raise_branch(region: Region, block: Block, index: int) -> bool:
    """Whether the branch can move up to `index`, without leaving a new block on a likely edge."""
    passed = [node.instruction for node in block.nodes[index:-1]]
    if not block.branch or not 0 < len(passed) <= LONGEST_SINK:
        return False
    if any(each.kind is not Kind.PLAIN or each.defs & block.branch.reads for each in passed):
        return False
    edges = zip(block.successors, block.odds, strict=True)
    return all(odds < 0.25 or _is_private(region, successor) for successor, odds in edges)


def raise_branch(region: Region, block: Block, index: int) -> None:
    """What the branch passes is repeated on both of its edges, where it is still needed."""
    assert block.branch is not None
    passed, predicate = block.nodes[index:-1], block.branch.reads
    for edge in (0, 1):
        live = block.successors[edge].live_in
        for node in reversed(passed):
            instruction = decided(region.machine, node.instruction, Guard(predicate, edge == 0))
            if instruction is None or (instruction.removable and not instruction.defs & live):
                continue
            live = live & ~instruction.defs | instruction.uses
            if not _is_private(region, block.successors[edge]):
                region.split_edge(block, edge)
            region.insert(block.successors[edge], 0, instruction, node.location)
    for node in passed:
        region.remove(node)


def _is_private(region: Region, block: Block) -> bool:
    return len(block.predecessors) == 1 and block not in region.exits and block is not region.header
