"""The transformations that the scheduler may use, and the heuristics of one attempt."""

from dataclasses import dataclass
from functools import lru_cache
from random import Random

from hotpave.schedule.machine import Instruction
from hotpave.schedule.model import Transformation


@dataclass(frozen=True)
class Strategy:
    allowed: frozenset[Transformation] = frozenset(Transformation)
    # Whether a block's own instructions go before those from below, however urgent.
    own_first: bool = True
    # From 0 to 1: how far being near the fence counts, as against starting a long chain.
    nearness: float = 0.5
    # The least that an instruction from below must promise: its probability times its critical path.
    least_yield: float = 0.1
    # How often bookkeeping copies may run, for each time that the moved instruction is useful.
    bookkeeping: float = 0.6
    # Rename only if the copy is likely to vanish, or the latency is worth a copy.
    thrifty: bool = True
    # By how many cycles an instruction may be less urgent than the most urgent, and still be renamed.
    slack: float = 6.0
    # Whether a branch that is ready moves above the rest of its block.
    eager_branches: bool = False
    # Random change of priorities, in cycles.
    noise: float = 0.0
    # The share of greedy choices that are passed up, since a later one may be better.
    reluctance: float = 0.0
    seed: int = 0

    def passes_up(self, choice: str, instruction: Instruction) -> bool:
        """The answer stays the same for an instruction through all passes, whatever its registers."""
        return bool(self.reluctance) and (
            _chance(self.seed, choice, instruction.opcode, instruction.constants) < self.reluctance
        )


@lru_cache(maxsize=1 << 12)
def _chance(*facts: object) -> float:
    return Random(repr(facts)).random()
