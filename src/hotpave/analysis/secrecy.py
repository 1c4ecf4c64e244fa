"""Keeps code that may be constant-time on purpose that way.

A function whose source neither branches on the data that it loads nor indexes by it has that data marked as
secret before inlining, apart from what it hands to a function that does. So are the parameters through which it
hands that data to other such functions. No pass may add a branch on a secret.
"""

from collections.abc import Iterable, Iterator

from hotpave.analysis.cfg import closure
from hotpave.ir import Argument, Call, Function, Instruction, Module, Value
from hotpave.ir.marks import SECRET


def mark_secrets(module: Module) -> None:
    """Expects the functions as their source has them, with variables in registers."""
    revealed = {function: set(_slice(_revealing(function))) for function in module.definitions}
    candidates = [function for function, values in revealed.items() if not any(map(_is_data, values))]
    _reveal_through_calls(revealed)
    for function in candidates:
        # All that is computed from the data is marked too, since LLVM drops the mark when it rewrites a load.
        pending = [
            each for each in function.instructions if _is_data(each) and each not in revealed[function]
        ]
        while pending:
            instruction = pending.pop()
            if not instruction.metadata(SECRET) and instruction.type.kind != "void":
                instruction.mark(SECRET)
                pending += instruction.users
    _mark_parameters(candidates, revealed)


def _mark_parameters(candidates: list[Function], revealed: dict[Function, set[Value]]) -> None:
    """Marks the parameters that secrets are passed to.

    Such a mark is lost on inlining, so a helper's copies in other callers stay free of it.
    """
    quiet: dict[Value, Function] = {function: function for function in candidates}
    pending = list(candidates)
    while pending:
        caller = pending.pop()
        calls = [(call, quiet[call.callee]) for call in caller.calls if call.callee in quiet]
        secret = secrets(caller) if calls else set()
        for call, helper in calls:
            new = [
                parameter
                for value, parameter in zip(call.arguments, helper.arguments, strict=False)
                if value in secret
                and parameter not in revealed[helper]
                and SECRET not in parameter.attributes
            ]
            for parameter in new:
                parameter.attributes.add(SECRET, "")
            pending += [helper] if new else []


def mark_secret(instruction: Instruction) -> None:
    """Marks an instruction that a pass puts in the place of a secret."""
    instruction.mark(SECRET)


def is_secret(value: Value) -> bool:
    """Whether the value is computed from a secret."""
    return any(map(_is_marked, _slice([value])))


def secrets(function: Function) -> set[Value]:
    """All the function's values for which `is_secret` holds, in one pass."""
    marked = filter(_is_marked, (*function.arguments, *function.instructions))
    return set(closure(marked, lambda value: filter(_passes_on, value.users)))


def _passes_on(value: Value) -> bool:
    """Whether a value's operands tell what it is computed from. Loads and calls of other functions hide that."""
    return value.opcode != "load" and not (isinstance(value, Call) and value.callee_name and value.memory)


def _is_marked(value: Value) -> bool:
    if isinstance(value, Instruction) and value.metadata(SECRET):
        return True
    if isinstance(value, Argument) and SECRET in value.attributes:
        return True
    # LLVM drops the mark of a load that it merges, or moves into the callers and replaces by an argument so named.
    was_load = _is_data(value) or (isinstance(value, Argument) and value.name.endswith(".val"))
    return was_load and any(isinstance(user, Instruction) and user.metadata(SECRET) for user in value.users)


def _is_data(value: Value) -> bool:
    return value.opcode == "load" and not value.type.is_pointer


def _revealing(function: Function) -> Iterator[Value]:
    for instruction in function.instructions:
        if instruction.is_terminator and instruction.condition:
            yield instruction.condition
        elif instruction.opcode == "getelementptr":
            yield from instruction.operands[1:]


def _reveal_through_calls(revealed: dict[Function, set[Value]]) -> None:
    pending = [each for function, values in revealed.items() for each in function.arguments if each in values]
    while pending:
        parameter = pending.pop()
        position = parameter.function.arguments.index(parameter)
        for call in parameter.function.callers:
            new = list(_slice(call.arguments[position : position + 1], revealed[call.function]))
            pending += (each for each in new if isinstance(each, Argument))


def _slice(values: Iterable[Value], seen: set[Value] | None = None) -> Iterator[Value]:
    """What the values are computed from, back to arguments, loads and calls of other functions."""
    seen, pending = set() if seen is None else seen, list(values)
    while pending:
        value = pending.pop()
        if isinstance(value, Instruction | Argument) and value not in seen:
            seen.add(value)
            yield value
            if _passes_on(value):
                pending += value.operands
