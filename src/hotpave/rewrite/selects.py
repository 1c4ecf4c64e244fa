"""Selects that stay selects in the machine code, and the conditions behind other choices."""

from hotpave.analysis.choices import EXTREMA, choice_kind
from hotpave.ir import Builder, Constant, Instruction, Type, Value

KEEP_SELECTS = ("-x86-cmov-converter=false", "-disable-cgp-select2branch")
"""The flags with which `llc` keeps selects.

Instruction selection loses `!unpredictable` whenever it rewrites a select, so the mark is not enough.
"""


def firm_select(builder: Builder, condition: Value, if_true: Value, if_false: Value) -> Value:
    if if_true is if_false or _is_poison(if_false):
        return if_true
    if _is_poison(if_true):
        return if_false
    kind = if_true.type
    if kind.is_float and builder.function.module.is_x86 and not _compares(condition, kind):
        # x86 has no conditional move between vector registers.
        bits = builder.context.integer(kind.bits)
        first, second = (builder.opaque(builder.cast("bitcast", each, bits)) for each in (if_true, if_false))
        return builder.cast("bitcast", firm_select(builder, condition, first, second), kind)
    select = builder.select(condition, if_true, if_false)
    if isinstance(select, Instruction):
        select.mark("unpredictable")
    return select


def make_firm(select: Instruction) -> None:
    firm = firm_select(Builder(select), *select.operands)
    if isinstance(firm, Instruction) and not firm.site:
        firm.site = select.site
    select.replace(firm)


def is_taken(builder: Builder, choice: Instruction) -> Value:
    """Whether a select's condition holds, an extremum is its first operand, or a saturation saturates."""
    kind, (first, second, *_) = choice_kind(choice), choice.operands
    if kind == "select":
        return first
    if kind in EXTREMA:
        return builder.icmp(EXTREMA[kind], first, second)
    return builder.extract(with_overflow(builder, choice), 1)


def with_overflow(builder: Builder, saturation: Instruction) -> Value:
    """The wrapped result of a saturating operation, paired with whether it did wrap."""
    name = (choice_kind(saturation) or "").replace(".sat", ".with.overflow")
    return builder.intrinsic(name, [saturation.type], *saturation.operands[:2])


def _is_poison(value: Value) -> bool:
    return isinstance(value, Constant) and value is value.type.poison


def _compares(condition: Value, kind: Type) -> bool:
    """Whether the condition compares floats of this type.

    Such a comparison gives a mask, unless it is needed in the flags too or has no instruction of its own.
    """
    return (
        isinstance(condition, Instruction)
        and condition.opcode == "fcmp"
        and condition.operands[0].type == kind
        and condition.predicate not in ("one", "ueq")
        and all(user.opcode == "select" and user.type == kind for user in condition.users)
    )
