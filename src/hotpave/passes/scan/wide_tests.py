"""Computes bundles in vectors or in a word, and finds the first lane whose test fails."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from hotpave.analysis.bundles import SHIFTS, Bundle, Carried, Elements, Operation, Scalars
from hotpave.analysis.streams import Window
from hotpave.ir import Builder, Value
from hotpave.passes.scan.class_tests import in_bitmap, is_member
from hotpave.passes.scan.packed_words import pack
from hotpave.rewrite.lanes import Vectorizer, from_scalars, ordered
from hotpave.rewrite.speculative_loads import speculative_load

_WORD = 8


@dataclass(frozen=True)
class Failures:
    """An integer in which a lane that fails has some of its bits set."""

    mask: Value
    lane_bits: int
    descending: bool

    def first(self, builder: Builder, *, certain: bool = True) -> Value:
        """The first such lane as a 64-bit integer. If it is not `certain` that one fails, the number of lanes."""
        mask, spare = self.mask, 32 - self.mask.type.bits
        if self.descending and spare > 0:
            # x86 counts the leading zeros of a narrower register slowly.
            shifted = builder.binary("shl", builder.resize(mask, builder.context.i32), spare)
            mask, certain = shifted if certain else builder.or_(shifted, 1 << spare - 1), True
        count = builder.intrinsic("ctlz" if self.descending else "cttz", [mask.type], mask, certain)
        return builder.binary("udiv", builder.resize(count, builder.context.i64), self.lane_bits)

    def includes(self, builder: Builder, lane: Value) -> Value:
        """Whether the lane fails, for a mask with one bit a lane."""
        lane = builder.resize(lane, self.mask.type)
        bit = builder.sub(self.mask.type.bits - 1, lane) if self.descending else lane
        return builder.resize(builder.binary("lshr", self.mask, bit), builder.context.i1)


class Lanes(Vectorizer):
    """Writes bundles with early loads.

    Vectors keep the order of memory, so if the elements are `descending`, lane 0 is the last of a vector.
    """

    def __init__(
        self,
        builder: Builder,
        count: int,
        descending: bool,
        windows: Iterable[Window],
        resolve: Callable[[Value], Value],
    ) -> None:
        super().__init__(builder, count)
        self.descending = descending
        self._windows = {window.position.stream: window for window in windows}
        self._resolve = resolve
        self.bitmaps: dict[Bundle, Value] = {}
        """The bitmaps of the classes that the program has worked out."""
        self.packed: list[tuple[Value, list[Value]]] = []
        """The words that were made of scalars."""

    def failures(self, passing: Bundle, used: int, *, as_word: bool = False) -> Failures:
        """Computes which of the first `used` lanes fail."""
        builder = self.builder
        if as_word and (sides := self._word_sides(passing)):
            mask = builder.binary("xor", *sides)
        else:
            failing = builder.not_(self.vector(passing))
            mask = builder.cast("bitcast", failing, builder.context.integer(self.count))
        lane_bits = mask.type.bits // self.count
        if unused := (self.count - used) * lane_bits:
            mask = builder.and_(mask, -1 << unused if self.descending else (1 << used * lane_bits) - 1)
        return Failures(mask, lane_bits, self.descending)

    def element(self, vector: Value, lane: Value | int) -> Value:
        if self.descending:
            lane = self.count - 1 - lane if isinstance(lane, int) else self.builder.sub(self.count - 1, lane)
        return self.builder.extract(vector, lane)

    def write(self, bundle: Bundle) -> Value:
        builder, count = self.builder, self.count
        match bundle:
            case Scalars(values):
                return self._gather([builder.freeze(value) for value in values])
            case Elements(loads, _, step):
                vector = speculative_load(builder, loads[0].type.vector(count), self._address(bundle))
                return ordered(builder, vector, -step if self.descending else step)
            case Carried(phi, following):
                later = self.vector(following)
                first = builder.insert(later.type.poison, builder.freeze(self._resolve(phi)), 0)
                order = [*range(1, count), count] if self.descending else [count, *range(count - 1)]
                return builder.shuffle(later, first, order)
            case Operation("class", (byte,)):
                return in_bitmap(builder, self.vector(byte), {0: self.bitmaps[bundle]})
            case Operation("member", (value,), members=members):
                return is_member(builder, self.vector(value), members)
            case Operation("freeze", (value,)):
                return self.vector(value)
        assert isinstance(bundle, Operation)
        vector = self._narrow_equality(bundle) or super().write(bundle)
        # Nothing else here makes poison, which would spread from an unused lane to the whole mask.
        return builder.freeze(vector) if bundle.name in SHIFTS else vector

    def _narrow_equality(self, test: Operation) -> Value | None:
        """Compares in the elements' own width.

        C compares a `char` with an `int` in 32 bits, but 8 will do once the `int` is known to fit.
        """
        if test.name != "icmp" or test.predicate not in ("eq", "ne"):
            return None
        wide, known = sorted(test.operands, key=lambda side: isinstance(side, Scalars))
        if not (isinstance(known, Scalars) and isinstance(wide, Operation) and wide.name in ("zext", "sext")):
            return None
        builder, elements = self.builder, self.vector(wide.operands[0])
        values = [builder.freeze(value) for value in known.values]
        narrow = [builder.resize(value, elements.type.element) for value in values]
        fits = [
            builder.icmp("eq", builder.cast(wide.name, each, value.type), value)
            for each, value in zip(narrow, values, strict=True)
        ]
        equal = builder.and_(builder.icmp("eq", elements, self._gather(narrow)), self._gather(fits))
        return equal if test.predicate == "eq" else builder.not_(equal)

    def _gather(self, values: Sequence[Value]) -> Value:
        vector = from_scalars(self.builder, values, self.count)
        return self.builder.shuffle(vector, None, self._in_order(len(values)))

    def _in_order(self, period: int) -> list[int]:
        return [lane % period for lane in range(self.count)][:: -1 if self.descending else 1]

    def _address(self, elements: Elements) -> Value:
        window = self._windows[elements.positions[0].stream]
        distance = elements.extent(self.count).start - window.position.offset
        return self.builder.offset(self._resolve(window.anchor.address), distance)

    def _word_sides(self, test: Bundle) -> tuple[Value, Value] | None:
        """A few elements that must be equal to others are compared faster in an ordinary register."""
        if not isinstance(test, Operation) or (test.name, test.predicate) != ("icmp", "eq"):
            return None
        left, right = test.operands
        if not self._fits_word(left) or not self._fits_word(right):
            return None
        return self._word(left), self._word(right)

    def _fits_word(self, side: Bundle) -> bool:
        if isinstance(side, Elements):
            return (side.step < 0) == self.descending and abs(side.step) * self.count <= _WORD
        return isinstance(side, Scalars)

    def _word(self, side: Bundle) -> Value:
        builder = self.builder
        if isinstance(side, Elements):
            kind = builder.context.integer(side.loads[0].type.bits * self.count)
            return speculative_load(builder, kind, self._address(side))
        assert isinstance(side, Scalars)
        parts = [side.values[lane] for lane in self._in_order(len(side.values))]
        self.packed.append((pack(builder, parts), parts))
        return self.packed[-1][0]
