"""The bytes that an instruction touches: in one run, and over all the iterations of a loop."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from hotpave.analysis.cursors import fastest_cursor, largest_value
from hotpave.analysis.effects import BLOCK_MOVES, is_barrier
from hotpave.analysis.induction import Affine, CountedExit, Induction
from hotpave.analysis.linear import Linear, linear
from hotpave.analysis.loops import Loop
from hotpave.ir import Call, Instruction, Value

# Extents this close are tested as one, since little else fits between them.
_NEIGHBOURLY_GAP = 16
# A test of a wider table than this would too often take in other objects that the index never reaches.
_LARGEST_TABLE = 1 << 20


class Footprint(NamedTuple):
    """What a load, a store or one side of a block move touches."""

    instruction: Instruction
    operand: int
    writes: bool

    @property
    def address(self) -> Value:
        return self.instruction.operands[self.operand]

    @property
    def length(self) -> Value:
        if isinstance(self.instruction, Call):
            return self.instruction.arguments[2]
        return self.instruction.context.i64.constant(self.instruction.accessed_type.size)


def footprints(instruction: Instruction) -> list[Footprint]:
    """All the memory that the instruction touches, or nothing if that is not known."""
    if instruction.is_plain_access:
        writes = instruction.opcode == "store"
        return [Footprint(instruction, int(writes), writes)]
    if isinstance(instruction, Call) and instruction.intrinsic in BLOCK_MOVES and not is_barrier(instruction):
        sources = [] if instruction.intrinsic == "memset" else [Footprint(instruction, 1, False)]
        return [Footprint(instruction, 0, True), *sources]
    return []


class Extent(NamedTuple):
    start: Linear
    size: int

    @staticmethod
    def of(access: Instruction) -> Extent:
        return Extent(linear(access.address), access.accessed_type.size)

    @property
    def origin(self) -> Linear:
        """Extents with the same origin are a known distance apart."""
        return Linear(self.start.terms)

    def overlaps(self, other: Extent) -> bool | None:
        """Whether two extents share a byte. None if that is known only at run time."""
        apart = (other.start - self.start).number
        return None if apart is None else -other.size < apart < self.size


def clusters(extents: Iterable[Extent], gap: float = _NEIGHBOURLY_GAP) -> list[Extent]:
    """Covers the extents with fewer, by joining those that are at most `gap` bytes apart."""
    by_origin: dict[Linear, list[Extent]] = {}
    for extent in extents:
        by_origin.setdefault(extent.origin, []).append(extent)
    joined = []
    for members in by_origin.values():
        current, *rest = sorted(members, key=lambda extent: extent.start.constant)
        for extent in rest:
            offset = extent.start.constant - current.start.constant
            if offset <= current.size + gap:
                current = Extent(current.start, max(current.size, offset + extent.size))
            else:
                joined.append(current)
                current = extent
        joined.append(current)
    return joined


class Reach(NamedTuple):
    """The bytes that an access may touch in each iteration: `size` of them, from `address` on."""

    address: Affine
    size: int

    @property
    def moves(self) -> bool:
        return self.address.stride != 0 or any(each.step != Linear() for each in self.address.assumptions)


def reach(footprint: Footprint, induction: Induction, *, counted: bool) -> Reach | None:
    """The reach of an access in its loop, if it has one.

    Without a `counted` exit, only what stays in one place has a reach that a guard can test.
    """
    if (length := footprint.length.unsigned) is None or length > _LARGEST_TABLE:
        return None
    size = length
    form = induction.forms.exact(footprint.address)
    address = induction.evolve(form)
    if not address:
        for term, factor in form.terms.items():
            largest = largest_value(term)
            if (
                term.value in induction.loop
                and largest is not None
                and 0 < factor * largest <= _LARGEST_TABLE
            ):
                form, size = form - Linear({term: factor}), size + factor * largest
        address = induction.evolve(form)
    if not address:
        if not (cursor := fastest_cursor(linear(footprint.address), induction.loop)):
            return None
        address, size = cursor.address, length + cursor.lead
    reached = Reach(address, size)
    return reached if counted or not reached.moves else None


def likeliest_exit(loop: Loop, induction: Induction) -> CountedExit | None:
    """A bound that the loop was never seen to reach may be huge, and ranges based on it would overlap."""

    def taken(exit_: CountedExit) -> float:
        return sum(
            loop.frequencies.probability(source, to) for source, to in loop.exits if source is exit_.block
        )

    best = max(induction.counted_exits(), key=taken, default=None)
    only_one = len({source for source, _ in loop.exits}) == 1
    return best if best and (taken(best) or only_one) else None
