"""The ranges that integers provably lie in, read as signed, from the instructions that compute them."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from hotpave.ir import Instruction, Value

_DEPTH_LIMIT = 6


class Range(NamedTuple):
    """An interval of integers that includes both its ends."""

    low: int
    high: int

    @staticmethod
    def of_width(bits: int) -> Range:
        return Range(-1 << bits - 1, (1 << bits - 1) - 1)

    def within(self, other: Range) -> bool:
        return other.low <= self.low and self.high <= other.high

    def fits(self, bits: int) -> bool:
        return self.within(Range.of_width(bits))

    def meet(self, other: Range) -> Range:
        return Range(max(self.low, other.low), min(self.high, other.high))

    def times(self, other: Range) -> Range:
        corners = [one * another for one in self for another in other]
        return Range(min(corners), max(corners))


def value_range(value: Value, depth: int = _DEPTH_LIMIT) -> Range:
    if (number := value.integer) is not None:
        return Range(number, number)
    whole = Range.of_width(value.type.bits)
    found = _unwrapped(value, depth - 1) if depth and isinstance(value, Instruction) else None
    return found if found and found.within(whole) else whole


def _unwrapped(value: Instruction, depth: int) -> Range | None:
    """The range that the value would have if its type were wide enough."""
    operation = value.operation
    operands = value.inputs
    if operation in ("select", "phi"):
        if len(operands) > 4:
            return None
        arms = [value_range(arm, depth) for arm in operands[operation == "select" :]]
        return Range(min(arm.low for arm in arms), max(arm.high for arm in arms))
    if operation in ("sext", "zext", "trunc", "abs"):
        return _unary(operation, value_range(operands[0], depth), operands[0].type.bits)
    if operation in ("shl", "ashr", "lshr"):
        return _shifted(operation, value_range(operands[0], depth), operands[1].integer, value.type.bits)
    if operation in ("add", "sub", "mul", "and", "smin", "smax"):
        left, right = (value_range(operand, depth) for operand in operands)
        if operation == "mul" and operands[0] is operands[1]:
            return Range(0, left.times(left).high)
        return _binary(operation, left, right)
    return None


def _unary(operation: str, source: Range, bits: int) -> Range:
    if operation == "abs":
        return Range(0, max(-source.low, source.high))
    return Range(0, (1 << bits) - 1) if operation == "zext" and source.low < 0 else source


def _shifted(operation: str, source: Range, amount: int | None, bits: int) -> Range | None:
    if operation == "lshr" and source.low < 0:
        source = Range(0, (1 << bits) - 1)
    if amount is None or not 0 <= amount < bits:
        return None if operation == "shl" else Range(min(source.low, 0), max(source.high, 0))
    if operation == "shl":
        return Range(source.low << amount, source.high << amount)
    return Range(source.low >> amount, source.high >> amount)


def _binary(operation: str, left: Range, right: Range) -> Range | None:
    if operation == "add":
        return Range(left.low + right.low, left.high + right.high)
    if operation == "sub":
        return Range(left.low - right.high, left.high - right.low)
    if operation == "mul":
        return left.times(right)
    if operation == "and":
        masks = [each.high for each in (left, right) if each.low >= 0]
        return Range(0, min(masks)) if masks else None
    choose = min if operation == "smin" else max
    return Range(choose(left.low, right.low), choose(left.high, right.high))


def runs_of(members: Iterable[int]) -> list[range]:
    """The stretches of consecutive numbers."""
    groups = groupby(enumerate(sorted(set(members))), lambda pair: pair[1] - pair[0])
    return [range(run[0][1], run[-1][1] + 1) for run in (list(run) for _, run in groups)]
