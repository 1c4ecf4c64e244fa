"""Character classes: a test of one byte, however it is written, is the set of the values that pass it.

The set is found by evaluating the test for all 256. That does away with constant tables, switches and bit masks.
If a table may change, the program has to do that, and then does it for ASCII only.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

from hotpave.analysis.aliasing import is_dereferenceable
from hotpave.analysis.bundles import Bundle, Carried, Elements, Operation, Scalars, parts
from hotpave.analysis.effects import alternatives
from hotpave.analysis.linear import Linear
from hotpave.analysis.ranges import runs_of
from hotpave.ir import Instruction, Value
from hotpave.passes.scan.byte_functions import BYTES, bits_of, evaluated, number_of

ASCII = range(128)
_MOST_CHOICES = 4
_MOST_TABLE_BYTES = 512


class Entries(NamedTuple):
    """The part of a table that ASCII characters lead to."""

    load: Instruction
    start: Linear
    size: int
    """The size of that part in bytes, rounded up to a power of two."""
    numbers: list[int]
    """The number of each character's entry, counted from the start."""

    @property
    def always_exists(self) -> bool:
        return is_dereferenceable(self.start, self.size)


@dataclass(frozen=True, eq=False, kw_only=True)
class LiveClass(Operation):
    """A class that the program works out from tables. It agrees with `test` only for bytes below 128."""

    test: Operation
    source: Bundle
    """What stands for the byte in the test."""
    entries: dict[Operation, Entries]


def comparing_cost(members: frozenset[int]) -> int:
    """The vector instructions that it takes to compare with each run."""
    return sum(2 if len(run) == 1 else 4 for run in runs_of(members))


def other_bytes(members: frozenset[int]) -> frozenset[int]:
    return frozenset(BYTES) - members


class Classifier:
    """Rewrites bundles so that they test for members of classes wherever that is cheaper."""

    def __init__(self) -> None:
        self._made: dict[Bundle, Bundle] = {}

    def rewritten(self, bundle: Bundle) -> Bundle:
        if bundle not in self._made:
            self._made[bundle] = self._rewritten(bundle)
        return self._made[bundle]

    def _rewritten(self, bundle: Bundle) -> Bundle:
        if isinstance(bundle, Carried):
            return replace(bundle, following=self.rewritten(bundle.following))
        if not isinstance(bundle, Operation):
            return bundle
        found = self._as_class(bundle) if bundle.result.bits == 1 else None
        return found or replace(bundle, operands=tuple(map(self.rewritten, bundle.operands)))

    def _as_class(self, test: Operation) -> Bundle | None:
        pieces = parts([test], past_carried=False)
        sources = [each for each in pieces if isinstance(each, Elements | Carried)]
        # Two loads of what seems one place may differ, if a store comes between or an index wraps.
        if len(sources) != 1 or bits_of(sources[0]) != 8:
            return None
        byte, operations = self.rewritten(sources[0]), [e for e in pieces if isinstance(e, Operation)]
        unknown = [each for each in pieces if isinstance(each, Scalars) and number_of(each) is None]
        if any(each.table for each in operations):
            known = _for_each_choice(test, byte, unknown) if unknown else _member(test, byte, {})
            return known or _live_class(test, byte, sources[0], pieces)
        if unknown or not (member := _member(test, byte, {})):
            return None
        cost = min(comparing_cost(member.members), comparing_cost(other_bytes(member.members)))
        return member if cost < sum(map(_cost, operations)) else None


def _for_each_choice(test: Operation, byte: Bundle, unknown: list[Scalars]) -> Bundle | None:
    """Makes a class for each value of a mask, as in `table[c] & (strict ? 3 : 1)`."""
    (value, *others) = dict.fromkeys(value for each in unknown for value in each.values)
    if others or not (choices := _choices(value)):
        return None
    classes = []
    for choice in choices:
        if not (member := _member(test, byte, dict.fromkeys(unknown, choice))):
            return None
        sides = Scalars((value,)), Scalars((value.type.constant(choice),))
        classes.append(Operation("and", (Operation("icmp", sides, test.result, "eq"), member), test.result))
    return reduce(lambda left, right: Operation("or", (left, right), test.result), classes)


def _choices(value: Value) -> list[int]:
    if value.type.bits == 1:
        return [0, 1]
    numbers = list(dict.fromkeys(each.unsigned for each in alternatives(value)))
    return [] if None in numbers or len(numbers) > _MOST_CHOICES else [each or 0 for each in numbers]


def _member(test: Operation, byte: Bundle, given: Mapping[Scalars, int]) -> Operation | None:
    if None in (outcomes := evaluated(test, given)):
        return None
    return Operation("member", (byte,), test.result, members=frozenset(b for b in BYTES if outcomes[b]))


def _live_class(test: Operation, byte: Bundle, source: Bundle, pieces: list[Bundle]) -> LiveClass | None:
    # One bitmap serves all lanes, but each test of an unrolled loop may compare with a value of its own.
    if any(isinstance(each, Scalars) and len(set(each.values)) > 1 for each in pieces):
        return None
    found = {each: _entries(each) for each in pieces if isinstance(each, Operation) and each.table}
    entries = {lookup: each for lookup, each in found.items() if each}
    if len(entries) < len(found):
        return None
    return LiveClass("class", (byte,), test.result, test=test, source=source, entries=entries)


def _entries(lookup: Operation) -> Entries | None:
    table, (index,) = lookup.table, lookup.operands
    assert table and lookup.load
    offsets = [
        table.offset(each, bits_of(index)) for each in evaluated(index, {})[: len(ASCII)] if each is not None
    ]
    if len(offsets) < len(ASCII) or table.scale % table.kind.size or not table.origin.base:
        return None
    low = min(offsets)
    size = max(1 << (max(offsets) + table.kind.size - low - 1).bit_length(), 16)
    numbers = [(offset - low) // table.kind.size for offset in offsets]
    return Entries(lookup.load, table.origin + low, size, numbers) if size <= _MOST_TABLE_BYTES else None


def _cost(operation: Operation) -> int:
    """The vector instructions that an operation takes. A wider type takes several vectors."""
    own = comparing_cost(operation.members) if operation.name == "member" else int(operation.name != "not")
    return own * max(bits_of(operation.operands[0]), operation.result.bits, 8) // 8
