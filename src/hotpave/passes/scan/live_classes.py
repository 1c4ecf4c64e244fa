"""Works out a class of characters from tables that may change, as a bitmap in a register."""

from hotpave.ir import Builder, Value
from hotpave.passes.scan.byte_classes import ASCII, Entries, LiveClass
from hotpave.passes.scan.wide_tests import Lanes
from hotpave.rewrite.guard import Guard, overlap, span_at
from hotpave.rewrite.lanes import halves
from hotpave.rewrite.speculative_loads import speculative_load, within_granule


def first_entry(builder: Builder, entries: Entries) -> Value:
    return Guard(builder).pointer(entries.start)


def readable(builder: Builder, entries: Entries) -> list[Value]:
    """The checks for the end of an iteration: if that has read one entry, all in its granule can be read."""
    first = first_entry(builder, entries)
    checks = [
        overlap(builder, span_at(builder, entries.load.address, 1), span_at(builder, first, entries.size))
    ]
    return checks if entries.always_exists else [*checks, within_granule(builder, first, entries.size)]


def bitmap_of(builder: Builder, live: LiveClass) -> Value:
    """Runs the test with each ASCII character in a lane. Bit h of byte l says whether 16 * h + l passes."""
    lanes, characters = (
        Lanes(builder, len(ASCII), False, (), lambda value: value),
        builder.context.i8.vector(len(ASCII)),
    )
    lanes.vectors[live.source] = characters.constants(list(ASCII))
    for lookup, entries in live.entries.items():
        kind = lookup.result.vector(entries.size // lookup.result.size)
        table = speculative_load(builder, kind, first_entry(builder, entries))
        lanes.vectors[lookup] = builder.shuffle(table, None, entries.numbers)
    bits = characters.constants([1 << character // 16 for character in ASCII])
    rows = builder.select(lanes.vector(live.test), bits, 0)
    while rows.type.lanes > 16:
        rows = builder.or_(*halves(builder, rows))
    return rows
