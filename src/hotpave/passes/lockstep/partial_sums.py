"""Reads what an iteration does to an accumulator as a plain sum, as long as nothing saturates or overflows.

    sum = min(max(sum + t, -32768), 32767)    is    sum + t    while every partial sum is in [-32768, 32767]

That range is the sum's window. Clamps, saturating additions, tests for overflow and changes of width narrow it.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from itertools import product
from typing import NamedTuple

from hotpave.analysis.expressions import Multiple
from hotpave.analysis.induction import INVERSE, conjuncts
from hotpave.analysis.ranges import Range, value_range
from hotpave.ir import Call, Instruction, Phi, Value
from hotpave.passes.lockstep.products import bare

_DEPTH_LIMIT = 6
_ANYTHING = Range.of_width(64)
_ADDITIONS = {"add": 1, "sub": -1, "sadd.sat": 1, "ssub.sat": -1, "uadd.sat": 1, "usub.sat": -1}
_ADDITIONS |= {"sadd.with.overflow": 1, "ssub.with.overflow": -1}


class PartialSum(NamedTuple):
    phi: Phi
    terms: tuple[Multiple, ...]
    window: Range
    is_plain: bool = True
    """Whether the value is the sum outside its window too, wrapping around."""
    tested: tuple[tuple[Multiple, ...], ...] = ()
    """The other sums with this accumulator that must stay in the window."""

    def limited(self, window: Range) -> "PartialSum":
        return self._replace(window=self.window.meet(window), is_plain=False)

    def given(self, test: "PartialSum") -> "PartialSum":
        return self.limited(test.window)._replace(tested=(*self.tested, *test.tested, test.terms))

    @property
    def covers_tests(self) -> bool:
        """Whether the sums that are tested are among its own partial sums."""
        own = _counted(self.terms)
        return all(_counted(terms) <= own for terms in self.tested)


def _counted(terms: tuple[Multiple, ...]) -> Counter[Multiple]:
    return Counter(Multiple(bare(term.value), term.factor) for term in terms)


class PartialSums:
    """Reads values as partial sums.

    `carried` are the values that depend on an accumulator. `joins` says what the other phis are.
    """

    def __init__(self, carried: Collection[Value], joins: Mapping[Value, Value]) -> None:
        self._carried = carried
        self._joins = joins
        self._known: dict[Value, PartialSum | None] = {}

    def of(self, value: Value) -> PartialSum | None:
        if value not in self._known:
            self._known[value] = self._read(value) if value in self._carried else None
        return self._known[value]

    def ensuring(self, condition: Value, outcome: bool) -> list[PartialSum] | None:
        """Sums whose staying in their windows gives the condition that outcome."""
        for addition in _sign_tested(condition):
            if addition.opcode == "add" and _follows_from_no_overflow(condition, outcome, addition):
                total = self.of(addition)
                return [total.limited(Range.of_width(addition.type.bits))] if total else None
        tests = [self._ensuring(test, holds) for test, holds in conjuncts(condition, outcome)]
        return [test for test in tests if test] if all(tests) else None

    def _read(self, value: Value) -> PartialSum | None:
        if value in self._joins:
            return self.of(self._joins[value])
        if isinstance(value, Phi):
            fits = value.type.is_integer and value.type.bits <= 64
            return PartialSum(value, (), Range.of_width(value.type.bits)) if fits else None
        operation = value.operation
        if operation in _ADDITIONS:
            return self._addition(operation, *value.operands[:2])
        if operation == "select":
            return self._choice(*value.operands)
        if not value.type.is_integer or value.type.bits < 8 or not (source := self.of(value.operands[0])):
            return None
        if operation == "freeze" or (operation == "extractvalue" and _with_overflow(value)):
            return source
        window = _passed_unchanged(operation, value)
        return source.limited(window) if window else None

    def _addition(self, operation: str, left: Value, right: Value) -> PartialSum | None:
        sign = _ADDITIONS[operation]
        if sign > 0 and right in self._carried:
            left, right = right, left
        if right in self._carried or not (source := self.of(left)):
            return None
        total = source._replace(terms=(*source.terms, Multiple(right, sign)))
        if operation.startswith("u"):
            return total.limited(Range(0, _ANYTHING.high)) if value_range(right).low >= 0 else None
        return total.limited(_ANYTHING) if operation.endswith("sat") else total

    def _choice(self, condition: Value, if_true: Value, if_false: Value) -> PartialSum | None:
        for arm, outcome in ((if_true, True), (if_false, False)):
            total, tests = self.of(arm), self.ensuring(condition, outcome)
            if total and tests and all(test.phi is total.phi for test in tests):
                for test in tests:
                    total = total.given(test)
                return total
        return None

    def _ensuring(self, test: Value, holds: bool) -> PartialSum | None:
        if test.opcode == "extractvalue" and _with_overflow(test):
            return None if holds else self.of(test.operands[0])
        if not isinstance(test, Instruction) or test.opcode != "icmp" or test.operands[1].integer is None:
            return None
        tested, offset = test.operands[0], 0
        window = _satisfying(test.predicate if holds else INVERSE[test.predicate], test.operands[1])
        if tested.opcode == "add" and (literal := tested.operands[1].integer) is not None:
            tested, offset = tested.operands[0], literal
        total = self.of(tested)
        return total.limited(Range(window.low - offset, window.high - offset)) if total and window else None


def _sign_tested(condition: Value, depth: int = _DEPTH_LIMIT) -> list[Value]:
    """The values whose sign bits alone decide a condition, as in `(a ^ b) >= 0 && (a ^ sum) < 0`."""
    operands = _sign_operands(condition) if depth else []
    return (
        [leaf for operand in operands for leaf in _sign_tested(operand, depth - 1)]
        if operands
        else [condition]
    )


def _sign_operands(value: Value) -> list[Value]:
    if value.opcode in ("and", "or", "xor") or (value.opcode == "select" and value.type.bits == 1):
        return value.operands
    if isinstance(value, Instruction) and value.opcode == "icmp":
        is_sign_test = (value.predicate, value.operands[1].integer) in (("slt", 0), ("sgt", -1))
        return value.operands[:1] if is_sign_test else []
    return []


def _follows_from_no_overflow(condition: Value, outcome: bool, addition: Value) -> bool:
    """Tries all the signs that two numbers and their sum can have."""
    possible = [signs for signs in product((False, True), repeat=3) if signs[2] in signs[:2]]
    values = (*addition.operands, addition)
    return all(_sign(condition, dict(zip(values, signs, strict=True))) == outcome for signs in possible)


def _sign(value: Value, negative: Mapping[Value, bool], depth: int = _DEPTH_LIMIT) -> bool | None:
    """Whether the top bit is set, which for a condition is whether it holds."""
    if value in negative or value.integer is not None:
        return negative.get(value, (value.integer or 0) < 0)
    signs = [_sign(operand, negative, depth - 1) for operand in _sign_operands(value) if depth]
    if not isinstance(value, Instruction) or not signs or None in signs:
        return None
    if value.opcode == "icmp":
        return signs[0] == (value.predicate == "slt")
    if value.opcode == "select":
        return signs[1] if signs[0] else signs[2]
    return {"and": all(signs), "or": any(signs), "xor": signs[0] != signs[1]}[value.opcode]


def _with_overflow(extraction: Value) -> bool:
    call = extraction.operands[0]
    return isinstance(call, Call) and call.intrinsic.endswith(".with.overflow")


def _passed_unchanged(operation: str, value: Value) -> Range | None:
    """The operands that an operation returns as they are."""
    if operation in ("sext", "trunc"):
        return Range.of_width(value.type.bits)
    if operation == "zext":
        return Range(0, _ANYTHING.high)
    predicate = {"smin": "sle", "smax": "sge", "umin": "ule"}.get(operation)
    return _satisfying(predicate, value.operands[1]) if predicate else None


def _satisfying(predicate: str, limit: Value) -> Range | None:
    whole, strict = Range.of_width(limit.type.bits), predicate.endswith("t")
    if (signed := limit.integer) is None or (unsigned := limit.unsigned) is None:
        return None
    if predicate in ("slt", "sle"):
        return Range(whole.low, signed - strict)
    if predicate in ("sgt", "sge"):
        return Range(signed + strict, whole.high)
    return Range(0, unsigned - strict) if predicate in ("ult", "ule") else None
