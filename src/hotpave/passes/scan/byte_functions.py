"""Evaluates a bundle that depends on one byte, for each of the 256."""

import operator
from collections.abc import Callable, Mapping

from hotpave.analysis.bundles import Bundle, Carried, Counting, Elements, Operation, Scalars

Column = list[int | None]
"""A bundle's unsigned value for each byte. None stands for poison, or for an entry outside its table."""

BYTES = range(256)
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "add": operator.add, "sub": operator.sub, "mul": operator.mul, "and": operator.and_, "or": operator.or_,
    "xor": operator.xor, "shl": operator.lshift, "lshr": operator.rshift, "ashr": operator.rshift,
    "umin": min, "smin": min, "umax": max, "smax": max,
}  # fmt: skip


def evaluated(function: Bundle, given: Mapping[Scalars, int]) -> Column:
    """The values of a bundle for each byte. All the bundle's elements must be that one byte."""
    columns: dict[Bundle, Column] = {}

    def column(bundle: Bundle) -> Column:
        if bundle not in columns:
            if isinstance(bundle, Operation):
                rows = zip(*map(column, bundle.operands), strict=True)
                bits = bits_of(bundle.operands[0]), bundle.result.bits
                columns[bundle] = [_evaluate(bundle, row, *bits) for row in rows]
            elif isinstance(bundle, Scalars):
                columns[bundle] = [given.get(bundle, number_of(bundle))] * len(BYTES)
            else:
                columns[bundle] = list(BYTES)
        return columns[bundle]

    return column(function)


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


def number_of(scalars: Scalars) -> int | None:
    return scalars.values[0].unsigned if len(set(scalars.values)) == 1 else None


def bits_of(bundle: Bundle) -> int:
    match bundle:
        case Scalars(values):
            return values[0].type.bits
        case Elements(loads):
            return loads[0].type.bits
        case Carried(phi) | Counting(phi):
            return phi.type.bits
    return bundle.result.bits
