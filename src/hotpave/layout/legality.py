"""What may be done to a function's machine blocks."""

import re
from collections.abc import Collection, Sequence

from hotpave.layout.listing import Block, MachineFunction

_PLAIN_SYMBOL = re.compile(r"[A-Za-z_][\w.$]*", re.ASCII)
_JUMP_OUT_OF_ASSEMBLY = re.compile(r"^ .*\.LBB", re.MULTILINE)
_CALL_WITHIN = re.compile(r"^callq\s+\.Ltmp", re.MULTILINE)
_MOST_BLOCKS = 0xFFFF
"""Probes record a block in 16 bits."""


def function_obstacle(function: MachineFunction) -> str | None:
    """Why it gets neither probes nor a layout."""
    if not _PLAIN_SYMBOL.fullmatch(function.symbol):
        return "LLVM cannot be told its name"
    if not function.section.startswith(".text.") or function.symbol not in function.section:
        return "it is in a section of the user's choice"
    if len(function.placed) > _MOST_BLOCKS:
        return f"it has more than {_MOST_BLOCKS:,} blocks"
    code = "\n".join(block.code for block in function.placed)
    if _JUMP_OUT_OF_ASSEMBLY.search(code):
        return "it has an asm goto"
    if _CALL_WITHIN.search(code):
        return "it calls one of its own blocks, as a retpoline does"
    if function.target.exclusive and function.target.exclusive.search(code):
        return "it has an exclusive load"
    return None


def copy_obstacle(function: MachineFunction, block: Block) -> str | None:
    if block.id == function.entry or block.is_landing_pad or block.is_address_taken:
        return "is entered by its address"
    if block.has_own_labels or (function.target.unique and function.target.unique.search(block.code)):
        return "defines a label"
    if block.changes_frame and not block.returns:
        return "sets up the frame"
    return None


def bound_to_hot_part(function: MachineFunction, hot: Collection[int]) -> set[int]:
    """The blocks that cannot go to a section apart from the `hot` ones."""
    blocks = function.placed
    if any(block.has_inline_assembly and block.has_own_labels for block in blocks) or (
        function.target.near_tables and any(block.jumps_indirectly for block in blocks)
    ):
        return set(function.blocks)
    # The program may subtract one label from another, and the unwinder counts all landing pads from one start.
    pads = {block.id for block in blocks if block.is_landing_pad}
    return {block.id for block in blocks if block.is_address_taken} | (
        set() if pads.isdisjoint(hot) else pads
    )


def keeps_frames_described(function: MachineFunction, order: Sequence[int]) -> bool:
    """`order` is the hot part, with each clone as its original."""
    prologue = next((block.id for block in function.placed if block.changes_frame), function.entry)
    if not function.target.fragile_frames or prologue == function.entry:
        return True
    frameless, pending = {prologue}, [function.entry]
    while pending:
        if (block := pending.pop()) not in frameless:
            frameless.add(block)
            pending += function.successors[block]
    return frameless.issuperset(order[: order.index(prologue)] if prologue in order else order)
