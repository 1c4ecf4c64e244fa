"""Choices: instructions that pick one of two results without a branch."""

from hotpave.ir import Call, Instruction, Value

EXTREMA = {"smin": "sle", "smax": "sge", "umin": "ule", "umax": "uge"}
"""With the comparison that holds if the first operand is chosen."""
SATURATIONS = ("sadd.sat", "ssub.sat", "uadd.sat", "usub.sat")


def choice_kind(value: Value) -> str | None:
    """`select`, or the name of the intrinsic. Choices between vectors or truth values do not count."""
    kind = value.intrinsic if isinstance(value, Call) else value.opcode
    if kind != "select" and kind not in EXTREMA and kind not in SATURATIONS:
        return None
    assert isinstance(value, Instruction)
    result = value.type
    return kind if result.kind in ("integer", "pointer", "float") and 1 < result.bits <= 64 else None
