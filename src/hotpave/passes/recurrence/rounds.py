"""Prepares a loop for the passes that rewrite several iterations, a round, as a whole."""

from hotpave.analysis.induction import Induction
from hotpave.analysis.loops import Loop
from hotpave.rewrite.edges import ensure_preheader, merge_edges
from hotpave.rewrite.unrolling import Unrolled, unroll, unroll_counted

LARGEST_BODY = 200
"""The most instructions in a loop. Iterations of a longer one have enough to overlap within themselves."""


def simplify_loop(loop: Loop) -> Loop:
    """Returns the loop, analysed anew, with a preheader and a single latch."""
    loop = ensure_preheader(loop.anew())
    if len(loop.latches) == 1:
        return loop
    merge_edges(loop.latches, loop.header, f"{loop.header.name}.latch")
    return loop.anew()


def unroll_in_rounds(loop: Loop, factor: int, mean_trips: float) -> Unrolled:
    """Tests a counted exit once a round, if there is one. All other exits stay in every iteration."""
    exits = Induction(loop, assume=True).counted_exits()
    return unroll_counted(loop, factor, exits[0], mean_trips) if exits else unroll(loop, factor)
