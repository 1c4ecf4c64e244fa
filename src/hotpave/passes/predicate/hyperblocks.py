"""Hyperblocks: acyclic regions with one entry whose blocks can all run whichever way their branches go."""

from dataclasses import dataclass

from hotpave.analysis.aliasing import is_dereferenceable
from hotpave.analysis.effects import (
    BLOCK_MOVES,
    DIVISIONS,
    is_barrier,
    is_hint,
    is_libm_call,
    is_speculatable,
    may_write,
)
from hotpave.analysis.footprints import footprints
from hotpave.analysis.frequency import Frequencies
from hotpave.analysis.linear import linear
from hotpave.analysis.loops import Loops
from hotpave.ir import Block, Call, Instruction, Type, Value

WIDEST_ACCESS = 32
_MOST_INSTRUCTIONS = 96
_MOST_CASES = 8
_RARE = 0.02
_NEARLY_ALL = 0.9
_LOOK_BACK = 4


@dataclass(frozen=True)
class Hyperblock:
    shares: dict[Block, float]
    """The head and then the other blocks, in order, each with the share of the head's runs that reach it."""
    exits: dict[Block, float]
    """Where control goes afterwards, the likeliest last."""

    @property
    def blocks(self) -> list[Block]:
        return list(self.shares)

    @property
    def head(self) -> Block:
        return next(iter(self.shares))


def has_conditional_move(kind: Type) -> bool:
    return kind.is_integer or kind.is_pointer or (kind.is_float and kind.bits in (32, 64))


def form_hyperblock(head: Block, loops: Loops) -> Hyperblock | str | None:
    """The region that does away with the head's branch, or what stands in its way, or None if no ways meet."""
    if not head.terminator.condition or len(head.successors) < 2 or _terminator_obstacle(head.terminator):
        return None
    cfg, shares, room = loops.cfg, {head: 1.0}, _MOST_INSTRUCTIONS
    refused: dict[Block, str | None] = {head: None}
    while True:
        exits = _exits(shares, loops.frequencies)
        ready = [
            block
            for block in exits
            if block not in refused and all(source in shares for source in block.predecessors)
        ]
        if not ready:
            break
        block = min(ready, key=cfg.order.__getitem__)
        size = len(block.instructions)
        if not _is_arm(block, head, exits[block], loops):
            refused[block] = None
        elif obstacle := _block_obstacle(block) or ("its arms are too long" if size > room else None):
            refused[block] = obstacle
        else:
            shares[block], room = exits[block], room - size
    _trim(shares)
    exits = _exits(shares, loops.frequencies)
    if not _ways_meet(shares):
        return next(filter(None, refused.values()), None)
    if not all(has_conditional_move(phi.type) for phi in _choosing_phis(shares, exits)):
        return "it chooses between values that no conditional move can carry"
    return Hyperblock(shares, dict(sorted(exits.items(), key=lambda item: item[1])))


def _exits(shares: dict[Block, float], frequencies: Frequencies) -> dict[Block, float]:
    head, exits = next(iter(shares)), dict[Block, float]()
    for block, share in shares.items():
        for target in frequencies.cfg.successors[block]:
            if target is head or target not in shares:
                exits[target] = exits.get(target, 0.0) + share * frequencies.probability(block, target)
    return exits


def _is_arm(block: Block, head: Block, share: float, loops: Loops) -> bool:
    """Whether the block is an arm: not where the ways meet again, nor so rare that a branch is better."""
    sources = loops.cfg.predecessors[block]
    if loops.around(block) is not loops.around(head) or (len(sources) > 1 and share >= _NEARLY_ALL):
        return False
    return share >= _RARE or head in sources


def _block_obstacle(block: Block) -> str | None:
    if block.address_is_taken or block.is_landing_pad:
        return "an arm is the target of a computed goto or an exception"
    obstacles = (_instruction_obstacle(each) for each in block.body)
    return _terminator_obstacle(block.terminator) or next(filter(None, obstacles), None)


def _terminator_obstacle(terminator: Instruction) -> str | None:
    if terminator.opcode == "br" or (terminator.opcode == "switch" and len(terminator.cases) <= _MOST_CASES):
        return None
    return "an arm ends in a return, a call that may throw, or a large switch"


def _instruction_obstacle(instruction: Instruction) -> str | None:
    if is_speculatable(instruction) or is_hint(instruction) or is_opaque_copy(instruction):
        return None
    if instruction.opcode in DIVISIONS and instruction.type.is_integer:
        return None
    if is_libm_call(instruction) and all(has_conditional_move(each.type) for each in instruction.inputs):
        # It gets harmless operands where its arm is idle.
        return None
    if size := access_size(instruction):
        return None if size <= WIDEST_ACCESS else "an arm has an access that the stack cannot stand in for"
    if instruction.operation in ("load", "store", *BLOCK_MOVES) and is_barrier(instruction):
        spaces = {each.type for each in instruction.inputs if each.type.is_pointer} - {
            instruction.context.ptr
        }
        return (
            f"an arm has {'an access to another address space' if spaces else 'a volatile or atomic access'}"
        )
    return "an arm makes a call" if isinstance(instruction, Call) else f"an arm has a {instruction.opcode}"


def is_opaque_copy(instruction: Instruction) -> bool:
    asm = instruction.asm if isinstance(instruction, Call) else None
    return bool(asm and not asm.template and not is_barrier(instruction))


def access_size(instruction: Instruction) -> int | None:
    """The bytes that a plain load or store, or a block move of constant length, touches."""
    return next((each.length.unsigned for each in footprints(instruction)), None)


def _trim(shares: dict[Block, float]) -> None:
    """Drops the last blocks of ways that meet no other."""
    for block in reversed(list(shares)[1:]):
        head = next(iter(shares))
        if not any(
            (target in shares and target is not head)
            or any(other is not block and other in shares for other in target.predecessors)
            for target in block.successors
        ):
            del shares[block]


def _ways_meet(shares: dict[Block, float]) -> bool:
    head, *arms = shares
    reached = {target: {target} for target in head.successors}
    for block in arms:
        for target in block.successors:
            reached.setdefault(target, set()).update(reached[block])
    return any(len(ways) > 1 for ways in reached.values())


def _choosing_phis(shares: dict[Block, float], exits: dict[Block, float]) -> list[Instruction]:
    return [
        phi
        for block in (*list(shares)[1:], *exits)
        for phi in block.phis
        if len({value for value, source in phi.incoming if source in shares}) > 1
    ]


def safe_loads(region: Hyperblock) -> dict[Instruction, tuple[Value, int]]:
    """The arms' loads that cannot fault: their bytes always exist, or were touched on the way to the head.

    Each comes with a pointer and an offset, since its own address may rest on promises that only its arm makes.
    """
    touched = [(each, linear(each.address)) for each in _recent_accesses(region.head)]
    found = {}
    for load in (each for block in region.blocks[1:] for each in block if each.opcode == "load"):
        address, size = linear(load.address), load.type.size
        if address.base and is_dereferenceable(load.address, size):
            found[load] = address.base, address.constant
        for access, start in touched:
            offset = (address - start).number
            if offset is not None and 0 <= offset <= access.accessed_type.size - size:
                found[load] = access.address, offset
    return found


def _recent_accesses(block: Block) -> list[Instruction]:
    """The accesses that every way to the block's end has made since anything could have freed memory."""
    accesses = []
    for _ in range(_LOOK_BACK):
        for instruction in reversed(block.instructions):
            if instruction.is_plain_access:
                accesses.append(instruction)
            elif may_write(instruction):
                return accesses
        if len(sources := block.predecessors) != 1:
            break
        (block,) = sources
    return accesses
