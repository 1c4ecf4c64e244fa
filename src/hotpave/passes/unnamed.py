"""Names the code that has no site, for late passes."""

from collections.abc import Sequence

from hotpave.analysis.loops import Loops
from hotpave.ir import Block
from hotpave.model.recipe import Change
from hotpave.passes.places import named_headers

UNNAMED = 0
"""Stands for the loops that LLVM has written anew, such as vector loops, and for the code outside loops."""


def late_headers(loops: Loops, changes: Sequence[Change]) -> dict[Block, Change]:
    unnamed = {
        loop.header: each for each in changes if each.site == UNNAMED for loop in loops if not loop.site
    }
    return named_headers(loops, changes) | unnamed
