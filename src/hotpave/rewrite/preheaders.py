"""Preheaders for the loops that can have one."""

from hotpave.analysis.loops import Loop, Loops
from hotpave.ir import Function
from hotpave.rewrite.edges import can_redirect, ensure_preheader, merge_edges


def can_have_preheader(loop: Loop) -> bool:
    return all(can_redirect(entry, loop.header) for entry in loop.entries)


def with_preheader(loop: Loop) -> Loop | None:
    return ensure_preheader(loop) if can_have_preheader(loop) else None


def innermost_with_preheaders(function: Function) -> tuple[Loops, list[Loop]]:
    """All the loops, and the innermost ones that now have a preheader."""
    for loop in filter(can_have_preheader, Loops(function).innermost):
        entries = [block for block in loop.header.predecessors if block not in loop]
        if len(entries) > 1 or len(entries[0].terminator.successors) > 1:
            merge_edges(entries, loop.header, f"{loop.header.name}.preheader")
    loops = Loops(function)
    return loops, list(filter(can_have_preheader, loops.innermost))
