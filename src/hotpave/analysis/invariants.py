"""Where knowing a value, or its range, would let LLVM make better code.

A root is an integer that arithmetic alone does not explain: an argument, a load, a call's result, a phi, or
the distance between two such pointers, which is how a C++ container knows its size. A use is an operand
that would fold if its roots were known. A scope is the code that one guard would cover.

A loop may load a root again and again, only because its stores might overwrite it. Such a root counts as
invariant if migration could load it once, before the loop.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from hotpave.analysis.effects import BLOCK_MOVES, DIVISIONS, is_pure
from hotpave.analysis.induction import Induction
from hotpave.analysis.loops import Loop, Loops
from hotpave.analysis.migration import plan_migration
from hotpave.analysis.secrecy import is_secret, secrets
from hotpave.ir import Argument, Call, Constant, Instruction, Value

Role = Literal["divisor", "bound", "length", "factor", "stride", "shift", "condition"]

LARGEST_SCOPE = 2000
"""The size of the largest scope, in instructions. Each guard copies its scope."""
_LARGEST_UNROLLED = 200
_LARGEST_SLICE = 32


class Use(NamedTuple):
    instruction: Instruction
    role: Role
    roots: tuple[Value, ...]


@dataclass
class Scope:
    loop: Loop | None
    """The loop that the guard covers, or None for the whole function, whose roots are its arguments."""
    uses: list[Use] = field(default_factory=list)
    reloaded: set[Value] = field(default_factory=set)
    """The roots that are invariant only after migration."""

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
    """Whether the value is computed from its operands alone."""
    return isinstance(value, Instruction) and (value.opcode in DIVISIONS or is_pure(value))


def roots_of(*values: Value) -> tuple[Value, ...] | None:
    """The roots that the values are computed from, or None if that takes too much arithmetic."""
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


def may_be_secret(value: Value, user: Instruction, secret: Callable[[Value], bool] = is_secret) -> bool:
    """Whether a value may be secret.

    LLVM drops the mark of a load that it merges or makes from a memcpy. What uses it may still tell.
    """
    if secret(value):
        return True
    roots = roots_of(value)
    # An argument with such a name stands for a load that LLVM has moved into the callers.
    loaded = roots is None or any(_is_loaded(root) or root.name.endswith(".val") for root in roots)
    return loaded and any(map(secret, (user, *user.users)))


class Invariants:
    def __init__(self, loops: Loops) -> None:
        self.loops = loops
        self.frequencies = loops.frequencies
        self._sizes = {loop: len(loop.instructions) for loop in loops}
        self._reloads: dict[Loop, dict[Value, Value]] = {}

    def scopes(self) -> list[Scope]:
        """Groups the uses into scopes.

        Each use belongs to the outermost loop, not too large to copy, that its roots do not change in.
        """
        found: dict[Loop | None, Scope] = {}
        small_function = len(self.loops.cfg.function.instructions) <= LARGEST_SCOPE
        for use in self.uses():
            if home := self.home(use.instruction, use.roots):
                roots = tuple(self._reloaded(home)[root] if root in home else root for root in use.roots)
                if all(map(name_of, roots)):
                    scope = found.setdefault(home, Scope(home))
                    scope.uses.append(use._replace(roots=roots))
                    scope.reloaded |= {new for old, new in zip(use.roots, roots, strict=True) if old in home}
            elif small_function and all(isinstance(root, Argument) for root in use.roots):
                found.setdefault(None, Scope(None)).uses.append(use)
        return list(found.values())

    def home(self, user: Instruction, roots: Sequence[Value]) -> Loop | None:
        home, loop = None, self.loops.around(user.block)
        while loop and self._sizes[loop] <= LARGEST_SCOPE and self._hold_still(loop, roots):
            home, loop = loop if loop.site else home, loop.parent
        return home

    def uses(self, within: Loop | None = None) -> Iterator[Use]:
        loops = [loop for loop in self.loops if not within or loop.header in within]
        operands = [
            (instruction, role, [operand])
            for block in (within or self.loops.cfg).blocks
            for instruction in block
            for role, operand in _foldable_operands(instruction)
        ]
        operands += (use for loop in loops for use in self._loop_operands(loop))
        secret = secrets(self.loops.cfg.function).__contains__
        for instruction, role, values in operands:
            roots = roots_of(*values)
            if not roots or not all(_may_be_root(root) for root in roots):
                continue
            if role == "divisor" or not any(may_be_secret(root, instruction, secret) for root in roots):
                yield Use(instruction, role, roots)

    def _loop_operands(self, loop: Loop) -> Iterator[tuple[Instruction, Role, list[Value]]]:
        def is_invariant(value: Value) -> bool:
            roots = roots_of(value)
            return roots is not None and self._hold_still(loop, roots)

        induction = Induction(loop, assume=True, is_invariant=is_invariant)
        for exit_ in induction.counted_exits() if self._sizes[loop] <= _LARGEST_UNROLLED else ():
            branch = exit_.block.terminator
            values = [term.value for term in (exit_.bound.start - exit_.counter.start).terms]
            if any(value.type.is_pointer for value in values):
                values = [root for root in roots_of(branch.operands[0]) or () if _distance_ends(root)]
            yield branch, "bound", values
        for phi in loop.header.phis:
            if counter := induction.modular(phi):
                yield phi, "stride", [term.value for term in counter.step.terms]

    def _hold_still(self, loop: Loop, roots: Sequence[Value]) -> bool:
        return all(root not in loop or (_is_loaded(root) and root in self._reloaded(loop)) for root in roots)

    def _reloaded(self, loop: Loop) -> dict[Value, Value]:
        """The reads of each cell that the loop does not write, with the root that migration would leave."""
        if loop not in self._reloads:
            small = self._sizes[loop] <= LARGEST_SCOPE
            migration = plan_migration(loop, defers=False) if small else None
            reads: dict[Value, Value] = {}
            for cell in (cell for cell in (migration.cells if migration else ()) if not cell.stores):
                first: Value = cell.loads[0]
                if cell.carrier:
                    reads[cell.carrier] = first = cell.carrier.value_from(loop.entries[0])
                reads |= dict.fromkeys(cell.loads, first)
            self._reloads[loop] = reads
        return self._reloads[loop]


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


def _is_loaded(root: Value) -> bool:
    return any(each.opcode == "load" for each in (root.operands if root.opcode == "phi" else [root]))


def _may_be_root(value: Value) -> bool:
    return value.type.is_integer and value.type.bits <= 64 and bool(name_of(value))


def _distance_ends(value: Value) -> list[Value]:
    if value.opcode == "sub" and all(operand.opcode == "ptrtoint" for operand in value.operands):
        return [operand.operands[0] for operand in value.operands]
    return []
