"""Where knowing a value, or its range, would let LLVM make better code.

A root is an integer that arithmetic alone does not explain: an argument, a load, a call's result, a phi, or
the distance between two such pointers, which is how a C++ container knows its size. A use is an operand
that would fold if its roots were known. A scope is the code that one guard would cover.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from hotpave.analysis.effects import BLOCK_MOVES, is_speculatable
from hotpave.analysis.induction import Induction
from hotpave.analysis.loops import Loop, Loops
from hotpave.analysis.secrecy import is_secret
from hotpave.ir import Argument, Call, Constant, Instruction, Value

Role = Literal["divisor", "bound", "length", "factor", "stride", "shift", "condition"]

DIVISIONS = ("udiv", "urem", "sdiv", "srem")
LARGEST_SCOPE = 2000
"""In instructions. Each guard copies its scope."""
_LARGEST_SLICE = 32


class Use(NamedTuple):
    instruction: Instruction
    role: Role
    roots: tuple[Value, ...]


@dataclass
class Scope:
    loop: Loop | None
    """None for the whole function, whose roots are its arguments."""
    uses: list[Use] = field(default_factory=list)

    @property
    def roots(self) -> dict[str, Value]:
        return {name_of(root): root for use in self.uses for root in use.roots}


def name_of(root: Value) -> str:
    """What a root is called in profiles and recipes. Empty if it has no name that lasts."""
    if isinstance(root, Argument):
        return f"argument {root.function.arguments.index(root) + 1}"
    if ends := _distance_ends(root):
        names = [name_of(end) for end in ends]
        return " - ".join(names) if all(names) else ""
    return f"site {root.site}" if isinstance(root, Instruction) and root.site else ""


def is_arithmetic(value: Value) -> bool:
    """Whether it is computed from its operands alone."""
    return isinstance(value, Instruction) and (value.opcode in DIVISIONS or is_speculatable(value))


def roots_of(*values: Value) -> tuple[Value, ...] | None:
    """None if the values take too much arithmetic to tell."""
    roots, seen, pending = [], set(), list(values)
    while pending:
        if (value := pending.pop()) in seen or isinstance(value, Constant):
            continue
        seen.add(value)
        if len(seen) > _LARGEST_SLICE:
            return None
        if is_arithmetic(value) and not _distance_ends(value):
            pending += value.operands
        else:
            roots.append(value)
    return tuple(roots)


def scopes(loops: Loops) -> list[Scope]:
    """Each use belongs to the outermost loop, not too large to copy, that its roots do not change in."""
    found: dict[Loop | None, Scope] = {}
    sizes = {loop: len(loop.instructions) for loop in loops}
    small_function = len(loops.cfg.function.instructions) <= LARGEST_SCOPE
    for use in uses(loops):
        home, loop = None, loops.around(use.instruction.block)
        outside_loops = not loop
        while loop and sizes[loop] <= LARGEST_SCOPE and not any(root in loop for root in use.roots):
            home, loop = loop if loop.site else home, loop.parent
        if home or (outside_loops and small_function and all(isinstance(r, Argument) for r in use.roots)):
            found.setdefault(home, Scope(home)).uses.append(use)
    return list(found.values())


def uses(loops: Loops) -> Iterator[Use]:
    operands = [
        (instruction, role, [operand])
        for block in loops.cfg.blocks
        for instruction in block
        for role, operand in _foldable_operands(instruction)
    ]
    for instruction, role, values in (*operands, *(use for loop in loops for use in _loop_operands(loop))):
        roots = roots_of(*values)
        if not roots or not all(_may_be_root(root) for root in roots):
            continue
        if role == "divisor" or not any(is_secret(root) for root in roots):
            yield Use(instruction, role, roots)


def _foldable_operands(instruction: Instruction) -> Iterator[tuple[Role, Value]]:
    if instruction.opcode in DIVISIONS:
        yield "divisor", instruction.operands[1]
    elif instruction.opcode == "mul":
        yield from (("factor", operand) for operand in instruction.operands)
    elif instruction.opcode in ("shl", "lshr", "ashr"):
        yield "shift", instruction.operands[1]
    elif condition := instruction.condition:
        yield "condition", condition
    elif isinstance(instruction, Call) and (
        instruction.intrinsic in BLOCK_MOVES or instruction.callee_name in ("memcmp", "bcmp")
    ):
        yield from (("length", length) for length in instruction.arguments[2:3])


def _loop_operands(loop: Loop) -> Iterator[tuple[Instruction, Role, list[Value]]]:
    induction = Induction(loop, assume=True)
    for exit_ in induction.counted_exits():
        distance = exit_.bound.start - exit_.counter.start
        yield exit_.block.terminator, "bound", [term.value for term in distance.terms]
    for phi in loop.header.phis:
        if counter := induction.modular(phi):
            yield phi, "stride", [term.value for term in counter.step.terms]


def _may_be_root(value: Value) -> bool:
    return value.type.is_integer and value.type.bits <= 64 and bool(name_of(value))


def _distance_ends(value: Value) -> list[Value]:
    if value.opcode == "sub" and all(operand.opcode == "ptrtoint" for operand in value.operands):
        return [operand.operands[0] for operand in value.operands]
    return []
