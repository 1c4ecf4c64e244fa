"""Finds the places that changes name. Copies inherit their site, so one change may name several."""

from collections.abc import Iterator, Sequence

from hotpave.analysis.loops import Loop, Loops
from hotpave.analysis.sites import by_site
from hotpave.ir import Block, Function, Instruction
from hotpave.model.recipe import Change

UNNAMED = 0
"""Stands for the loops that LLVM has written anew, such as vector loops, and for the code outside loops."""
_MOST_GROWTH = 2500


def size_limit(function: Function) -> int:
    """The size at which to stop changing it. Passes copy loops, and copies of copies multiply."""
    return len(function.instructions) + _MOST_GROWTH


def named_instructions(function: Function, changes: Sequence[Change]) -> Iterator[tuple[Instruction, Change]]:
    """Leaves out the copies that the caller makes along the way, and what it erases."""
    sites = by_site(function)
    for change in changes:
        for instruction in sites.get(change.site, []):
            if not instruction.is_erased:
                yield instruction, change


def named_headers(loops: Loops, changes: Sequence[Change]) -> dict[Block, Change]:
    headers: dict[Block, Change] = {}
    for instruction, change in named_instructions(loops.cfg.function, changes):
        if loop := loops.around(instruction.block):
            headers.setdefault(loop.header, change)
    return headers


def named_loops(function: Function, changes: Sequence[Change]) -> Iterator[tuple[Loop, Change]]:
    """Analyses the function anew for each loop, so the caller may rewrite it, but not run LLVM's passes."""
    limit = size_limit(function)
    for header, change in named_headers(Loops(function), changes).items():
        if len(function.instructions) > limit:
            return
        loop = Loops(function).around(header)
        if loop and loop.header is header:
            yield loop, change


def late_headers(loops: Loops, changes: Sequence[Change]) -> dict[Block, Change]:
    unnamed = {
        loop.header: each for each in changes if each.site == UNNAMED for loop in loops if not loop.site
    }
    return named_headers(loops, changes) | unnamed
