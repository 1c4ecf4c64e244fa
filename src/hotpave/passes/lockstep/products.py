"""Products of values that fit 16 bits, however wide the source computes them."""

from typing import NamedTuple

from hotpave.analysis.expressions import as_multiple
from hotpave.analysis.ranges import Range, value_range
from hotpave.ir import Instruction, Value

FACTOR_BITS = 16


class Product(NamedTuple):
    """The product `left * right * scale`, as plain integers and without wrapping."""

    left: Value
    right: Value
    scale: int = 1

    @property
    def range(self) -> Range:
        """The range of the product before scaling."""
        product = value_range(self.left).times(value_range(self.right))
        return Range(0, product.high) if self.left is self.right else product


def bare(value: Value) -> Value:
    """The value without the changes of width that keep its signed value."""
    while value.opcode in ("sext", "zext", "trunc"):
        source = value.operands[0]
        if value.opcode != "sext" and not value_range(source).within(_kept_by(value)):
            break
        value = source
    return value


def _kept_by(cast: Value) -> Range:
    whole = Range.of_width(cast.type.bits)
    return whole if cast.opcode == "trunc" else Range(0, whole.high)


def as_product(value: Value) -> Product | None:
    """A narrow value that is multiplied by nothing counts as its product with 1."""
    value, scale = _unscaled(value)
    if value.opcode == "mul":
        (left, left_scale), (right, right_scale) = (_unscaled(operand) for operand in value.operands)
        exact = value_range(value.operands[0]).times(value_range(value.operands[1])).fits(value.type.bits)
        if exact and _is_narrow(left) and _is_narrow(right):
            return Product(left, right, scale * left_scale * right_scale)
    return Product(value, value.context.i16.constant(1), scale) if _is_narrow(value) else None


def _unscaled(value: Value) -> tuple[Value, int]:
    scale, value = 1, bare(value)
    while isinstance(value, Instruction) and (multiple := as_multiple(value)):
        scaled = value_range(multiple.value).times(Range(multiple.factor, multiple.factor))
        if not value.has("nsw") and not scaled.fits(value.type.bits):
            break
        scale, value = scale * multiple.factor, bare(multiple.value)
    return value, scale


def _is_narrow(value: Value) -> bool:
    return value_range(value).fits(FACTOR_BITS)
