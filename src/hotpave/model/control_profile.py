"""Mispredictions, paths and trip counts. They are sampled in bursts, so only their ratios mean anything."""

from collections.abc import Iterable

from hotpave.model.record import Record

EXACT_TRIPS = 32
"""Trip counts below this are kept exactly, and larger ones rounded down to a power of two."""


class Outcomes(Record):
    """Of a branch, or of a select, minimum, maximum or saturation if it were a branch."""

    runs: int
    taken: int
    """How often the condition held, the first operand was chosen, or the result saturated."""
    mispredicted: int

    @property
    def miss_rate(self) -> float:
        return self.mispredicted / self.runs if self.runs else 0.0

    @property
    def taken_rate(self) -> float:
        return self.taken / self.runs if self.runs else 0.0


class Path(Record):
    """One way through an iteration of a loop, from its header to a back edge or an exit."""

    sites: tuple[int, ...]
    """All that it runs, in order. Unlike a branch's direction, they still mean the same after LLVM's passes."""
    repeats: bool
    """Whether it ends in a back edge."""
    count: int


class TripCounts(Record):
    counts: dict[int, int]
    """For each number of times that the header ran, how many visits to the loop had that number."""

    @property
    def visits(self) -> int:
        return sum(self.counts.values())

    def share_up_to(self, trips: int) -> float:
        """Of the visits, those with at most so many iterations."""
        return sum(count for each, count in self.counts.items() if each <= trips) / (self.visits or 1)

    def quantile(self, share: float) -> int:
        """The least trip count that covers this share of the visits."""
        return next((trips for trips in sorted(self.counts) if self.share_up_to(trips) >= share), 0)


class ControlProfile(Record):
    branches: dict[int, Outcomes] = {}
    paths: dict[int, tuple[Path, ...]] = {}
    """By the site of an innermost loop, the most frequent first."""
    trips: dict[int, TripCounts] = {}
    """By the site of the loop."""

    def trips_among(self, sites: Iterable[int | None]) -> TripCounts | None:
        """For a loop that LLVM has reshaped, given the sites of the branches in its own blocks."""
        return next((self.trips[site] for site in sites if site and site in self.trips), None)
