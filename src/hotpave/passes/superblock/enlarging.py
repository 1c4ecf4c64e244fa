"""What the two passes that enlarge superblocks, `peel` and `unroll`, have in common."""

from collections.abc import Iterator

from hotpave.analysis.loops import Loop, Loops, hottest
from hotpave.ir import Function
from hotpave.model.control_profile import TripCounts
from hotpave.model.profile import FunctionProfile
from hotpave.rewrite.unrolling import unrolling_obstacle

MOST_COPIES = 8
_MOST_INSTRUCTIONS = 400


def profiled_loops(function: Function, profile: FunctionProfile) -> Iterator[tuple[Loop, float, TripCounts]]:
    """The innermost loops, hottest first, with their numbers of iterations and their trip counts.

    Where the profile has no histogram, or LLVM has changed what an iteration is, the mean stands in for it.
    """
    loops = Loops(function)
    for loop in hottest(loops.innermost):
        seen = profile.control.trips_among(block.terminator.site for block in loop.blocks)
        if not seen or is_reshaped(loop):
            seen = TripCounts(counts={max(round(loop.trips), 1): 1})
        yield loop, loop.iterations, seen


def is_reshaped(loop: Loop) -> bool:
    """Whether LLVM has unrolled or vectorized it, or has been told not to."""
    ids = filter(None, (latch.terminator.metadata("llvm.loop") for latch in loop.latches))
    names = (hint.operands[:1] for each in ids for hint in each.nodes)
    return any(name in (["llvm.loop.unroll.disable"], ["llvm.loop.isvectorized"]) for name in names)


def room_for(loop: Loop) -> int:
    """How many copies of its body may be made."""
    return min(_MOST_INSTRUCTIONS // len(loop.instructions), MOST_COPIES)


def enlarging_obstacle(loop: Loop) -> str | None:
    if not loop.is_innermost or room_for(loop) < 2:
        return "the loop is too large to copy"
    return unrolling_obstacle(loop)
