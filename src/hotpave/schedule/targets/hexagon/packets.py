"""Which sequences of instructions make one Hexagon packet, and in which forms.

All instructions of a packet read their registers before any writes one. The exceptions are the `.new`
forms: a guard or branch can read a predicate, and a store or fused branch a word, made in the same packet.
"""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

from hotpave.schedule.machine import (
    Guard,
    Instruction,
    Kind,
    Register,
    Registers,
    Step,
    Timings,
    share_memory,
    union,
)
from hotpave.schedule.targets.hexagon.description import (
    FRAME,
    LINK,
    PREDICATES,
    STACK_POINTER,
    Opcode,
    opcodes,
)
from hotpave.schedule.targets.hexagon.fusion import compound, new_value_jump
from hotpave.schedule.targets.hexagon.instructions import MUXES, displaced, encoding, make, timings, words

WORDS = 4
SHORT_REACH = 1000  # fused branches span 1024 bytes
SLOT_0, SLOT_1 = 0b01, 0b10


class Operation(NamedTuple):
    opcode: Opcode
    instruction: Instruction  # for a new-value jump, the comparison
    position: int  # in the sequence
    negated: bool = False  # a new-value jump that tests the opposite of the comparison


@dataclass(frozen=True, slots=True)
class Packet:
    operations: tuple[Operation, ...]
    read_stages: Timings
    write_stages: Timings
    size: int
    is_full: bool
    reach: int | None
    is_fused: bool = False
    store_first: bool = False  # `:mem_noshuf`: the load sees what the store writes


@lru_cache(maxsize=1 << 18)
def form(instructions: tuple[Instruction, ...], live: Registers) -> Packet | None:
    if any(each.kind is Kind.BARRIER for each in instructions):
        return Packet((), (), (), 4 * WORDS, True, None) if len(instructions) == 1 else None
    if not _control_comes_last(instructions):
        return None
    draft = _Draft(instructions, live)
    return draft.finish() if all(draft.add(*each) for each in enumerate(instructions)) else None


def _control_comes_last(instructions: tuple[Instruction, ...]) -> bool:
    kinds = [each.kind for each in instructions]
    control = [kind for kind in kinds if kind is not Kind.PLAIN]
    if Kind.PLAIN in kinds[len(kinds) - len(control) :]:
        return False
    return len(control) < 2 or control in ([Kind.BRANCH, Kind.BRANCH], [Kind.BRANCH, Kind.JUMP])


class _Draft:
    def __init__(self, instructions: tuple[Instruction, ...], live: Registers) -> None:
        self.instructions, self.live = instructions, live
        self.operations: list[Operation] = []
        self.written = 0
        self.fused: Operation | None = None

    def add(self, position: int, instruction: Instruction) -> bool:
        if instruction.kind is Kind.PLAIN:
            return self._add_plain(position, instruction)
        opcode = opcodes()[instruction.opcode]
        if self.fused:
            self.operations.append(self.fused)
            return True
        # A callee or caller reads its registers after the packet.
        needed = union(register for register, _ in instruction.read_stages)
        needed |= FRAME | LINK if instruction.kind is Kind.CALL or "load" in opcode.flags else 0
        if fresh := needed & self.written:
            if fresh & ~PREDICATES or not (opcode.with_new_predicate and self._offers_predicate(fresh)):
                return False
            opcode = opcodes()[opcode.with_new_predicate]
        self.operations.append(Operation(opcode, instruction, position))
        return True

    def _add_plain(self, position: int, instruction: Instruction) -> bool:
        opcode, guard = encoding(instruction), instruction.guard
        if guard and guard.predicate & self.written:
            if not (opcode.with_new_predicate and self._offers_predicate(guard.predicate)):
                return False
            opcode = opcodes()[opcode.with_new_predicate]
        operation = Operation(opcode, instruction, position)
        fresh = 0
        if (instruction.reads | instruction.defs) & self.written:
            earlier = [each for each in self.operations if not _exclusive(each, operation)]
            written = union(each.instruction.defs for each in earlier)
            if written & instruction.defs:
                return False
            fresh = written & instruction.reads & ~(guard.predicate if guard else 0)
        if fresh:
            return self._add_dependent(operation, fresh)
        self.operations.append(operation)
        self.written |= instruction.defs
        return True

    def _add_dependent(self, operation: Operation, fresh: Registers) -> bool:
        opcode, instruction, position, _ = operation
        if fresh & PREDICATES:
            halves = _halves_of_mux(instruction)
            return bool(halves) and all(self._add_plain(position, half) for half in halves)
        if fresh == STACK_POINTER:
            return self._add_store_into_new_frame(operation)
        if not self._offers_value(fresh, operation):
            return False
        if opcode.with_new_value:
            if instruction.sources[-1] != fresh or fresh in instruction.sources[:-1]:
                return False
            self.operations.append(Operation(opcodes()[opcode.with_new_value], instruction, position))
            self.written |= instruction.defs
            return True
        return self._fuse(instruction, position, fresh)

    def _add_store_into_new_frame(self, operation: Operation) -> bool:
        """Beside `allocframe`, a store can reach the new frame from the old stack pointer."""
        frames = [each.instruction for each in self.operations if each.opcode.name == "S2_allocframe"]
        if not frames or operation.instruction.loads or not operation.instruction.stores:
            return False
        step = Step(STACK_POINTER, STACK_POINTER, -int(frames[0].constants[0]) - 8)
        store = displaced(operation.instruction, step)
        if store:
            self.operations.insert(0, operation._replace(instruction=store))
        return bool(store)

    def _fuse(self, comparison: Instruction, position: int, fresh: Register) -> bool:
        """A new-value jump sets no predicate, so nothing but the branch may want it."""
        *others, last = self.instructions[position + 1 :] or (comparison,)
        if last.kind is not Kind.BRANCH or last.constants or last.reads != comparison.defs or self.fused:
            return False
        wanted = self.live | union(each.uses | each.defs for each in others)
        jump = new_value_jump(comparison, fresh)
        if not jump or wanted & comparison.defs or any(each.kind is not Kind.PLAIN for each in others):
            return False
        # It comes last in the packet, where a second write would make `.new` ambiguous.
        if any(each.defs & fresh for each in others):
            return False
        self.fused = Operation(jump[0], jump[1], len(self.instructions) - 1, jump[2])
        return True

    def _producers(self, register: Register) -> list[Operation]:
        return [each for each in self.operations if each.instruction.defs & register]

    def _offers_predicate(self, predicate: Register) -> bool:
        return all("late_predicate" not in each.opcode.flags for each in self._producers(predicate))

    def _offers_value(self, register: Register, consumer: Operation) -> bool:
        producer, *others = self._producers(register)
        made = producer.instruction
        if others or not producer.opcode.forwards or made.results[producer.opcode.forwards[0]] != register:
            return False
        if any(each.defs & register for each in self.instructions[consumer.position + 1 :] if each.results):
            return False
        if made.guard and _condition(producer) != _condition(consumer):
            return False
        return consumer.instruction.stores or "float" not in producer.opcode.flags

    def finish(self) -> Packet | None:
        operations = self.operations
        memory = _memory_slots(operations)
        if memory is None:
            return None
        pinned, store_first = memory
        slots = [pinned.get(index, each.opcode.slots) for index, each in enumerate(operations)]
        size = sum(1 if each is self.fused else _words(each) for each in operations)
        short = bool(self.fused)
        compounds = self._compounds()
        is_full = size - len(compounds) >= WORDS
        for comparison in compounds:
            if size > WORDS or not _assignable(tuple(slots)):
                slots[comparison], size, short = 0, size - 1, True
        if size > WORDS or not _assignable(tuple(slots)):
            return None
        staged = [_timings(each) for each in operations]
        branches = sum(each.kind is not Kind.PLAIN for each in self.instructions)
        return Packet(
            tuple(operations),
            tuple(entry for reads, _ in staged for entry in reads),
            tuple(entry for _, writes in staged for entry in writes),
            size=4 * min(WORDS, size + branches),
            is_full=is_full,
            # With a word to spare for each branch, the assembler extends those that are too short.
            reach=SHORT_REACH if short and size + branches > WORDS else None,
            is_fused=bool(self.fused),
            store_first=store_first,
        )

    def _compounds(self) -> list[int]:
        """The comparisons that the assembler will put into one word with their branch."""
        tested = {
            each.instruction.reads
            for each in self.operations
            if each.instruction.kind is Kind.BRANCH
            and "new_predicate" in each.opcode.flags
            and not each.instruction.constants
        }
        return [
            index
            for index, each in enumerate(self.operations)
            if each.instruction.defs in tested and each is not self.fused and compound(each.instruction)
        ]


def _condition(operation: Operation) -> tuple[Guard | None, bool]:
    return operation.instruction.guard, "new_predicate" in operation.opcode.flags


def _exclusive(first: Operation, second: Operation) -> bool:
    guard, is_new = _condition(first)
    return guard is not None and _condition(second) == (guard.inverted(), is_new)


def _words(operation: Operation) -> int:
    instruction = operation.instruction
    if instruction.kind is Kind.PLAIN:
        return words(instruction)
    is_long = "hexagon-ext" in str(instruction.constants) or "always_extended" in operation.opcode.flags
    return 1 + is_long


def _timings(operation: Operation) -> tuple[Timings, Timings]:
    if operation.instruction.kind is Kind.PLAIN and "branch" not in operation.opcode.flags:
        return timings(operation.instruction, operation.opcode)
    return operation.instruction.read_stages, ()


def _halves_of_mux(mux: Instruction) -> list[Instruction]:
    """A mux cannot read a new predicate, but two guarded transfers can."""
    kinds = next((kinds for kinds, name in MUXES.items() if name == mux.opcode), "")
    registers, constants, halves = list(mux.sources[1:]), list(mux.constants), []
    for kind, sense in zip(kinds, (True, False), strict=False):
        guard = Guard(mux.sources[0], sense)
        if kind == "i":
            halves.append(make("A2_tfrsi", mux.results, (), (constants.pop(0),), guard, True, None))
        elif (source := registers.pop(0)) != mux.target:
            halves.append(make("A2_tfr", mux.results, (source,), (), guard, True, None))
    return halves


def _memory_slots(operations: list[Operation]) -> tuple[dict[int, int], bool] | None:
    """The slots that keep the accesses in order, and whether a load has to wait for a store."""
    accesses = [(at, each) for at, each in enumerate(operations) if each.opcode.slots <= SLOT_0 | SLOT_1]
    if len(accesses) != 2:
        return {at: SLOT_0 for at, _ in accesses}, False
    (first_at, first), (second_at, second) = accesses
    first_stores, second_stores = ("store" in each.opcode.flags for each in (first, second))
    if all(_volatile(each) for each in (first, second)):
        return None
    if not first_stores:
        return {second_at: SLOT_0} if second_stores else {}, False
    if not second_stores and not share_memory(first.instruction, second.instruction):
        return {first_at: SLOT_0}, False
    if not first.opcode.slots & SLOT_1 or "no_slot1_store" in second.opcode.flags:
        return None
    if not second_stores and second.instruction.defs & FRAME:
        return None
    # qemu 7.2 lets the load see the store only in a packet with a guard; it keeps stale state otherwise.
    if not second_stores and not any(each.instruction.guard for each in operations):
        return None
    return {first_at: SLOT_1, second_at: SLOT_0}, not second_stores


def _volatile(operation: Operation) -> bool:
    access = operation.instruction.access
    return access is not None and access.ordered and not operation.instruction.implicit


@cache
def _assignable(slots: tuple[int, ...]) -> bool:
    """Hall's condition: no set of slots is wanted by more instructions than it has slots."""
    return all(
        sum(1 for wanted in slots if wanted and not wanted & ~group) <= group.bit_count()
        for group in range(1, 16)
    )
