"""What is known around a call of a string function: its constant strings, and how much of its result is used."""

from collections.abc import Iterator

from hotpave.analysis.linear import linear
from hotpave.ir import Call, Constant, Instruction, Value, Variable

_LONGEST = 256
_SIGN_TESTS = {("sgt", 0), ("sge", 0), ("slt", 0), ("sle", 0), ("sgt", -1), ("slt", 1)}


def constant_text(pointer: Value) -> bytes | None:
    """The bytes up to the terminator."""
    form = linear(pointer)
    variable = form.base
    if not isinstance(variable, Variable) or len(form.terms) > 1 or not variable.is_constant:
        return None
    array, kind = variable.initializer, variable.value_type
    if not isinstance(array, Constant) or kind.kind != "array" or kind.element != pointer.context.i8:
        return None
    if variable.is_interposable or form.constant < 0:
        return None
    text = bytearray()
    for index in range(form.constant, min(kind.size, form.constant + _LONGEST)):
        element = array.element(index)
        if not element or not element.unsigned:
            return bytes(text) if element and element.unsigned == 0 else None
        text.append(element.unsigned)
    return None


def only_tested_for_zero(result: Instruction) -> bool:
    return all(map(_tests_zero, _final_users(result)))


def only_sign_is_used(result: Instruction) -> bool:
    return all(_tests_zero(user) or _tests_sign(user) for user in _final_users(result))


def _tests_zero(user: Instruction) -> bool:
    return user.opcode == "icmp" and user.predicate in ("eq", "ne") and user.operands[1].integer == 0


def _tests_sign(user: Instruction) -> bool:
    if isinstance(user, Call):
        return user.intrinsic == "scmp" and user.arguments[1].integer == 0
    if user.opcode in ("lshr", "ashr"):
        return user.operands[1].integer == user.type.bits - 1
    return user.opcode == "icmp" and (user.predicate, user.operands[1].integer) in _SIGN_TESTS


def _final_users(result: Instruction) -> Iterator[Instruction]:
    """Looks through what only passes the value on."""
    seen, pending = {result}, [result]
    while pending:
        for user in pending.pop().users:
            if user.opcode not in ("phi", "select", "freeze", "sext"):
                yield user
            elif user not in seen:
                seen.add(user)
                pending.append(user)
