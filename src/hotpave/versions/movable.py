"""Which functions can be compiled apart from the rest of the program, and in several versions."""

import re

from hotpave.ir import Call, Function, Instruction, Module, Value, Variable
from hotpave.ir.values import Alias, BlockAddress, Global

_FRAME_INTRINSICS = ("returnaddress", "frameaddress", "addressofreturnaddress", "sponentry", "eh.")
_SYMBOL_VERSION = re.compile(r"(?:^|;)\s*(\.symver\s+([\w.$]+)\s*,\s*[\w.$]+@[\w.]+)", re.MULTILINE)


def moving_obstacle(function: Function) -> str | None:
    if function.linkage == "available_externally":
        return "it is defined in another library"
    if function.section:
        return f"it is placed in the section {function.section}"
    if "naked" in function.attributes or "returns_twice" in function.attributes:
        return "it manages its own stack frame"
    if any(
        call.intrinsic.startswith(_FRAME_INTRINSICS) and call.intrinsic != "eh.typeid.for"
        for call in function.calls
    ):
        return "it inspects its own stack frame"
    if _asm_names_a_symbol(function):
        return "its inline assembly defines or names a symbol"
    if label_tables(function) is None:
        return "the addresses of its labels may outlive a call"
    return None


def is_pinned(function: Function) -> bool:
    """Whether an alias or file-level assembly, such as `.symver`, needs the symbol in its own object."""
    named = function.name in _words(function.module.asm)
    return named or any(isinstance(user, Alias) for user in function.users)


def imported_versions(program: Module) -> str:
    """The `.symver` lines that choose among a library's symbols. Each holds only for the object that it is in."""
    defined = {symbol.name for symbol in program.globals if not symbol.is_declaration}
    return "\n".join(line for line, name in _SYMBOL_VERSION.findall(program.asm) if name not in defined)


def label_tables(function: Function) -> list[Variable] | None:
    """The constant tables of its computed gotos, which must move with it. None if a label may get elsewhere.

    A label of one version would lead another version astray.
    """
    tables: dict[Variable, None] = {}
    pending: list[Value] = [
        u for block in function.blocks for u in block.users if isinstance(u, BlockAddress)
    ]
    seen = set(pending)
    while pending:
        carrier = pending.pop()
        for user in carrier.users:
            if isinstance(user, Variable) and user.is_constant and user.is_local:
                tables[user] = None
            elif isinstance(user, Instruction):
                if user.function is not function or not _stays_inside(user):
                    return None
                if user.is_terminator or user.opcode == "icmp":
                    continue
            elif isinstance(user, Global):
                return None
            if user not in seen:
                seen.add(user)
                pending.append(user)
    return list(tables)


def _stays_inside(user: Instruction) -> bool:
    if isinstance(user, Call):
        return user.intrinsic == "load.relative"
    return user.opcode not in ("store", "ret", "cmpxchg", "atomicrmw")


def naming_symbols(module: Module) -> set[Function]:
    """The functions whose inline assembly needs the rest of its file. LLVM does not see names in there."""
    calls = [call for function in module.definitions for call in function.calls if call.asm]
    known = _known_to_assembly(module) if calls else set()
    return {call.function for call in calls if call.asm and not known.isdisjoint(_words(call.asm.template))}


def _asm_names_a_symbol(function: Function) -> bool:
    words = _words(" ".join(call.asm.template for call in function.calls if call.asm))
    return bool(words) and not words.isdisjoint(_known_to_assembly(function.module))


def _known_to_assembly(module: Module) -> set[str]:
    known = {symbol.name for symbol in module.globals if symbol.is_local}
    known |= set(re.findall(r"([A-Za-z_.][\w.$]*)\s*[:=]", module.asm))
    return known | {".globl", ".global", *re.findall(r"\.(?:macro|set|equ|equiv)\s+([\w.$]+)", module.asm)}


def _words(assembly: str) -> set[str]:
    return set(re.findall(r"[A-Za-z_.][\w.$]*", assembly))
