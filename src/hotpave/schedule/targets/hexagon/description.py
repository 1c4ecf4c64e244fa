"""Hexagon's registers, and the facts about opcodes that scripts/describe_hexagon.py took from LLVM."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import resources

from hotpave.schedule.machine import Register, Registers

REGISTERS: dict[str, Register] = {
    **{f"r{number}": 1 << number for number in range(32)},
    **{f"d{number}": 0b11 << 2 * number for number in range(16)},
    **{f"p{number}": 1 << 32 + number for number in range(4)},
}
NAMES = {register: name for name, register in REGISTERS.items()}


def span(prefix: str, first: int, last: int) -> Registers:
    return sum(REGISTERS[f"{prefix}{number}"] for number in range(first, last + 1))


STACK_POINTER, FRAME_POINTER, LINK = (REGISTERS[name] for name in ("r29", "r30", "r31"))
FRAME = STACK_POINTER | FRAME_POINTER
PREDICATES = span("p", 0, 3)
CALLEE_SAVED = span("r", 16, 27)
CALLER_SAVED = span("r", 0, 15) | REGISTERS["r28"] | PREDICATES
EVERYTHING = span("r", 0, 31) | PREDICATES
# Implicit operands that only an instruction unknown to the scheduler can set or look at.
UNTRACKED = {"PC", "USR", "USR_OVF", "GP", "FRAMEKEY", "FRAMELIMIT"}


def registers_named(names: Sequence[str]) -> Registers:
    registers = 0
    for name in names:
        registers |= REGISTERS.get(name.lower(), 0)
    return registers


@dataclass(frozen=True, eq=False)
class Opcode:
    name: str
    number: int
    operands: str = ""  # a letter each: r, d (pair), p, i (constant), s (some of r or d), c (control)
    results: int = 0  # the first so many operands
    stages: Sequence[int] = ()  # in which each operand is read or written
    tied: Sequence[int] = ()
    reads: Sequence[str] = ()
    writes: Sequence[str] = ()
    slots: int = 0
    flags: Sequence[str] = ()
    mode: str = ""
    size: int = 0
    extent: Sequence[int] = ()  # the operand that an extender can widen: position, bits, signed, alignment
    forwards: Sequence[int] = ()  # the result that can be read as `.new`
    if_true: str = ""
    if_false: str = ""
    with_new_predicate: str = ""
    with_new_value: str = ""

    @cached_property
    def understood(self) -> bool:
        """Whether its operands and flags say all that it does."""
        special = {"solo", "solo_ax", "slot1_alu_only", "side_effects", "pseudo", "branch", "call", "return"}
        special |= {"new_value", "new_predicate"}
        implicit = {name for name in (*self.reads, *self.writes) if name.lower() not in REGISTERS}
        return bool(
            self.slots
            and set(self.operands) <= set("rdpi")
            and special.isdisjoint(self.flags)
            and implicit <= UNTRACKED
            and "USR" not in self.writes
        )

    @cached_property
    def takes_guard(self) -> bool:
        """LLVM's table also pairs opcodes that address memory in different ways."""
        guarded = f"{self.operands[: self.results]}p{self.operands[self.results :]}"
        known = self.understood and self.if_true and "GP" not in self.reads
        return bool(known) and opcodes()[self.if_true].operands == guarded

    def extendable(self, position: int) -> bool:
        return bool(self.extent) and self.extent[0] == position

    def holds(self, value: int | str) -> bool:
        """Whether the extendable operand can be this without an extender."""
        _, bits, signed, alignment = self.extent
        if isinstance(value, str) or value % (1 << alignment):
            return False
        return -(1 << bits - 1) <= value < 1 << bits - 1 if signed else 0 <= value < 1 << bits


@cache
def opcodes() -> dict[str, Opcode]:
    lines = resources.files(__package__).joinpath("v67.jsonl").read_text().splitlines()
    return {row["name"]: Opcode(**row) for row in map(json.loads, lines)}


@cache
def unpredicated() -> dict[str, tuple[Opcode, bool]]:
    """For each predicated opcode, the plain one and the sense of the predicate."""
    return {
        name: (opcode, sense)
        for opcode in opcodes().values()
        for name, sense in ((opcode.if_true, True), (opcode.if_false, False))
        if opcode.takes_guard
    }
