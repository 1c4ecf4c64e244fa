"""A hot function as the tuner sees it: what goes in, the state of its search, and what comes out."""

import json
import platform
from collections.abc import Sequence
from dataclasses import dataclass, field

from hotpave.build.split import Unit
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Variant
from hotpave.model.result import Candidate
from hotpave.model.timing import Interval
from hotpave.toolchain import cache as disk
from hotpave.tune.belief import Choice, Timing
from hotpave.tune.chunks import Effects
from hotpave.tune.search import Search


@dataclass(frozen=True)
class Hot:
    program: str
    unit: Unit
    profile: FunctionProfile
    share: float
    """Of the work of all programs, by the counts."""


@dataclass(frozen=True)
class Decision:
    variants: tuple[Variant, ...] = (Variant(),)
    shift: int = 0
    saved: Interval | None = None
    candidates: tuple[Candidate, ...] = ()

    @property
    def shown(self) -> Variant:
        """The variant that reports show: the widest that a pass has changed, or else the widest."""
        return next((each for each in reversed(self.variants) if each.changes), self.variants[-1])


@dataclass
class Subject:
    hot: Hot
    search: Search
    refused: list[Candidate]
    commands: Sequence[str]
    codes: dict[Choice, bytes] = field(default_factory=dict)
    favourites: dict[int, tuple[float, Choice]] = field(default_factory=dict)
    """For each workload that calls it: the largest gain that it has shown there, and the variant that did."""
    compile_seconds: float = 0.2

    def add_code(self, choice: Choice, code: bytes) -> bool:
        """Whether the code is new."""
        is_new = code not in self.codes.values()
        self.codes[choice] = code
        return is_new

    def note_favourites(self, choices: Sequence[Choice], effects: Sequence[Effects]) -> None:
        """`choices` were timed in several workloads, which may disagree. The first is the baseline."""
        for workload, each in enumerate(effects):
            gains = each.gains - each.gains[0] - 2 * each.errors
            contender = (float(gains.max()), choices[int(gains.argmax())])
            self.favourites[workload] = max(self.favourites.get(workload, (0.0, ())), contender)

    @property
    def unit_of_gain(self) -> float:
        """Gains in the whole program's speed are divided by this to become gains in the function's."""
        return max(self.hot.share, 0.02)

    def save(self) -> None:
        state = {"timings": self.search.timings, "no_change": sorted(self.search.no_change)}
        disk.store(self._key(), json.dumps(state).encode())

    def resume(self) -> None:
        """Goes on from the timings of an earlier run. They only steer: winners are confirmed afresh."""
        if saved := disk.load(self._key()):
            state = json.loads(saved)
            self.search.no_change.update(map(tuple, state["no_change"]))
            self.search.tried |= self.search.no_change
            self.search.record(
                Timing(number, tuple(c), gain, error) for number, c, gain, error in state["timings"]
            )

    def _key(self) -> str:
        moves = [(move.name, move.change) for move in self.search.moves]
        return disk.digest(
            self.hot.unit.bitcode, repr(moves), platform.node(), disk.own_source(), *self.commands
        )
