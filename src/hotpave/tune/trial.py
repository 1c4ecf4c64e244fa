"""A trial times the arms of all hot functions at once, in one binary for each program."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from hotpave.build.trial import Arm, TrialLinker
from hotpave.tune.chunks import Effects, Floats


class Slot(NamedTuple):
    """A hot function: its program, and its place among that program's units."""

    program: str
    unit: int


class Cut(NamedTuple):
    """How one workload's calls of one function are cut into chunks."""

    period: int
    chunks: int


Cuts = list[dict[Slot, Cut]]
"""For each workload, of the functions that it calls."""


class Effort(NamedTuple):
    """How many runs to make: `most`, or once `seconds` have passed, `least`."""

    least: int
    most: int
    seconds: float


@dataclass(frozen=True)
class Measured:
    """One function's arms, in each workload that calls it."""

    effects: Sequence[Effects]
    covers: Sequence[float]
    """The part of the time of all workloads, each weighing the same, that the effects apply to."""

    @property
    def gains(self) -> Floats:
        """In the speed of the whole program."""
        gains: Floats = np.sum(
            [each.gains * cover for each, cover in zip(self.effects, self.covers, strict=True)], axis=0
        )
        return gains

    @property
    def errors(self) -> Floats:
        squares = [(each.errors * cover) ** 2 for each, cover in zip(self.effects, self.covers, strict=True)]
        errors: Floats = np.sqrt(np.sum(squares, axis=0))
        return errors


class WrongArmsError(Exception):
    def __init__(self, arms: Sequence[tuple[Slot, int]], problem: str) -> None:
        super().__init__(arms, problem)
        self.arms = arms
        self.problem = problem


class Track(Protocol):
    """Where the workloads run: on this machine, or on a worker of a cluster."""

    def calibrate(self, shares: Mapping[Slot, float]) -> Cuts:
        """Counts the calls that reach each dispatcher."""

    def measure(self, cuts: Cuts, arms: Mapping[Slot, int], effort: Effort) -> dict[Slot, Measured]:
        """Raises WrongArmsError if a run goes wrong."""


class Trial:
    def __init__(self, linkers: Mapping[str, TrialLinker], track: Track) -> None:
        self._linkers = linkers
        self._track = track
        self._cuts: Cuts = []

    def calibrate(self, baselines: Mapping[Slot, bytes], shares: Mapping[Slot, float]) -> None:
        self._link({slot: [Arm(code, 0)] for slot, code in baselines.items()})
        self._cuts = self._track.calibrate(shares)

    def chunks(self, slot: Slot) -> int:
        """How many timings of the function one run of each workload gives at least; 0 if none calls it."""
        return min((cuts[slot].chunks for cuts in self._cuts if slot in cuts), default=0)

    def measure(self, arms: Mapping[Slot, Sequence[Arm]], effort: Effort) -> dict[Slot, Measured]:
        """Every function's first arm is its baseline."""
        self._link(arms)
        return self._track.measure(self._cuts, {slot: len(own) for slot, own in arms.items()}, effort)

    def _link(self, arms: Mapping[Slot, Sequence[Arm]]) -> None:
        for name, linker in self._linkers.items():
            linker.link([arms[slot] for slot in sorted(arms) if slot.program == name])
