"""Makes Hexagon instructions, with the facts that the scheduler asks of them."""

import re
from functools import cache

from hotpave.schedule.machine import Guard, Instruction, Kind, Register, Step, Timings, union, units
from hotpave.schedule.memory import Access, Address
from hotpave.schedule.targets.hexagon.description import (
    EVERYTHING,
    FRAME,
    NAMES,
    STACK_POINTER,
    Opcode,
    opcodes,
    registers_named,
)

Operand = int | str
COPIES = ("A2_tfr", "A2_tfrp")
# By what they take if the predicate is true, and if it is false: a register or a constant.
MUXES = {"rr": "C2_mux", "ri": "C2_muxir", "ir": "C2_muxri", "ii": "C2_muxii"}
UNKNOWN_ACCESS = Access(ordered=True)
SYMBOL = re.compile(r"(?:target-flags\(\S+\) )?(@\S+)(?: ([+-]) (\d+))?")


def encoding(instruction: Instruction) -> Opcode:
    """The opcode with the guard, if there is one."""
    opcode = opcodes()[instruction.opcode]
    if instruction.guard is None:
        return opcode
    return opcodes()[opcode.if_true if instruction.guard.sense else opcode.if_false]


def operands(instruction: Instruction, opcode: Opcode) -> list[Operand]:
    """In the opcode's order; a guard follows the results."""
    guard = [instruction.guard.predicate] if instruction.guard else []
    registers = iter((*instruction.results, *guard, *instruction.sources))
    constants = iter(instruction.constants)
    return [next(constants) if kind == "i" else next(registers) for kind in opcode.operands]


@cache
def words(instruction: Instruction) -> int:
    """Two if a constant needs an extender."""
    opcode = encoding(instruction)
    if "always_extended" in opcode.flags:
        return 2
    return 2 if opcode.extent and not opcode.holds(operands(instruction, opcode)[opcode.extent[0]]) else 1


@cache
def timings(instruction: Instruction, opcode: Opcode) -> tuple[Timings, Timings]:
    """When its registers are read, and when they are written."""
    rows = zip(opcode.operands, operands(instruction, opcode), opcode.stages, strict=True)
    staged = [(int(operand), stage) for kind, operand, stage in rows if kind != "i"]
    return tuple(staged[opcode.results :]), tuple(staged[: opcode.results])


@cache
def make(
    name: str,
    results: tuple[Register, ...],
    sources: tuple[Register, ...],
    constants: tuple[Operand, ...],
    guard: Guard | None,
    partial: bool,
    access: Access | None,
    /,
) -> Instruction:
    """An instruction whose opcode is `understood`."""
    opcode = opcodes()[name]
    made = Instruction(name, results, sources, constants, guard, partial, access)
    implicit_reads, implicit_writes = registers_named(opcode.reads), registers_named(opcode.writes)
    made.implicit = implicit_reads | implicit_writes
    made.defs = union(results) | implicit_writes
    made.reads = union(sources) | implicit_reads | (guard.predicate if guard else 0)
    made.uses = made.reads | (made.defs if partial else 0)
    made.tied = union(int(operands(made, encoding(made))[at]) for at in encoding(made).tied)
    made.loads, made.stores = "load" in opcode.flags, "store" in opcode.flags
    made.read_stages, made.write_stages = timings(made, encoding(made))
    if made.defs & FRAME:
        # The stack's extent changes, so no access may cross it.
        made.access, made.stores = UNKNOWN_ACCESS, True
        return made
    if results and not results[0] & made.tied:
        made.target = results[0]
    made.address = _address(made, opcode)
    sets_status = "float" in opcode.flags or "USR_OVF" in opcode.writes
    made.removable = not (made.stores or sets_status or (access and access.ordered)) and bool(results)
    made.harmless = made.removable and (not made.loads or _cannot_fault(made))
    if not guard:
        made.steps = _steps(made, opcode)
        made.is_copy = name in COPIES or (name == "C2_or" and sources[0] == sources[1])
    return made


def _address(instruction: Instruction, opcode: Opcode) -> Address | None:
    if opcode.mode == "post_increment" and instruction.tied.bit_count() == 1:
        return Address(instruction.tied, 0, opcode.size)
    offset = instruction.constants[0] if instruction.constants else None
    if opcode.mode == "offset" and isinstance(offset, int) and not opcode.tied:
        return Address(instruction.sources[0], offset, opcode.size)
    if opcode.mode == "absolute" and (symbol := SYMBOL.fullmatch(str(offset))):
        return Address(symbol[1], int(f"{symbol[2]}{symbol[3]}") if symbol[2] else 0, opcode.size)
    return None


def _cannot_fault(load: Instruction) -> bool:
    """LLVM vouches for an address only where the load stood, so it has to be the same everywhere."""
    if not (load.access and load.access.dereferenceable and load.address):
        return False
    fixed = isinstance(load.address.base, str) or load.address.base == STACK_POINTER
    return fixed or (load.access.spill and bool(int(load.address.base) & FRAME))


def _steps(instruction: Instruction, opcode: Opcode) -> tuple[Step, ...]:
    results, sources, constants = instruction.results, instruction.sources, instruction.constants
    match opcode.name:
        case "A2_tfr":
            return (Step(results[0], sources[0], 0),)
        case "C2_or" if sources[0] == sources[1]:
            return (Step(results[0], sources[0], 0),)
        case "A2_tfrp":
            halves = zip(units(results[0]), units(sources[0]), strict=True)
            return (Step(results[0], sources[0], 0), *(Step(new, old, 0) for new, old in halves))
        case "A2_combinew":
            return tuple(Step(new, old, 0) for new, old in zip(units(results[0]), sources[::-1], strict=True))
        case "A2_addi" if isinstance(constants[0], int):
            return (Step(results[0], sources[0], constants[0]),)
    if opcode.mode == "post_increment" and instruction.address and constants:
        return (Step(instruction.tied, instruction.tied, int(constants[0])),)
    return ()


@cache
def displaced(old: Instruction, step: Step) -> Instruction | None:
    """`old` with the step folded into its offset or addend, if that needs no further extender."""
    if old.kind is not Kind.PLAIN or old.defs & FRAME or old.sources[:1] != (step.result,):
        return None
    name, constants = ("A2_addi", (0,)) if old.opcode == "A2_tfr" else (old.opcode, old.constants)
    if name != "A2_addi" and not (old.address and opcodes()[name].mode == "offset"):
        return None
    if not isinstance(constants[0], int) or union(old.sources[1:]) & step.result:
        return None
    offset, size = constants[0] + step.amount, old.address.size if old.address else 1
    # The field of a store of a constant takes no extender, and holds six unsigned bits.
    fits = 0 <= offset < 64 * size if name.startswith("S4_storeir") else abs(offset) < 1 << 30
    if offset % size or not fits:
        return None
    sources = (step.source, *old.sources[1:])
    new = make(name, old.results, sources, (offset, *constants[1:]), old.guard, old.partial, old.access)
    return new if words(new) <= words(old) else None


@cache
def barrier(text: str) -> Instruction:
    """An instruction that the description does not know: it may read and change anything."""
    made = Instruction(text, (), (), kind=Kind.BARRIER, access=UNKNOWN_ACCESS, loads=True, stores=True)
    made.defs = made.reads = made.uses = made.implicit = EVERYTHING
    return made


@cache
def transfer(
    name: str, kind: Kind, text: str, named: tuple[Register, ...], uses: int, defs: int
) -> Instruction:
    """A call, return or indirect jump, kept as LLVM's `text`. `named` are its register operands."""
    opcode = opcodes()[name]
    made = Instruction(name, (), (), (text,), kind=kind, access=UNKNOWN_ACCESS, loads=True, stores=True)
    made.reads = made.uses = uses | union(named)
    made.defs, made.implicit = defs, made.uses | defs
    stages = [stage for letter, stage in zip(opcode.operands, opcode.stages, strict=True) if letter != "i"]
    made.read_stages = tuple(zip(named, stages[opcode.results :], strict=False))
    return made


def conditional_return(leave: Instruction, guard: Guard) -> Instruction | None:
    if leave.opcode not in ("PS_jmpret", "L4_return"):
        return None
    opcode = opcodes()[leave.opcode]
    name = opcode.if_true if guard.sense else opcode.if_false
    text = str(leave.constants[0]).replace(f"{leave.opcode} ", f"{name} ${NAMES[guard.predicate]}, ", 1)
    named = (guard.predicate, *(register for register, _ in leave.read_stages))
    return transfer(name, Kind.LEAVE, text, named, leave.uses, 0)


@cache
def branch(predicate: Register, far: bool, /) -> Instruction:
    """A `far` branch is never fused with its comparison, which would shorten its reach."""
    made = Instruction("J2_jumpt", (), (predicate,), ("far",) if far else (), kind=Kind.BRANCH)
    made.reads = made.uses = predicate
    made.read_stages = ((predicate, opcodes()["J2_jumpt"].stages[0]),)
    return made


JUMP = Instruction("J2_jump", (), (), kind=Kind.JUMP)
