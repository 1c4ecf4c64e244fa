"""Keeps a clone's wider or further vector registers from living across code that was written without them.

Inline assembly lists the registers that it changes, but only among those that its own build has. For an SSE2
build, `vzeroupper` changes none. So in a clone every assembly statement clobbers all vector registers, as a call
does. Where that cannot be said, there is no clone.
"""

import re
from collections.abc import Iterable

from hotpave.analysis.cpu import features
from hotpave.ir import Call, Function

# The registers that each feature widens or adds. A clobber of `xmm0` covers `ymm0` and `zmm0`.
_REGISTERS = {
    "avx": [f"xmm{number}" for number in range(16)],
    "avx512f": [*(f"xmm{number}" for number in range(32)), *(f"k{number}" for number in range(8))],
    "sve": [*(f"z{number}" for number in range(32)), *(f"p{number}" for number in range(16))],
}
# LLVM's numbers for the C, fast, preserve_most, tail, preserve_none and System V conventions. Whatever the CPU,
# these preserve no more of the vector registers than on the baseline.
_ORDINARY_CONVENTIONS = (0, 8, 14, 18, 21, 78)
_VECTOR_CONSTRAINT = {
    True: re.compile(r"\{([xyz]mm|k)\d|^[^{]*[xvkXY]"),
    False: re.compile(r"\{[vqdshbzp]\d|^[^{]*[wxyXU]"),
}
"""For x86-64, and for AArch64."""
_FURTHER_REGISTER = re.compile(r"\b([xyz]mm(1[6-9]|[23]\d)|k[0-7]|p1?\d)\b", re.IGNORECASE)


def register_obstacle(function: Function, added: Iterable[str]) -> str | None:
    """Why the function cannot be compiled with these further CPU features."""
    registers = _gained_registers(function, added)
    return _obstacle(function, registers) if registers else None


def clobber_registers(function: Function, added: Iterable[str]) -> None:
    """Prepares a function that is about to get these features, and whatever may be inlined into it."""
    registers = _gained_registers(function, added)
    for each in function.module.definitions if registers else ():
        if _obstacle(each, registers):
            each.attributes.remove("alwaysinline")
            each.attributes.add("noinline")
            continue
        for call in _assembly(each):
            call.add_clobbers(registers)


def _gained_registers(function: Function, added: Iterable[str]) -> list[str]:
    gained = set(added) - features(function)
    return list(dict.fromkeys(name for each in _REGISTERS if each in gained for name in _REGISTERS[each]))


def _obstacle(function: Function, registers: list[str]) -> str | None:
    if _preserves_vectors(function):
        return "its calling convention preserves vector registers, whose width depends on the CPU"
    if any(map(_preserves_vectors, function.calls)):
        return "it calls a function that preserves vector registers, but only as wide as its own are"
    operand = _VECTOR_CONSTRAINT[function.module.is_x86]
    for asm in filter(None, (call.asm for call in _assembly(function))):
        if any(operand.search(each) for each in asm.constraints.split(",") if not each.startswith("~")):
            return "its inline assembly has operands in vector registers, so it cannot clobber all of them"
        # The baseline's code never touches such a register, so it may carry a value to a later statement.
        named = (
            re.sub("^[yz]mm", "xmm", name.lower()) for name, _ in _FURTHER_REGISTER.findall(asm.template)
        )
        if name := next((each for each in named if each in registers), None):
            return f"its inline assembly has the register {name} to itself"
    return None


def _preserves_vectors(callee: Function | Call) -> bool:
    unusual = callee.calling_convention not in _ORDINARY_CONVENTIONS
    return unusual or "no_caller_saved_registers" in callee.attributes


def _assembly(function: Function) -> list[Call]:
    return [call for call in function.calls if call.asm and call.asm.template.strip()]
