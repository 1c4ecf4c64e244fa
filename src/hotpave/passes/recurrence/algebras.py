"""Writes the arithmetic of each algebra that a linear recurrence may live in.

Values are added, and scaled by coefficients. Coefficients are added and multiplied: at compile time where they are
constant, and before the loop where they are invariant. A value may be a vector, with a coefficient for all lanes.
"""

from typing import Any

from hotpave.analysis.bitmaps import BitMap
from hotpave.analysis.loops import Loop
from hotpave.ir import Builder, Type, Value
from hotpave.passes.recurrence.linearity import Factor
from hotpave.passes.recurrence.recurrences import Recurrence, upper_bound
from hotpave.rewrite.trees import combine, shared_fast_math

Coefficient = Any
"""A value of the IR, a number or a BitMap, as the algebra has it."""


def arithmetic_for(recurrence: Recurrence, loop: Loop) -> "Arithmetic":
    kinds = {"words": Words, "bits": Bits, "residues": Residues, "reals": Reals}
    return kinds[recurrence.algebra](recurrence, loop)


class Arithmetic:
    """Writes before `place`."""

    addition, multiplication = "add", "mul"

    def __init__(self, recurrence: Recurrence, loop: Loop) -> None:
        self.recurrence = recurrence
        self.variable_type = self.type = next(iter(recurrence.updates)).type
        self._loop = loop
        self.place = self._before_loop = loop.entries[0].terminator
        self._invariants: dict[tuple[str, Value, Value], Value] = {}
        self._fast_math = shared_fast_math(recurrence.links)

    def enter(self, value: Value, *, is_variable: bool = False) -> Value:
        """A value of the source, as one of the algebra."""
        return value

    def leave(self, value: Value, update: Value) -> Value:
        """A value of the algebra, in the form that the source gives a variable with `update`."""
        return value

    def coefficient(self, factor: Factor) -> Coefficient:
        assert not isinstance(factor, BitMap)
        return self.type.constant(factor) if isinstance(factor, int) else self.enter(factor)

    def coefficient_sum(self, left: Coefficient, right: Coefficient) -> Coefficient:
        return self.add(left, right)

    def coefficient_product(self, later: Coefficient, earlier: Coefficient) -> Coefficient:
        return later if earlier is self.type.constant(1) else self.scale(later, earlier)

    def add(self, left: Value, right: Value) -> Value:
        return self._write(self.addition, left, right)

    def scale(self, coefficient: Coefficient, value: Value) -> Value:
        if coefficient is self.type.constant(1):
            return value
        if value.type.is_vector:
            coefficient = self._builder(coefficient).splat(coefficient, value.type.lanes)
        return self._write(self.multiplication, value, coefficient)

    def hide(self, value: Value) -> Value:
        """Stops LLVM from reassociating the value's parts back onto the recurrence."""
        sizes = (32, 64) if value.type.is_float else (8, 16, 32, 64)
        fits_register = not value.type.is_vector and value.type.bits in sizes
        return self._builder(value).opaque(value) if fits_register and value in self._loop else value

    def _builder(self, *operands: Value) -> Builder:
        return Builder(self.place if any(each in self._loop for each in operands) else self._before_loop)

    def _write(self, opcode: str, left: Value, right: Value) -> Value:
        key = (opcode, left, right)
        result = self._invariants.get(key) or combine(self._builder(left, right), *key, self._fast_math)
        if result not in self._loop:
            self._invariants[key] = result
        return result

    def _resize(self, value: Value, kind: Type, *, signed: bool = False) -> Value:
        return self._builder(value).resize(value, kind, signed=signed)


class Reals(Arithmetic):
    addition, multiplication = "fadd", "fmul"


class Words(Arithmetic):
    def enter(self, value: Value, *, is_variable: bool = False) -> Value:
        return self._resize(value, self.type)

    def leave(self, value: Value, update: Value) -> Value:
        builder = Builder(self.place)
        narrow = builder.resize(value, value.context.integer(self.recurrence.bits))
        return builder.resize(narrow, self.type, signed=update.opcode == "sext")


class Bits(Arithmetic):
    addition = "xor"

    def coefficient(self, factor: Factor) -> Coefficient:
        return factor if isinstance(factor, BitMap) else BitMap.shift(self.type.bits, 0)

    def coefficient_sum(self, left: Coefficient, right: Coefficient) -> Coefficient:
        return left + right

    def coefficient_product(self, later: Coefficient, earlier: Coefficient) -> Coefficient:
        return later * earlier

    def scale(self, coefficient: Coefficient, value: Value) -> Value:
        total = None
        for distance, mask in coefficient.masks:
            part = self._rotate(value, distance, mask)
            total = self.add(total, part) if total else part
        return total or value.type.zero

    def _rotate(self, value: Value, distance: int, mask: int) -> Value:
        builder, bits = self._builder(value), self.type.bits
        ones, wrapped = (1 << bits) - 1, (1 << distance) - 1
        if not distance:
            moved, possible = value, ones
        elif not mask & wrapped:
            moved, possible = builder.binary("shl", value, distance), ones - wrapped
        elif mask <= wrapped:
            moved, possible = builder.binary("lshr", value, bits - distance), wrapped
        else:
            moved, possible = builder.intrinsic("fshl", [value.type], value, value, distance), ones
        return moved if mask == possible else builder.and_(moved, mask)


class Residues(Arithmetic):
    """Works in 64 bits, and takes a remainder only where a value could otherwise outgrow them."""

    _LIMIT = 1 << 64

    def __init__(self, recurrence: Recurrence, loop: Loop) -> None:
        super().__init__(recurrence, loop)
        self.type = self.type.context.i64
        self._modulus = recurrence.modulus
        self._bounds: dict[Value, int] = {}

    def enter(self, value: Value, *, is_variable: bool = False) -> Value:
        bound = self._modulus - 1 if is_variable else upper_bound(value)
        return self._bounded(self._resize(value, self.type), bound)

    def leave(self, value: Value, update: Value) -> Value:
        return Builder(self.place).resize(self._reduce(value), self.variable_type)

    def coefficient(self, factor: Factor) -> Coefficient:
        assert isinstance(factor, int)
        return factor % self._modulus

    def coefficient_sum(self, left: Coefficient, right: Coefficient) -> Coefficient:
        return (left + right) % self._modulus

    def coefficient_product(self, later: Coefficient, earlier: Coefficient) -> Coefficient:
        return later * earlier % self._modulus

    def add(self, left: Value, right: Value) -> Value:
        while (bound := self._bounds[left] + self._bounds[right]) >= self._LIMIT:
            larger, right = sorted((left, right), key=self._bounds.__getitem__, reverse=True)
            left = self._reduce(larger)
        return self._bounded(super().add(left, right), bound)

    def scale(self, coefficient: Coefficient, value: Value) -> Value:
        if coefficient == 1:
            return value
        if coefficient * self._bounds[value] >= self._LIMIT:
            value = self._reduce(value)
        product = self._write("mul", value, self.type.constant(coefficient))
        return self._bounded(product, coefficient * self._bounds[value])

    def hide(self, value: Value) -> Value:
        return self._bounded(super().hide(value), self._bounds[value])

    def _reduce(self, value: Value) -> Value:
        bound = self._bounds[value]
        if bound < self._modulus:
            return value
        # A narrow division by a constant takes a cheaper multiplication.
        narrow = self._resize(value, value.context.i32) if bound < 1 << 32 else value
        remainder = self._write("urem", narrow, narrow.type.constant(self._modulus))
        return self._bounded(self._resize(remainder, self.type), self._modulus - 1)

    def _bounded(self, value: Value, bound: int) -> Value:
        self._bounds[value] = bound if value.unsigned is None else value.unsigned
        return value
