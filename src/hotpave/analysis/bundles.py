"""Bundles: values that are computed alike from neighbouring elements, so that one vector can hold them all.

This is the analysis of the vectorizer that `vector-reduce`, `narrow`, `widen` and `fuse-exits` share, in the manner
of superword-level parallelism. The lanes are several values of straight-line code, or one value in several
iterations. `rewrite.lanes.Vectorizer` writes the vectors.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from hotpave.analysis.cfg import closure
from hotpave.analysis.choices import SATURATIONS
from hotpave.analysis.effects import DIVISIONS, is_lane_type, is_movable, is_speculatable
from hotpave.analysis.expressions import EXTREMES
from hotpave.analysis.induction import INVERSE, SWAPPED
from hotpave.analysis.linear import Decomposer
from hotpave.analysis.streams import Position, locate
from hotpave.analysis.tables import Table
from hotpave.ir import Instruction, Phi, Type, Value

CASTS = ("zext", "sext", "trunc")
SHIFTS = ("shl", "lshr", "ashr")
INTEGER_OPERATIONS = (
    "add", "sub", "mul", "and", "or", "xor", "select", "icmp", "freeze", "abs", *EXTREMES, *CASTS, *SHIFTS,
)  # fmt: skip
"""The operations that every vector unit has."""
SLOWER_OPERATIONS = (*DIVISIONS, *SATURATIONS, "ctpop", "bswap", "fshl", "fshr")
FLAGGED_INTRINSICS = ("abs", "ctlz", "cttz")
"""The last argument of these only says whether some input gives poison."""


@dataclass(frozen=True, eq=False)
class Scalars:
    """Values that are known beforehand. They repeat if there are more lanes."""

    values: tuple[Value, ...]


@dataclass(frozen=True, eq=False)
class Elements:
    """Loads of neighbouring elements: each lane is `step` bytes after the one before."""

    loads: tuple[Instruction, ...]
    positions: tuple[Position, ...]
    step: int

    def extent(self, lanes: int) -> range:
        """The offsets in its stream that so many lanes cover."""
        first = self.positions[0].offset + min(self.step, 0) * (lanes - 1)
        return range(first, first + abs(self.step) * lanes)


@dataclass(frozen=True, eq=False)
class Operation:
    name: str
    """An opcode, an intrinsic, `not`, a test for being a `member` of a set, or a `lookup` in a table."""
    operands: tuple[Bundle, ...]
    result: Type
    predicate: str = ""
    members: frozenset[int] = frozenset()
    table: Table | None = None
    load: Instruction | None = None

    @staticmethod
    def like(instruction: Instruction, operands: tuple[Bundle, ...] = ()) -> Operation:
        predicate = instruction.predicate if instruction.opcode in ("icmp", "fcmp") else ""
        return Operation(instruction.operation, operands, instruction.type, predicate)


@dataclass(frozen=True, eq=False)
class Carried:
    """A loop's variable: each lane holds what `following` had in the lane before."""

    phi: Phi
    following: Bundle


@dataclass(frozen=True, eq=False)
class Counting:
    """An induction variable: each lane holds its value in the next iteration."""

    phi: Phi


Bundle = Scalars | Elements | Operation | Carried | Counting


class Outcome(NamedTuple):
    condition: Value
    holds: bool


class Bundler:
    """Subclasses say which values are known beforehand, which loads may move, and what becomes of phis."""

    operations: Collection[str] = (*INTEGER_OPERATIONS, "fcmp", "fabs")
    depth_limit = 14

    def __init__(self) -> None:
        self.forms = Decomposer()
        self._made: dict[tuple[Value, ...], Bundle | None] = {}
        self._positions: dict[Instruction, Position] = {}
        self._depth = 0

    def is_known(self, value: Value) -> bool:
        raise NotImplementedError

    def step(self, loads: Sequence[Instruction], apart: int | None) -> int | None:
        """The distance between lanes, if these loads can be widened. `apart` is theirs, if they are several."""
        raise NotImplementedError

    def join(self, phi: Phi) -> Bundle | None:
        return None

    def lookup(self, loads: Sequence[Instruction]) -> Bundle | None:
        return None

    def position(self, access: Instruction) -> Position:
        if access not in self._positions:
            self._positions[access] = locate(self.forms, access.address)
        return self._positions[access]

    def passing(self, outcomes: Sequence[Outcome]) -> Bundle | None:
        """The bundle that is true in the lanes whose conditions have these outcomes."""
        conditions = [outcome.condition for outcome in outcomes]
        if all(each.opcode == "icmp" for each in conditions):
            return self._comparison(outcomes)
        bundle = self.bundle(conditions) if len({outcome.holds for outcome in outcomes}) == 1 else None
        if not bundle or outcomes[0].holds:
            return bundle
        return Operation("not", (bundle,), conditions[0].type)

    def bundle(self, values: Sequence[Value]) -> Bundle | None:
        key = tuple(values)
        if key not in self._made and self._depth < self.depth_limit:
            # A value that depends on itself finds this.
            self._made[key] = None
            self._depth += 1
            self._made[key] = self.make(key)
            self._depth -= 1
        return self._made.get(key)

    def make(self, values: tuple[Value, ...]) -> Bundle | None:
        kind = values[0].type
        if not is_lane_type(kind) or any(value.type != kind for value in values):
            return None
        if all(self.is_known(value) for value in values):
            return Scalars(values)
        instructions = [value for value in values if isinstance(value, Instruction)]
        if len(instructions) < len(values) or len({each.operation for each in instructions}) > 1:
            return None
        first, name = instructions[0], instructions[0].operation
        if isinstance(first, Phi):
            return self.join(first) if len(values) == 1 else None
        if name == "load":
            return self._elements(instructions) or self.lookup(instructions)
        if name == "icmp":
            return self._comparison([Outcome(each, True) for each in values])
        if name not in self.operations or not all(map(is_speculatable, instructions)):
            return None
        if name == "fcmp" and len({each.predicate for each in instructions}) > 1:
            return None
        operands = self._columns([lane_operands(each) for each in instructions])
        return Operation.like(first, operands) if operands else None

    def _comparison(self, outcomes: Sequence[Outcome]) -> Bundle | None:
        rows: list[list[Value]] = []
        predicates = []
        for test, holds in outcomes:
            assert isinstance(test, Instruction)
            predicate, row = test.predicate if holds else INVERSE[test.predicate], test.operands
            if rows and self._source(row[0]) != self._source(rows[0][0]) == self._source(row[1]):
                predicate, row = SWAPPED[predicate], row[::-1]
            rows.append(row)
            predicates.append(predicate)
        operands = self._columns(rows) if len(set(predicates)) == 1 else None
        return Operation("icmp", operands, outcomes[0].condition.type, predicates[0]) if operands else None

    def _source(self, value: Value) -> object:
        """The stream that an operand comes from, by which the sides of comparisons are matched."""
        while value.opcode in CASTS:
            value = value.operands[0]
        return (
            self.position(value).stream if isinstance(value, Instruction) and value.opcode == "load" else None
        )

    def _columns(self, rows: list[list[Value]]) -> tuple[Bundle, ...] | None:
        bundles = [self.bundle(column) for column in zip(*rows, strict=True)]
        return tuple(filter(None, bundles)) if all(bundles) else None

    def _elements(self, loads: list[Instruction]) -> Elements | None:
        if not all(is_movable(load) for load in loads):
            return None
        positions = tuple(self.position(load) for load in loads)
        gaps = {after.offset - before.offset for before, after in pairwise(positions)}
        if len(gaps) > 1 or len({position.stream for position in positions}) > 1:
            return None
        step = self.step(loads, min(gaps, default=None))
        return Elements(tuple(loads), positions, step) if step and abs(step) == loads[0].type.size else None


def elements_of(bundles: Iterable[Bundle]) -> list[Elements]:
    return [each for each in parts(bundles) if isinstance(each, Elements)]


def parts(bundles: Iterable[Bundle], *, past_carried: bool = True) -> list[Bundle]:
    """The bundles and all that they are computed from, each once."""

    def sources(bundle: Bundle) -> Sequence[Bundle]:
        if isinstance(bundle, Operation):
            return bundle.operands[::-1]
        return [bundle.following] if isinstance(bundle, Carried) and past_carried else []

    return list(closure(list(bundles)[::-1], sources))


def lane_operands(instruction: Instruction) -> list[Value]:
    """The operands that become vectors."""
    return instruction.inputs[: 1 if instruction.operation in FLAGGED_INTRINSICS else None]
