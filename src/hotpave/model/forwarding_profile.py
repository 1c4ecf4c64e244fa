"""Which reads have to wait, since the processor cannot forward their bytes from one store."""

from hotpave.model.record import Record


class BlockedReads(Record):
    runs: int
    """How many of the read's runs were sampled."""
    blocked: int
    """How many of those took part of their bytes from a store just before."""
    edges: dict[int, int] = {}
    """By offset into the read, in how many of those such a store began or ended there."""


ForwardingProfile = dict[int, BlockedReads]
"""By site, the hot loads and small copies that were blocked."""
