"""Hexagon as the scheduler's `Machine`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from hotpave.schedule.machine import Guard, Instruction, Kind, Register, Registers, Step, union
from hotpave.schedule.memory import Address
from hotpave.schedule.targets.hexagon import instructions, packets
from hotpave.schedule.targets.hexagon.description import (
    CALLEE_SAVED,
    CALLER_SAVED,
    FRAME,
    LINK,
    PREDICATES,
    REGISTERS,
    opcodes,
)
from hotpave.schedule.targets.hexagon.instructions import MUXES, make

# Those that can be part of a compound compare-and-jump come first. r31 is free while the frame holds it.
PREFERENCE = {
    "r": [*range(7, -1, -1), *range(16, 24), *range(8, 16), 28, *range(24, 28), 31],
    "d": [7, 6, 5, 4, 3, 2, 1, 0, *range(8, 14)],
    "p": [0, 1, 2, 3],
}


class Hexagon:
    width = 6  # four words, two of them a fused comparison and branch each
    jump = instructions.JUMP

    def __init__(self, saved: Registers = 0) -> None:
        """`saved` are the callee-saved registers that the function keeps for its caller."""
        usable = CALLER_SAVED | LINK | (saved & CALLEE_SAVED)
        self._classes = {
            letter: tuple(each for n in numbers if not (each := REGISTERS[f"{letter}{n}"]) & ~usable)
            for letter, numbers in PREFERENCE.items()
        }

    def packet(self, instructions: tuple[Instruction, ...], live: Registers) -> packets.Packet | None:
        return packets.form(instructions, live & PREDICATES)

    def registers_like(self, register: Register) -> tuple[Register, ...]:
        return self._classes[_class_of(register)]

    def rewritten(
        self, instruction: Instruction, results: Mapping[int, Register], sources: Mapping[int, Register]
    ) -> Instruction | None:
        if instruction.kind is Kind.BRANCH:
            return self.branch(sources.get(instruction.reads, instruction.reads))
        if instruction.kind is not Kind.PLAIN:
            return None
        for mapping, registers in ((results, instruction.results), (sources, instruction.sources)):
            replaced = union(mapping)
            if replaced & instruction.implicit or any(r & replaced and r not in mapping for r in registers):
                return None
        tied = instruction.tied
        if any(r & tied and results.get(r, r) != sources.get(r, r) for r in instruction.results):
            return None
        guard = instruction.guard
        return make(
            instruction.opcode,
            tuple(results.get(each, each) for each in instruction.results),
            tuple(sources.get(each, each) for each in instruction.sources),
            instruction.constants,
            guard and Guard(sources.get(guard.predicate, guard.predicate), guard.sense),
            instruction.partial,
            instruction.access,
        )

    def guarded(self, instruction: Instruction, guard: Guard | None, partial: bool) -> Instruction | None:
        return _guarded(instruction, guard, partial)

    def displaced(self, instruction: Instruction, step: Step) -> Instruction | None:
        return instructions.displaced(instruction, step)

    def copy(self, result: Register, source: Register) -> Instruction:
        name = {"r": "A2_tfr", "d": "A2_tfrp", "p": "C2_or"}[_class_of(result)]
        return make(name, (result,), (source,) * (1 + (name == "C2_or")), (), None, False, None)

    def branch(self, predicate: Register, far: bool = False) -> Instruction:
        return instructions.branch(predicate, far)

    def speculative(self, load: Instruction) -> Instruction:
        if not (load.access and load.access.lead):
            return load
        access = replace(load.access, lead=0)
        return make(load.opcode, load.results, load.sources, load.constants, load.guard, load.partial, access)

    def select(self, first: Instruction, second: Instruction) -> Instruction | None:
        assert first.guard is not None
        sides = (first, second) if first.guard.sense else (second, first)
        name = MUXES.get("".join({"A2_tfr": "r", "A2_tfrsi": "i"}.get(side.opcode, "?") for side in sides))
        constants = sides[0].constants + sides[1].constants
        # Only the first of two constants can take an extender.
        if name is None or (len(constants) == 2 and constants[1] not in range(-128, 128)):
            return None
        sources = (first.guard.predicate, *sides[0].sources, *sides[1].sources)
        return make(name, first.results, sources, constants, None, False, None)

    def conditional_return(self, leave: Instruction, guard: Guard) -> Instruction | None:
        return instructions.conditional_return(leave, guard)

    def equality_test(self, first: Address, second: Address, free: Registers) -> list[Instruction] | None:
        word, answer = (next((each for each in self._classes[kind] if each & free), 0) for kind in "rp")
        distance, base, steps = first.offset - second.offset, int(first.base), []
        if not answer or (distance and not word):
            return None
        if distance:
            steps, base = [make("A2_addi", (word,), (base,), (distance,), None, False, None)], word
        return [*steps, make("C2_cmpeq", (answer,), (base, int(second.base)), (), None, False, None)]


def _class_of(register: Register) -> str:
    return "p" if register & PREDICATES else "d" if register.bit_count() == 2 else "r"


@cache
def _guarded(old: Instruction, guard: Guard | None, partial: bool) -> Instruction | None:
    if old.kind is not Kind.PLAIN or old.defs & FRAME:
        return None
    name, constants = old.opcode, old.constants
    if guard:
        if (name, constants) == ("A2_andir", (255,)):
            name, constants = "A2_zxtb", ()
        if not opcodes()[name].takes_guard:
            return None
    partial = partial and bool(guard) and bool(old.defs & ~old.tied)
    return make(name, old.results, old.sources, constants, guard, partial, old.access)
