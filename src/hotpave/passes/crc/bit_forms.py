"""Integers whose every bit is the xor of some unknown bits. It sees through tables that are linear, as a CRC's are."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from operator import xor

from hotpave.analysis.linear import Decomposer, Linear
from hotpave.analysis.tables import Table, as_lookup
from hotpave.ir import Instruction, Value
from hotpave.passes.crc.standards import Standard

Form = list[int]
"""An integer's bits from the lowest, each as the set of the unknowns that it sums. The set 1 is the constant 1."""

_MOST_INDEX_BITS = 12


class BitForms:
    """Finds the forms of integers. It relies on no flag, so a form holds whatever the unknowns are."""

    def __init__(
        self, given: Mapping[Value, Form], instructions: Sequence[Instruction], standard: Standard | None
    ) -> None:
        self._standard = standard
        self.assumed: dict[Linear, Value] = {}
        """What tables that may change must hold for the forms to be right, by address."""
        self._known = dict(given)
        self._addresses = Decomposer()
        self._slopes: dict[tuple[Table, tuple[int, ...]], list[int] | None] = {}
        self.lookups: dict[Instruction, tuple[Table, Value]] = {}
        for each in instructions:
            if (
                each not in given
                and each.opcode != "phi"
                and each.type.is_integer
                and (form := self._compute(each))
            ):
                self._known[each] = form

    def of(self, value: Value) -> Form | None:
        number = value.unsigned
        return self._known.get(value) if number is None else _constant(number, value.type.bits)

    def _compute(self, instruction: Instruction) -> Form | None:
        if instruction.opcode == "load":
            return self._entry(instruction) if instruction.is_plain_access else None
        name = instruction.operation
        values = instruction.inputs
        operands = list(filter(None, map(self.of, values)))
        if not operands or len(operands) < len(values):
            return None
        if name == "icmp":
            return _comparison(instruction.predicate, *operands)
        if name == "select":
            return _plus_multiple(operands[2], _sum(operands[1], operands[2]), operands[0][0])
        if name in ("shl", "lshr", "ashr", "fshl", "fshr"):
            return _shifted(name, operands, values[-1].unsigned)
        if len(operands) == 2:
            return _binary(name, *operands)
        return _unary(name, operands[0], instruction.type.bits)

    def _entry(self, load: Instruction) -> Form | None:
        found = as_lookup(self._addresses.exact(load.address), load.type, self._known.__contains__)
        if not found:
            return None
        table, index = found[0], self._known[found[1]]
        key = table, tuple(min(bit, 2) for bit in index)
        if key not in self._slopes:
            self._slopes[key] = _slopes(partial(self._read, table, bits=len(index)), index)
        if not (slopes := self._slopes[key]):
            return None
        self.lookups[load] = found
        parts = list(zip(slopes, [1, *(bit for bit in index if bit > 1)], strict=True))
        return [
            reduce(xor, (bit for slope, bit in parts if slope >> at & 1), 0) for at in range(load.type.bits)
        ]

    def _read(self, table: Table, index: int, bits: int) -> int | None:
        if table.content or not self._standard:
            return table.entry(index, bits)
        address = table.origin + table.offset(index, bits)
        if (entry := self._standard.entry(table, address.constant)) is None:
            return None
        expected = table.kind.constant(entry)
        return entry if self.assumed.setdefault(address, expected) is expected else None


def _slopes(read: Callable[[int], int | None], index: Form) -> list[int] | None:
    """The first entry, and what each unknown bit of the index adds to it, if that explains every entry."""
    unknown = [at for at, bit in enumerate(index) if bit > 1]
    origin = sum(1 << at for at, bit in enumerate(index) if bit == 1)
    if len(unknown) > _MOST_INDEX_BITS or (first := read(origin)) is None:
        return None
    slopes, expected = [first], {origin: first}
    for at in unknown:
        slopes.append(slope := (read(origin | 1 << at) or 0) ^ first)
        expected |= {place | 1 << at: entry ^ slope for place, entry in expected.items()}
    return slopes if all(read(place) == entry for place, entry in expected.items()) else None


def _constant(number: int, bits: int) -> Form:
    return [number >> at & 1 for at in range(bits)]


def _sum(left: Form, right: Form) -> Form:
    return list(map(xor, left, right))


def _plus_multiple(form: Form, constant: Form, bit: int) -> Form | None:
    return _sum(form, [bit * each for each in constant]) if max(constant) <= 1 else None


def _unary(name: str, form: Form, bits: int) -> Form | None:
    if name in ("zext", "sext", "trunc", "freeze"):
        return (form + [form[-1] if name == "sext" else 0] * bits)[:bits]
    if name == "bswap":
        return [form[bits - 8 - at // 8 * 8 + at % 8] for at in range(bits)]
    return form[::-1] if name == "bitreverse" else None


def _shifted(name: str, operands: list[Form], distance: int | None) -> Form | None:
    form, bits = operands[0], len(operands[0])
    if distance is None or distance >= bits:
        return None
    if name in ("shl", "fshl"):
        below = operands[1] if name == "fshl" else [0] * bits
        return (below + form)[bits - distance :][:bits]
    both = operands[1] + form if name == "fshr" else form + [form[-1] if name == "ashr" else 0] * bits
    return both[distance:][:bits]


def _binary(name: str, left: Form, right: Form) -> Form | None:
    pairs, zero = [sorted(pair) for pair in zip(left, right, strict=True)], [0] * len(left)
    if name == "xor" or (name in ("or", "add") and not any(low for low, _ in pairs)):
        return _sum(left, right)
    if name == "and" and all(low <= 1 for low, _ in pairs):
        return [low * high for low, high in pairs]
    # These turn one bit into a mask, or into a constant or nothing.
    if name == "sub" and not any(left + right[1:]):
        return [right[0]] * len(right)
    if name == "add" and not any(left[1:]) and set(right) == {1}:
        return [left[0] ^ 1] * len(left)
    return _plus_multiple(zero, right, left[0]) if name == "mul" and not any(left[1:]) else None


def _comparison(predicate: str, left: Form, right: Form) -> Form | None:
    if (predicate, set(right)) in (("slt", {0}), ("sgt", {1})):
        return [left[-1] ^ right[-1]]
    differences = set(_sum(left, right)) - {0}
    if predicate in ("eq", "ne") and len(differences) == 1:
        return [differences.pop() ^ (predicate == "eq")]
    return None
