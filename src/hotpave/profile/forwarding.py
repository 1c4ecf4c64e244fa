"""Which loads and small copies read across the edge of a store just before them."""

from collections.abc import Sequence

from hotpave.analysis.wide_reads import Access, small_write, wide_read
from hotpave.ir import Builder, Function, Instruction, Value
from hotpave.model.forwarding_profile import BlockedReads
from hotpave.model.profile import FunctionProfile
from hotpave.profile.probe import Counters, Probe, Reader

_RARE = 1 / 2000
"""Of the count of the function's hottest block."""


def instrument(function: Function, profile: FunctionProfile, counters: Counters) -> Reader | None:
    least = _RARE * max(profile.blocks.values(), default=0)
    hot = [each for block in function.blocks if profile.blocks.get(block.name, 0) > least for each in block]
    watched: dict[int, tuple[int, int]] = {}
    for access in hot:
        read, write = wide_read(access) if access.site else None, small_write(access)
        if read:
            first = counters.allocate(1 + read.size)
            watched[access.site or 0] = first, read.size
            target = write.address if write else function.context.ptr.zero
            _watch(access, "read", read, target, counters.address(Builder(access), first))
        elif write:
            _watch(access, "write", write)

    def read_counts(words: Sequence[int]) -> dict[str, object]:
        seen = {}
        for site, (first, size) in watched.items():
            runs, blocked, *counts = words[first : first + 1 + size]
            if blocked and runs:
                edges = {offset: count for offset, count in enumerate(counts, 1) if count}
                seen[site] = BlockedReads(runs=runs, blocked=blocked, edges=edges)
        return {"forwarding": seen}

    # Its stores may block another function's reads, so it counts as watched even if it has none.
    return read_counts if hot else None


def _watch(access: Instruction, kind: str, span: Access, *more: Value) -> None:
    builder, context = Builder(access), access.context
    values = [builder.resize(span.address, context.i64), context.i64.constant(span.size), *more]
    signature = context.void.function(*(value.type for value in values))
    builder.call(access.function.module.runtime_function(f"hotpave_forwarding_{kind}", signature), *values)


PROBE = Probe("forwarding", instrument, runtime=("forwarding.c",))
