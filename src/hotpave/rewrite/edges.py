"""Changes to edges and blocks that keep phis and branch weights right."""

from collections.abc import Callable, Sequence

from hotpave.analysis.cfg import ControlFlow
from hotpave.analysis.loops import Loop
from hotpave.ir import Block, Builder, Function, Instruction, Phi, Value


def can_redirect(source: Block, target: Block) -> bool:
    """Whether a new block may be put on the edge."""
    return source.terminator.opcode not in ("indirectbr", "callbr") and not target.is_landing_pad


def retarget(source: Block, old: Block, new: Block) -> None:
    """Makes `source` branch to `new` instead of `old`, and leaves all phis to the caller."""
    terminator = source.terminator
    for index, successor in enumerate(terminator.successors):
        if successor is old:
            terminator.set_successor(index, new)


def edges_into(block: Block) -> list[Block]:
    """The block's predecessors, each once for every edge."""
    return [source for source in block.predecessors for to in source.terminator.successors if to is block]


def refresh_phis(block: Block, stands_for: Callable[[Block], Block] = lambda block: block) -> None:
    """Gives each phi one entry for each edge. A new predecessor gets the value of the one it `stands_for`."""
    if phis := block.phis:
        sources = edges_into(block)
        for phi in phis:
            values = {source: value for value, source in phi.incoming}
            phi.set_incoming(
                [(values.get(source) or values[stands_for(source)], source) for source in sources]
            )


def add_edge(source: Block, target: Block, value_for: Callable[[Phi], Value]) -> None:
    """Tells the target's phis of a branch that was just written."""
    for phi in target.phis:
        phi.add(value_for(phi), source)


def merge_edges(sources: Sequence[Block], target: Block, name: str) -> Block:
    """Leads the edges from `sources` to `target` through one new block."""
    middle = target.function.add_block(name, after=sources[0])
    builder = Builder(middle, like=sources[0].terminator)
    builder.jump(target)
    for source in sources:
        assert can_redirect(source, target)
        retarget(source, target, middle)
    for phi in target.phis:
        moved = [(value, block) for value, block in phi.incoming if block in sources]
        kept = [(value, block) for value, block in phi.incoming if block not in sources]
        same = all(value is moved[0][0] for value, _ in moved)
        phi.set_incoming([*kept, (moved[0][0] if same else builder.phi(phi.type, moved, phi.name), middle)])
    return middle


def split_edge(source: Block, target: Block, name: str) -> Block:
    return merge_edges([source], target, name)


def bypass_block(block: Block) -> None:
    """Undoes `split_edge`. The block's one predecessor must not already lead to its successor."""
    (source,), (target,) = block.predecessors, block.successors
    retarget(source, block, target)
    block.terminator.erase()
    refresh_phis(target, lambda _: block)
    block.erase()


def split_block(first: Instruction, name: str) -> Block:
    """Moves `first` and all after it to a new block, to which the old one jumps."""
    head = first.block
    tail = head.function.add_block(name, after=head)
    instructions = head.instructions
    moving = instructions[instructions.index(first) :]
    # The jump comes first, so that debug records have an instruction to stay in front of.
    jump = Builder(head, like=first).jump(tail)
    for instruction in moving:
        Builder(tail).move(instruction)
    for successor in tail.successors:
        refresh_phis(successor, lambda _: jump.block)
    return tail


def replace_terminator(block: Block, write: Callable[[Builder], Instruction]) -> Instruction:
    """Blocks that are no longer successors forget this one. New successors need `add_edge`."""
    old = block.terminator
    former = block.successors
    new = write(Builder(old))
    old.erase()
    for successor in former:
        refresh_phis(successor)
    return new


def ensure_preheader(loop: Loop) -> Loop:
    """Returns the loop with a preheader: a block that is its only entry and leads nowhere else."""
    if len(loop.entries) == 1 and len(loop.entries[0].terminator.successors) == 1:
        return loop
    merge_edges(loop.entries, loop.header, f"{loop.header.name}.preheader")
    return loop.anew()


def remove_unreachable(function: Function) -> None:
    cfg = ControlFlow(function)
    dead = [block for block in function.blocks if block not in cfg.order and not block.address_is_taken]
    entered = [to for block in dead for to in block.successors if to not in dead]
    for block in dead:
        terminator = block.terminator
        if terminator.users:
            terminator.replace_uses(terminator.type.poison)
        Builder(terminator).unreachable()
        terminator.erase()
    for block in dict.fromkeys(entered):
        refresh_phis(block)
    for block in dead:
        block.erase()


def absorb_successor(block: Block) -> None:
    """Appends to a block that ends in a jump the block that only it leads to."""
    jump = block.terminator
    (successor,) = jump.successors
    for phi in successor.phis:
        phi.replace(phi.operands[0])
    for instruction in successor.instructions:
        Builder(jump).move(instruction)
    jump.erase()
    for following in block.successors:
        refresh_phis(following, lambda _: successor)
    successor.erase()


def straighten(blocks: Sequence[Block]) -> list[Block]:
    """Merges the blocks that always follow one another, and returns the ones that remain."""
    remaining = dict.fromkeys(blocks)
    for block in blocks:
        while block in remaining and block.terminator.opcode == "br" and not block.terminator.condition:
            (successor,) = block.successors
            if successor is block or successor not in remaining or len(successor.users) > 1:
                break
            del remaining[successor]
            absorb_successor(block)
    return list(remaining)
