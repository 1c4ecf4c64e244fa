"""Division as a multiplication by a reciprocal that is computed at run time. Exact for all operands.

Unsigned division rounds the reciprocal up, or down with an increment, as Robison does ("N-bit unsigned
division via N-bit multiply-add"). Signed division is Granlund and Montgomery's, for a run-time invariant
divisor. Neither has a branch, so both vectorize.
"""

from typing import NamedTuple

from hotpave.ir import Builder, Value


class Reciprocal(NamedTuple):
    divisor: Value
    """The divisor without its sign."""
    multiplier: Value
    shift: Value
    adjustment: Value
    """What is added to an unsigned product. For a signed division, all ones if the divisor is negative."""


def reciprocal(builder: Builder, divisor: Value, *, signed: bool) -> Reciprocal:
    """Computes a divisor's reciprocal without trapping. The result means nothing if the divisor is zero."""
    return (_signed if signed else _unsigned)(builder, builder.freeze(divisor))


def divided(builder: Builder, opcode: str, dividend: Value, by: Reciprocal) -> Value:
    signed = opcode.startswith("s")
    # The dividend is read more than once, and every reading must agree.
    dividend = builder.freeze(dividend)
    quotient = (_signed_quotient if signed else _unsigned_quotient)(builder, dividend, by)
    if opcode.endswith("rem"):
        return builder.sub(dividend, builder.mul(quotient, by.divisor))
    return builder.sub(builder.binary("xor", quotient, by.adjustment), by.adjustment) if signed else quotient


def _unsigned(builder: Builder, divisor: Value) -> Reciprocal:
    divisor = builder.intrinsic("umax", [divisor.type], divisor, 1)
    shift = _floor_log2(builder, divisor)
    power = builder.binary("shl", 1, shift)
    down = _wide_quotient(builder, builder.sub(power, 1), -1, divisor)
    up = builder.add(down, 1)
    # A power of two has no excess, and is rounded down: its `up` would not fit.
    excess = builder.mul(up, divisor)
    rounds_up = builder.icmp("ult", builder.sub(excess, 1), power)
    return Reciprocal(divisor, builder.select(rounds_up, up, down), shift, builder.select(rounds_up, 0, down))


def _unsigned_quotient(builder: Builder, dividend: Value, by: Reciprocal) -> Value:
    kind = dividend.type
    product = builder.mul(_widen(builder, dividend), _widen(builder, by.multiplier))
    total = builder.add(product, _widen(builder, by.adjustment))
    if kind.bits > 32:
        return builder.binary("lshr", _high_half(builder, total), by.shift)
    shift = _widen(builder, builder.add(by.shift, kind.bits))
    return builder.resize(builder.binary("lshr", total, shift), kind)


def _signed(builder: Builder, divisor: Value) -> Reciprocal:
    kind = divisor.type
    size = builder.intrinsic("umax", [kind], builder.intrinsic("abs", [kind], divisor, 0), 1)
    shift = _floor_log2(builder, builder.or_(builder.sub(size, 1), 1))
    high = builder.select(builder.icmp("eq", size, 1), 0, builder.binary("shl", 1, shift))
    multiplier = builder.add(_wide_quotient(builder, high, 0, size), 1)
    return Reciprocal(size, multiplier, shift, builder.binary("ashr", divisor, kind.bits - 1))


def _signed_quotient(builder: Builder, dividend: Value, by: Reciprocal) -> Value:
    product = builder.mul(_widen(builder, dividend, signed=True), _widen(builder, by.multiplier, signed=True))
    floor = builder.binary("ashr", builder.add(dividend, _high_half(builder, product)), by.shift)
    return builder.sub(floor, builder.binary("ashr", dividend, dividend.type.bits - 1))


def _floor_log2(builder: Builder, value: Value) -> Value:
    return builder.sub(value.type.bits - 1, builder.intrinsic("ctlz", [value.type], value, 0))


def _wide_quotient(builder: Builder, high: Value, low: int, divisor: Value) -> Value:
    """The quotient of the number with these two halves. `high` is below the divisor, so the quotient fits."""
    bits = divisor.type.bits
    if bits > 32:
        return _long_division(builder, high, divisor.type.constant(low), divisor)
    dividend = builder.or_(builder.binary("shl", _widen(builder, high), bits), low % (1 << bits))
    return builder.resize(builder.binary("udiv", dividend, _widen(builder, divisor)), divisor.type)


def _long_division(builder: Builder, high: Value, low: Value, divisor: Value) -> Value:
    """Knuth's algorithm D, with digits of half a word.

    A division of two words would call libgcc, which the program's link may lack.
    """
    kind, half = divisor.type, divisor.type.bits // 2
    largest = (1 << half) - 1
    zeros = builder.intrinsic("ctlz", [kind], divisor, 0)
    divisor = builder.binary("shl", divisor, zeros)
    rest: Value = builder.intrinsic("fshl", [kind], high, low, zeros)
    low, wide_divisor = builder.binary("shl", low, zeros), _widen(builder, divisor)
    quotient: Value = kind.constant(0)
    for following in (builder.binary("lshr", low, half), builder.and_(low, largest)):
        guess = builder.binary("udiv", rest, builder.binary("lshr", divisor, half))
        digit: Value = builder.intrinsic("umin", [kind], guess, largest)
        part = builder.or_(builder.binary("shl", _widen(builder, rest), half), _widen(builder, following))
        left = builder.sub(part, builder.mul(_widen(builder, digit), wide_divisor))
        # The guess is at most two too large.
        for _ in range(2):
            too_large = builder.icmp("slt", left, 0)
            digit = builder.sub(digit, builder.resize(too_large, kind))
            left = builder.add(left, builder.select(too_large, wide_divisor, 0))
        rest, quotient = builder.resize(left, kind), builder.or_(builder.binary("shl", quotient, half), digit)
    return quotient


def _widen(builder: Builder, value: Value, *, signed: bool = False) -> Value:
    return builder.resize(value, builder.context.integer(2 * value.type.bits), signed=signed)


def _high_half(builder: Builder, wide: Value) -> Value:
    half = wide.type.bits // 2
    return builder.resize(builder.binary("lshr", wide, half), builder.context.integer(half))
