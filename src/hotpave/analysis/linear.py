"""Integers and addresses as linear forms: a sum of multiples of values, plus a constant, modulo 2**64.

`a[i + 1]` with 4-byte elements and an `int` index is `a + 4 * sext(i) + 4`. Pulling the 1 out of the extension
is only right if `i + 1` does not wrap. Where no flag promises that, the form either stops at the extension or,
if the caller can test it at run time, records an assumption.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from hotpave.ir import Instruction, Type, Value
from hotpave.ir.values import ConstantExpression

_DEPTH_LIMIT = 200


class Term(NamedTuple):
    """A value, extended to 64 bits."""

    value: Value
    signed: bool = False


class NoWrap(NamedTuple):
    """The assumption that a form lies in the range of a narrower integer."""

    form: Linear
    bits: int
    signed: bool
    slack: int = 0
    """The form plus anything up to this lies in the range too."""
    step: Linear | None = None
    """The form's growth in each iteration of a loop. With one, the assumption is about all the iterations."""


@dataclass(frozen=True)
class Linear:
    terms: dict[Term, int] = field(default_factory=dict)
    constant: int = 0
    assumptions: tuple[NoWrap, ...] = field(default=(), compare=False)

    def __hash__(self) -> int:
        return hash((frozenset(self.terms.items()), self.constant))

    def __add__(self, other: Linear | int) -> Linear:
        if isinstance(other, int):
            return Linear(self.terms, _wrap(self.constant + other), self.assumptions)
        terms = dict(self.terms)
        for term, factor in other.terms.items():
            terms[term] = terms.get(term, 0) + factor
        assumptions = tuple(dict.fromkeys(self.assumptions + other.assumptions))
        return _normal(terms.items(), self.constant + other.constant, assumptions)

    def __sub__(self, other: Linear | int) -> Linear:
        return self + other * -1

    def __mul__(self, factor: int) -> Linear:
        scaled = ((term, own * factor) for term, own in self.terms.items())
        return _normal(scaled, self.constant * factor, self.assumptions)

    @property
    def number(self) -> int | None:
        """The form's value, if it is a constant."""
        return None if self.terms else self.constant

    @property
    def base(self) -> Value | None:
        """The pointer that an address is derived from."""
        pointers = [(term.value, factor) for term, factor in self.terms.items() if term.value.type.is_pointer]
        return pointers[0][0] if len(pointers) == 1 and pointers[0][1] == 1 else None


def linear(value: Value, *, signed: bool = False, assume: bool = False) -> Linear:
    """The form of a pointer, or of an integer of up to 64 bits after extending it as `signed` says."""
    return Decomposer(assume=assume).exact(value, signed)


class Decomposer:
    """Finds linear forms. It remembers its answers, so use one only while the IR stays as it is."""

    def __init__(self, *, assume: bool = False) -> None:
        self._assume = assume
        self._known: dict[tuple[Value, bool, bool], Linear] = {}
        self._depth = 0

    def exact(self, value: Value, signed: bool = False) -> Linear:
        return self._form(value, signed, modular=False)

    def modular(self, value: Value, signed: bool = False) -> Linear:
        """A form that agrees with the value in the value's own bits only."""
        return self._form(value, signed, modular=True)

    def _form(self, value: Value, signed: bool, modular: bool) -> Linear:
        if value.type.bits == 64:
            signed, modular = False, True
        key = (value, signed, modular)
        if key not in self._known:
            self._depth += 1
            form = self._decompose(value, signed, modular) if self._depth < _DEPTH_LIMIT else None
            self._depth -= 1
            self._known[key] = Linear({Term(value, signed): 1}) if form is None else form
        return self._known[key]

    def _decompose(self, value: Value, signed: bool, modular: bool) -> Linear | None:
        if (number := value.integer if signed or modular else value.unsigned) is not None:
            return Linear(constant=number)
        if isinstance(value, ConstantExpression) and value.indexed_type:
            return self._element(value.indexed_type, value.operands)
        if not isinstance(value, Instruction) or value.type.is_vector:
            return None
        if value.opcode == "getelementptr":
            return self._element(value.indexed_type, value.operands)
        if value.opcode == "zext":
            source = value.operands[0]
            only_unsigned = isinstance(source, Instruction) and source.has("nuw") and not source.has("nsw")
            return self.exact(source, value.has("nneg") and not only_unsigned)
        if value.opcode == "sext" and (signed or modular):
            return self.exact(value.operands[0], True)
        if modular or value.has("nsw" if signed else "nuw") or value.has("disjoint"):
            return self._arithmetic(value, signed, modular)
        if self._assume and (form := self._arithmetic(value, signed, True)) is not None:
            return _assuming(form, value.type.bits, signed)
        return None

    def _arithmetic(self, value: Instruction, signed: bool, modular: bool) -> Linear | None:
        def operand(index: int) -> Linear:
            return self._form(value.operands[index], signed, modular)

        opcode = "add" if value.has("disjoint") else value.opcode
        if opcode in ("trunc", "ptrtoint", "ptrtoaddr"):
            fits = value.operands[0].type.bits <= 64 and (modular or opcode == "trunc")
            return operand(0) if fits else None
        if opcode not in ("add", "sub", "mul", "shl", "xor", "and"):
            return None
        right, bits = value.operands[1].integer, value.type.bits
        if opcode == "add":
            return operand(0) + operand(1)
        if opcode == "sub":
            return operand(0) - operand(1)
        if right is None:
            return None
        if opcode == "mul":
            return operand(0) * operand(1).constant
        if opcode == "shl" and 0 <= right < bits:
            return operand(0) * (1 << right)
        if opcode == "xor" and right == -1:
            return operand(0) * -1 - 1
        # This is how LLVM writes a 32-bit index that it has widened and must keep wrapping.
        if opcode == "and" and right == 0xFFFFFFFF and self._assume:
            return _assuming(operand(0), 32, False)
        return None

    def _element(self, indexed: Type, operands: list[Value]) -> Linear | None:
        if any(operand.type.bits > 64 for operand in operands):
            return None
        return self.exact(operands[0]) + offset_in(indexed, [self.exact(each, True) for each in operands[1:]])


def offset_in(indexed: Type, indices: Iterable[Linear]) -> Linear:
    """The bytes that a getelementptr with these indices adds to its pointer."""
    form = Linear()
    for position, index in enumerate(indices):
        if position and indexed.kind == "struct":
            form, indexed = form + indexed.field_offset(index.constant), indexed.fields[index.constant]
        else:
            indexed = indexed.element if position else indexed
            form += index * indexed.stride
    return form


def _assuming(form: Linear, bits: int, signed: bool) -> Linear:
    bare = Linear(form.terms, form.constant)
    return Linear(form.terms, form.constant, (*form.assumptions, NoWrap(bare, bits, signed)))


def _normal(terms: Iterable[tuple[Term, int]], constant: int, assumptions: tuple[NoWrap, ...]) -> Linear:
    return Linear({term: _wrap(f) for term, f in terms if _wrap(f)}, _wrap(constant), assumptions)


def _wrap(number: int) -> int:
    return (number + (1 << 63)) % (1 << 64) - (1 << 63)
