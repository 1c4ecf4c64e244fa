"""Shortens a checksum's input by long division, a vector at a time, and sums up only the remainder.

    quotient[p] = input[p] ^ quotient[p - tap] ^ ...      for all but the last bytes
    rest[p]     = input[p] ^ quotient[p - tap] ^ ...      for those, where the quotient is 0

The latest part of the quotient lies in a ring on the stack. The original loop does the last iterations.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from itertools import product

from hotpave.analysis.bitmaps import BitMap
from hotpave.analysis.footprints import Extent
from hotpave.ir import Builder, Instruction, Phi, Value
from hotpave.passes.crc.checksums import COMPARED_BYTES, Checksum, Expected, Folding
from hotpave.passes.crc.gf2 import ones
from hotpave.rewrite.edges import add_edge, replace_terminator
from hotpave.rewrite.guard import Guard

_USUAL_STEPS = 200


def shortest_input(folding: Folding) -> int:
    """The fewest bytes for which the division pays. They leave room for the bytes that take in the state."""
    return 2 * folding.rest


def fold(checksum: Checksum, folding: Folding) -> None:
    header, (entry,) = checksum.loop.header, checksum.loop.entries
    builder, word = Builder(entry.terminator), header.context.i64
    guard = Guard(builder)
    last = guard.last_iteration(checksum.count)
    read = [guard.span(checksum.block, checksum.size, last)]
    if table := checksum.expected:
        read.append(guard.fixed_span(Extent(table.start, len(table.entries) * table.entries[0].type.size)))
    for store, span in product(checksum.stores, read):
        guard.disjoint(guard.fixed_span(Extent.of(store)), span)
    skipped = builder.sub(last, builder.binary("urem", last, folding.unit // checksum.size))
    length = builder.mul(skipped, checksum.size)
    guard.require(builder.icmp("uge", length, shortest_input(folding)))
    is_long, start = builder.freeze(guard.condition), header.function.add_block("fold", after=entry)
    replace_terminator(entry, lambda at: at.branch(is_long, start, header, (3, 1)))

    builder = Builder(start, like=header.terminator)
    if checksum.expected:
        holds, folds = _holds(builder, checksum.expected), header.function.add_block("fold", after=start)
        builder.branch(holds, folds, header, (_USUAL_STEPS, 1))
        add_edge(builder.block, header, lambda phi: phi.value_from(entry))
        builder.place = folds
    # Taken only now, the space does not add up in a recursion.
    stack = builder.intrinsic("stacksave", [header.context.ptr])
    division = _Division(builder, folding, Guard(builder).pointer(checksum.block.start))
    rest = division.rest_of(_seed_words(builder, checksum), length)
    values = _summed(builder, checksum, rest, word.constant(folding.rest))
    builder.intrinsic("stackrestore", [stack.type], stack)
    for phi, step in checksum.counters.items():
        values[phi] = builder.advance(
            phi.value_from(entry), builder.mul(Guard(builder).integer(step), skipped)
        )
    builder.jump(header)
    add_edge(builder.block, header, values.__getitem__)


class _Division:
    def __init__(self, builder: Builder, folding: Folding, source: Value) -> None:
        self._builder, self._folding, self._source = builder, folding, source
        self._vector = builder.context.i64.vector(folding.width // 8)
        self._ring_size = 1 << (max(folding.taps) - 1).bit_length()
        # The ring is kept twice in a row, so that no load has to wrap.
        self._ring = self._space(2 * self._ring_size)
        word = builder.context.i64
        builder.intrinsic("memset", [self._ring.type, word], self._ring, 0, 2 * self._ring_size, 0)

    def rest_of(self, seeds: list[Value], length: Value) -> Value:
        """Divides the input, and returns the address of the remainder.

        The seeds are added to the first words, which lie before the nearest tap.
        """
        builder, folding, word, lanes = self._builder, self._folding, length.type, self._vector.lanes
        lead = -(-len(seeds) // lanes) * folding.width
        for first in range(0, len(seeds), lanes):
            seed, place = self._vector.zero, word.constant(8 * first)
            for lane, value in enumerate(seeds[first : first + lanes]):
                seed = builder.insert(seed, value, lane)
            self._keep(builder.binary("xor", self._input(place), seed), place)
        rest, end = self._space(folding.rest), builder.sub(length, folding.rest)
        with _counting(builder, word.constant(lead), end, folding.width) as place:
            self._keep(self._reduced(place), place)
        with _counting(builder, end, length, folding.width) as place:
            builder.store(self._reduced(place), builder.offset(rest, builder.sub(place, end)))
            self._keep(self._vector.zero, place)
        return rest

    def _space(self, size: int) -> Value:
        slot = self._builder.move(self._builder.stack_slot(self._builder.context.i8.array(size), "fold"))
        slot.alignment = self._folding.width
        # If LLVM decides the guard, space of a known size becomes part of every frame.
        count = Builder(slot).opaque(slot.operands[0])
        slot.set_operand(0, count)
        return slot

    def _input(self, place: Value) -> Value:
        return self._builder.load(self._vector, self._builder.offset(self._source, place))

    def _in_ring(self, place: Value) -> Value:
        return self._builder.offset(self._ring, self._builder.and_(place, self._ring_size - 1))

    def _reduced(self, place: Value) -> Value:
        builder, total, here = self._builder, self._input(place), self._in_ring(place)
        for tap in self._folding.taps:
            alignment = self._folding.width if tap % self._folding.width == 0 else 1
            earlier = builder.load(self._vector, builder.offset(here, self._ring_size - tap), alignment)
            total = builder.binary("xor", total, earlier)
        return total

    def _keep(self, vector: Value, place: Value) -> None:
        for copy in (0, self._ring_size):
            self._builder.store(vector, self._builder.offset(self._in_ring(place), copy), self._folding.width)


@contextmanager
def _counting(builder: Builder, first: Value, end: Value, step: int) -> Iterator[Value]:
    """A loop of one block, which runs at least once."""
    before = builder.block
    body = builder.function.add_block("fold.loop", after=before)
    builder.jump(body)
    builder.place = body
    place = builder.phi(first.type, [(first, before)], "place")
    yield place
    following, done = builder.add(place, step), builder.function.add_block("fold.done", after=body)
    place.add(following, body)
    builder.branch(builder.icmp("ult", following, end), body, done, (_USUAL_STEPS, 1))
    builder.place = done


def _holds(builder: Builder, expected: Expected) -> Value:
    word, kind = builder.context.i64, expected.entries[0].type.array(len(expected.entries))
    model = builder.function.module.add_variable(f"{builder.function.name}.crc", kind)
    model.initializer, model.is_constant, model.linkage = kind.constants(expected.entries), True, "private"
    table, vector, before = (
        Guard(builder).pointer(expected.start),
        word.vector(COMPARED_BYTES // 8),
        builder.block,
    )
    with _counting(builder, word.zero, word.constant(kind.size), COMPARED_BYTES) as place:
        so_far = builder.phi(vector, [(vector.zero, before)])
        actual, wanted = (builder.load(vector, builder.offset(each, place)) for each in (table, model))
        so_far.add(differences := builder.or_(so_far, builder.binary("xor", actual, wanted)), builder.block)
    return builder.freeze(builder.icmp("eq", builder.intrinsic("vector.reduce.or", [vector], differences), 0))


def _seed_words(builder: Builder, checksum: Checksum) -> list[Value]:
    """What to add to the input so that the sum may start from 0."""
    word, seeds = builder.context.i64, iter(checksum.seeds)
    words = [word.zero] * -(-max(checksum.seeds).bit_length() // 64)
    for phi in checksum.state:
        moves = [(bit, *divmod(place, 64)) for bit in range(phi.type.bits) for place in ones(next(seeds))]
        first = builder.resize(phi.value_from(checksum.loop.entries[0]), word)
        for number, total in enumerate(words):
            rotations = BitMap.of(64, ((to - bit, 1 << to) for bit, own, to in moves if own == number))
            parts = (
                builder.and_(builder.intrinsic("fshl", [word], first, first, distance), mask)
                for distance, mask in rotations.masks
            )
            words[number] = reduce(lambda left, right: builder.binary("xor", left, right), parts, total)
    return words


def _summed(builder: Builder, checksum: Checksum, data: Value, length: Value) -> dict[Phi, Value]:
    """The state that the loop's own arithmetic gets from 0 over other data."""
    header, before = checksum.loop.header, builder.block
    with _counting(builder, length.type.zero, length, checksum.size) as place:
        phis = {phi: builder.phi(phi.type, [(phi.type.zero, before)], phi.name) for phi in checksum.state}
        copies = dict[Value, Value](phis.items())
        for each in header.body:
            if each in checksum.loads:
                address = builder.offset(data, builder.add(place, checksum.loads[each]))
                copies[each] = builder.load(each.type, address)
            elif each in checksum.arithmetic:
                copies[each] = _copy(builder, checksum, each, copies)
        following = {phi: copies.get(phi.value_from(header), phi.value_from(header)) for phi in phis}
        for phi, own in phis.items():
            own.add(following[phi], builder.block)
    return following


def _copy(builder: Builder, checksum: Checksum, original: Instruction, copies: dict[Value, Value]) -> Value:
    if original in checksum.lookups:
        table, index = checksum.lookups[original]
        offset = builder.mul(
            builder.resize(copies[index], builder.context.i64, signed=table.signed), table.scale
        )
        return builder.load(table.kind, builder.offset(Guard(builder).pointer(table.origin), offset))
    return builder.speculate(original, copies)
