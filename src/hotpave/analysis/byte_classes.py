"""Character classes: a test of one byte, however it is written, is the set of the values that pass it.

The set is found by evaluating the test for all 256. That does away with constant tables, switches and bit masks.
"""

import operator
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import reduce
from itertools import groupby

from hotpave.analysis.bundles import Bundle, Carried, Elements, Operation, Scalars, parts
from hotpave.ir import Value

Column = list[int | None]
"""A bundle's unsigned value for each byte. None stands for poison, or for an entry outside its table."""

_BYTES = range(256)
_MOST_CHOICES = 4
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "add": operator.add, "sub": operator.sub, "mul": operator.mul, "and": operator.and_, "or": operator.or_,
    "xor": operator.xor, "shl": operator.lshift, "lshr": operator.rshift, "ashr": operator.rshift,
    "umin": min, "smin": min, "umax": max, "smax": max,
}  # fmt: skip


def runs_of(members: frozenset[int]) -> list[range]:
    runs = ([member for _, member in run] for _, run in groupby(enumerate(sorted(members)), _gap))
    return [range(run[0], run[-1] + 1) for run in runs]


def _gap(numbered: tuple[int, int]) -> int:
    return numbered[1] - numbered[0]


def comparing_cost(members: frozenset[int]) -> int:
    """The vector instructions that it takes to compare with each run."""
    return sum(2 if len(run) == 1 else 4 for run in runs_of(members))


def other_bytes(members: frozenset[int]) -> frozenset[int]:
    return frozenset(_BYTES) - members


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
        pieces = list(parts([test], past_carried=False))
        sources = [each for each in pieces if isinstance(each, Elements | Carried)]
        if len({_identity(each) for each in sources}) != 1 or _bits(sources[0]) != 8:
            return None
        byte, operations = self.rewritten(sources[0]), [e for e in pieces if isinstance(e, Operation)]
        unknown = [each for each in pieces if isinstance(each, Scalars) and _number(each) is None]
        looks_up = any(each.table for each in operations)
        if unknown:
            return _for_each_choice(test, byte, unknown) if looks_up else None
        member = _member(test, byte, {})
        if not member or looks_up:
            return member
        cost = min(comparing_cost(member.members), comparing_cost(other_bytes(member.members)))
        return member if cost < sum(map(_cost, operations)) else None


def _for_each_choice(test: Operation, byte: Bundle, unknown: list[Scalars]) -> Bundle | None:
    """As in `table[c] & (strict ? 3 : 1)`, where each value of the mask makes a class of its own."""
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
    arms = value.operands[value.opcode == "select" :] if value.opcode in ("select", "phi") else []
    numbers = list(dict.fromkeys(arm.unsigned for arm in arms))
    return [] if None in numbers or len(numbers) > _MOST_CHOICES else [each or 0 for each in numbers]


def _member(test: Operation, byte: Bundle, given: Mapping[Scalars, int]) -> Operation | None:
    columns: dict[Bundle, Column] = {}

    def column(bundle: Bundle) -> Column:
        if bundle not in columns:
            if isinstance(bundle, Operation):
                rows = zip(*map(column, bundle.operands), strict=True)
                bits = _bits(bundle.operands[0]), bundle.result.bits
                columns[bundle] = [_evaluate(bundle, row, *bits) for row in rows]
            elif isinstance(bundle, Scalars):
                columns[bundle] = [given.get(bundle, _number(bundle))] * len(_BYTES)
            else:
                columns[bundle] = list(_BYTES)
        return columns[bundle]

    if None in (outcomes := column(test)):
        return None
    return Operation("member", (byte,), test.result, members=frozenset(b for b in _BYTES if outcomes[b]))


def _evaluate(operation: Operation, row: tuple[int | None, ...], bits: int, result_bits: int) -> int | None:
    name = operation.name
    if name == "select" and row[0] is not None:
        return row[1] if row[0] else row[2]
    # The original does not get to the second of two tests that the first has decided.
    if bits == 1 and name in ("and", "or") and (decided := int(name == "or")) in row:
        return decided
    numbers = [each for each in row if each is not None]
    if len(numbers) < len(row) or (name in ("shl", "lshr", "ashr") and numbers[1] >= bits):
        return None
    if operation.table:
        return operation.table.entry(numbers[0], bits)
    if name == "member":
        return int(numbers[0] in operation.members)
    if name in ("sext", "ashr", "smin", "smax") or operation.predicate.startswith("s"):
        numbers = [each - (each >> bits - 1 << bits) for each in numbers]
    if name == "icmp":
        return int(getattr(operator, operation.predicate[-2:])(*numbers))
    if name in _ARITHMETIC:
        return _ARITHMETIC[name](*numbers) % (1 << result_bits)
    if name in ("zext", "sext", "trunc", "freeze", "not"):
        return (~numbers[0] if name == "not" else numbers[0]) % (1 << result_bits)
    return None


def _cost(operation: Operation) -> int:
    """A wider type takes several vectors."""
    own = comparing_cost(operation.members) if operation.name == "member" else int(operation.name != "not")
    return own * max(_bits(operation.operands[0]), operation.result.bits, 8) // 8


def _identity(source: Elements | Carried) -> object:
    if isinstance(source, Carried):
        return source.phi
    return source.positions[0].stream, source.positions[0].offset, source.step


def _number(scalars: Scalars) -> int | None:
    return scalars.values[0].unsigned if len(set(scalars.values)) == 1 else None


def _bits(bundle: Bundle) -> int:
    match bundle:
        case Scalars(values):
            return values[0].type.bits
        case Elements(loads):
            return loads[0].type.bits
        case Carried(phi):
            return phi.type.bits
    return bundle.result.bits
