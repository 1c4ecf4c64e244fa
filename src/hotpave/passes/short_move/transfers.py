"""Tells whether a sequence of writes amounts to one copy or one fill."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from hotpave.analysis.effects import is_lane_type
from hotpave.analysis.linear import Linear
from hotpave.ir import Type
from hotpave.passes.short_move.evaluation import Read, Write


class Transfer(NamedTuple):
    length: int
    target: Linear
    source: Linear
    """An address, or the value that fills."""
    filler: Type | None = None
    """The type of that value."""
    rises: bool = False
    """Whether a store precedes a load from a higher offset, so that a target just above the source matters."""
    falls: bool = False


def as_transfer(writes: Sequence[Write]) -> Transfer | None:
    """Reads the writes as one copy or fill. They must cover a range of bytes exactly once."""
    ordered = sorted(writes, key=lambda write: write.address.constant)
    if not writes or not ordered[0].address.base:
        return None
    if any(after.address != before.address + before.size for before, after in pairwise(ordered)):
        return None
    lowest, length = ordered[0], sum(write.size for write in writes)
    if isinstance(lowest.content, Read):
        return _as_copy(writes, Transfer(length, lowest.address, lowest.content.address))
    kind = lowest.like.type
    same = all(write.content == lowest.content and write.like.type == kind for write in writes)
    if not same or not is_lane_type(kind) or (kind.is_pointer and not lowest.content.base):
        return None
    return Transfer(length, lowest.address, lowest.content, kind)


def _as_copy(writes: Sequence[Write], copy: Transfer) -> Transfer | None:
    offsets = [write.address.constant - copy.target.constant for write in writes]
    lowest_so_far, highest_so_far = (list(accumulate(offsets, extreme)) for extreme in (min, max))
    rises = falls = False
    for write, offset in zip(writes, offsets, strict=True):
        read = write.content
        if not isinstance(read, Read) or read.address != copy.source + offset:
            return None
        if read.writes_before:
            rises |= lowest_so_far[read.writes_before - 1] < offset
            falls |= highest_so_far[read.writes_before - 1] > offset
    return copy._replace(rises=rises, falls=falls) if copy.source.base else None
