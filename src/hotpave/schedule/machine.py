"""What the scheduler knows of a processor.

A register is a bit mask, so that a pair overlaps its halves and a set of registers is one integer.
Times within the pipeline are stages, two to a cycle.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple, Protocol

from hotpave.schedule.memory import Access, Address, apart, may_overlap

Register = int
Registers = int
Timings = tuple[tuple[Registers, int], ...]
STAGES_PER_CYCLE = 2


class Kind(Enum):
    PLAIN = auto()
    BRANCH = auto()  # to the block's first successor if its one source is true, else to the second
    JUMP = auto()  # made only when blocks are laid out
    CALL = auto()
    LEAVE = auto()  # a return or tail call, which may be conditional
    SWITCH = auto()  # an indirect jump to one of the successors
    BARRIER = auto()  # nothing is known of it


class Guard(NamedTuple):
    predicate: Register
    sense: bool

    def inverted(self) -> "Guard":
        return Guard(self.predicate, not self.sense)


class Step(NamedTuple):
    """`result = source + amount`"""

    result: Register
    source: Register
    amount: int


@dataclass(eq=False, slots=True)
class Instruction:
    """Made only by a `Machine`, which returns the same object for equal instructions. Never changed."""

    opcode: str
    results: tuple[Register, ...]
    sources: tuple[Register, ...]
    constants: tuple[int | str, ...] = ()
    guard: Guard | None = None
    # Whether the old results matter when the guard fails. If not, they count as overwritten all the same.
    partial: bool = False
    access: Access | None = None
    kind: Kind = Kind.PLAIN
    defs: Registers = 0
    reads: Registers = 0
    uses: Registers = 0  # `reads`, and the results if `partial`
    tied: Registers = 0  # both source and result, in one field of the encoding
    implicit: Registers = 0  # read or written without being an operand
    target: Register = 0  # the result that can be renamed
    loads: bool = False
    stores: bool = False
    address: Address | None = None
    harmless: bool = False  # it cannot fault, and changes nothing but its results
    removable: bool = False  # once its results are dead
    steps: tuple[Step, ...] = ()  # copies have the amount 0
    is_copy: bool = False
    read_stages: Timings = ()
    write_stages: Timings = ()

    def __repr__(self) -> str:
        return f"<{self.guard or ''}{self.results} = {self.opcode} {self.sources} {self.constants}>"


class Packet(Protocol):
    @property
    def read_stages(self) -> Timings: ...
    @property
    def write_stages(self) -> Timings: ...
    @property
    def size(self) -> int:
        """At most this many bytes."""

    @property
    def is_full(self) -> bool: ...
    @property
    def is_fused(self) -> bool:
        """Whether its branch tests a value that the packet itself computes."""

    @property
    def reach(self) -> int | None:
        """How many bytes its branches can span, if that is less than a function may be long."""


class Machine(Hashable, Protocol):
    """A method that returns None says that the processor has no such instruction or packet."""

    width: int  # no packet holds more instructions
    jump: Instruction

    def packet(self, instructions: tuple[Instruction, ...], live: Registers) -> Packet | None:
        """One packet that does what the instructions do in sequence, as far as `live` shows it."""

    def registers_like(self, register: Register) -> tuple[Register, ...]:
        """What a result in this register could be renamed to, best first."""

    def rewritten(
        self, instruction: Instruction, results: Mapping[int, Register], sources: Mapping[int, Register]
    ) -> Instruction | None:
        """With other registers; the guard counts as a source."""

    def guarded(self, instruction: Instruction, guard: Guard | None, partial: bool) -> Instruction | None: ...

    def displaced(self, instruction: Instruction, step: Step) -> Instruction | None:
        """Reading the step's source in place of its result, with the amount folded into a constant."""

    def copy(self, result: Register, source: Register) -> Instruction: ...

    def branch(self, predicate: Register, far: bool = False) -> Instruction: ...

    def speculative(self, load: Instruction) -> Instruction:
        """The load where the program may not have meant it, so that it proves nothing about its neighbours."""

    def select(self, first: Instruction, second: Instruction) -> Instruction | None:
        """One instruction for two that set a register under opposite guards."""

    def conditional_return(self, leave: Instruction, guard: Guard) -> Instruction | None: ...

    def equality_test(self, first: Address, second: Address, free: Registers) -> list[Instruction] | None:
        """Compares two addresses in registers. It writes only `free` registers, the last with the answer."""


def union(registers: Iterable[Registers]) -> Registers:
    total = 0
    for register in registers:
        total |= register
    return total


def units(registers: Registers) -> Iterator[Register]:
    while registers:
        lowest = registers & -registers
        yield lowest
        registers ^= lowest


def stall(pending: Timings, read_stages: Timings) -> int:
    """The cycles that a packet waits for results that are still in the pipeline."""
    late = 0
    for written, ready in pending:
        for read, needed in read_stages:
            if written & read and ready - needed > late:
                late = ready - needed
    return -(-late // STAGES_PER_CYCLE)


def advance(pending: Timings, write_stages: Timings, waited: int = 0) -> Timings:
    """What is still in the pipeline one cycle after a packet that first waited so many cycles."""
    older = [(written, ready - STAGES_PER_CYCLE * waited) for written, ready in pending]
    aged = ((written, ready - STAGES_PER_CYCLE) for written, ready in (*older, *write_stages))
    return tuple(entry for entry in aged if entry[1] > 1)


def latency(producer: Instruction, consumer: Instruction) -> int:
    return 1 + stall(advance((), producer.write_stages), consumer.read_stages)


@lru_cache(maxsize=1 << 18)
def share_memory(first: Instruction, second: Instruction, at_one_point: bool = True) -> bool:
    """Whether `second` must stay after `first`. Base registers tell only if both read them at one point."""
    if first.access is None or second.access is None:
        return False
    if first.access.ordered or second.access.ordered:
        return True
    if not (first.stores or second.stores) or (at_one_point and apart(first.address, second.address)):
        return False
    return may_overlap(first.access, second.access, retypes=second.stores)
