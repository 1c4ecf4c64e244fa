"""Every pass, in the order in which they run."""

from hotpave.passes import (
    cold_branch,
    crc,
    divide,
    exact_math,
    expand,
    fuse_exits,
    inline_cxx,
    inline_sort,
    lockstep,
    migrate,
    narrow,
    path_superblock,
    peel,
    predicate,
    prefetch,
    recurrence,
    short_move,
    short_string,
    specialize,
    speculative_licm,
    split_load,
    stdio,
    superblock,
    tree_height,
    unroll,
    vector_reduce,
    widen,
)
from hotpave.passes.definition import Pass

_EARLY = (
    # These two come first, since they turn loads into the invariants that the rest build on.
    speculative_licm.PASS,
    migrate.PASS,
    # Before `divide`, which leaves constant divisors to LLVM.
    specialize.PASS,
    narrow.PASS,
    vector_reduce.PASS,
    lockstep.PASS,
    divide.PASS,
    widen.PASS,
    short_move.PASS,
    cold_branch.PASS,
    # Before `recurrence`, which would unroll a checksum that is made of shifts.
    crc.PASS,
    recurrence.PASS,
    # These come last, since their branches would hide a loop's shape from the others.
    stdio.PASS,
    short_string.PASS,
    exact_math.PASS,
    inline_cxx.PASS,
    inline_sort.PASS,
)
_LATE = (
    split_load.PASS,
    prefetch.PASS,
    # These two come before the passes that copy blocks, so that every copy has their work in it.
    predicate.PASS,
    fuse_exits.PASS,
    # A trace is formed first and enlarged afterwards.
    path_superblock.PASS,
    superblock.PASS,
    peel.PASS,
    unroll.PASS,
    expand.PASS,
    # Last, since unrolling makes the long chains that it shortens.
    tree_height.PASS,
)

PASSES: dict[str, Pass] = {each.name: each for each in (*_EARLY, *_LATE)}
