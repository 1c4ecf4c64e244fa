"""What a kind of probe is, and the counters that it writes to.

The counters are 64-bit words, zero at first, in a file that every process of the workload maps. So they
survive `_exit`, signals and `exec`, and forked processes add to the same counts.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hotpave.ir import Builder, Function, Value
from hotpave.ir.builder import Operand
from hotpave.model.profile import FunctionProfile
from hotpave.model.program import Program

COUNTERS = "hotpave_counters"

Reader = Callable[[Sequence[int]], dict[str, object]]
"""From all the words after the runs to the fields of FunctionProfile that a probe fills in."""


class Counters:
    """Hands out the words of `hotpave_counters`, which C code sees as `uint64_t hotpave_counters[]`."""

    def __init__(self, program: Program | None = None, module: int = 0) -> None:
        self.size = 0
        self._module = module
        self.program = program
        """For probes that must know which constants the whole program contains."""

    def allocate(self, words: int) -> int:
        """The index of the first of some new words."""
        self.size += words
        return self.size - words

    def label(self, index: int) -> int:
        """A 32-bit number for a word that no word of another module has. Each module counts its own from 0."""
        return self._module << 20 | index

    @staticmethod
    def address(builder: Builder, index: Operand) -> Value:
        word = builder.context.i64
        return builder.offset(builder.function.module.runtime_variable(COUNTERS, word.array(0)), index, word)

    def add(self, builder: Builder, index: Operand, amount: Operand = 1) -> None:
        """Threads may lose a few counts to each other, which is cheaper than locking."""
        address = self.address(builder, index)
        builder.store(builder.add(builder.load(builder.context.i64, address, 8), amount), address, 8)


@dataclass(frozen=True)
class Probe:
    """Each kind of probe gets a binary and a run of its own, so that none disturbs another."""

    name: str
    """Its field in FunctionProfile."""
    instrument: Callable[[Function, FunctionProfile, Counters], Reader | None]
    """Gets the function with sites, exact branch weights and its edge profile. None: nothing to watch here."""
    runtime: tuple[str, ...] = ()
    """Files in runtime/probes/ to link in."""
