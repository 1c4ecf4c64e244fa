"""Every pass, in the order in which they run."""

from hotpave.passes import cold_branch, split_load, tree_height
from hotpave.passes.crc import crc
from hotpave.passes.definition import Pass
from hotpave.passes.divide import divide
from hotpave.passes.libcalls import exact_math, inline_cxx, inline_sort, short_string, stdio
from hotpave.passes.lockstep import lockstep, narrow, vector_reduce
from hotpave.passes.migrate import migrate
from hotpave.passes.predicate import predicate
from hotpave.passes.prefetch import prefetch
from hotpave.passes.recurrence import expand, recurrence
from hotpave.passes.scan import fuse_exits, widen
from hotpave.passes.short_move import short_move
from hotpave.passes.specialize import specialize
from hotpave.passes.speculative_licm import speculative_licm
from hotpave.passes.superblock import path_superblock, peel, superblock, unroll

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
