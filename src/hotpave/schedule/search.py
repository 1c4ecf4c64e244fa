"""Schedules one region in several ways, and keeps the one with the fewest cycles on the profile."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from random import Random

from hotpave.model.schedule import Transformation
from hotpave.schedule import duplication, packing, placement, webs
from hotpave.schedule.data_speculation import speculate_loads
from hotpave.schedule.fences import schedule_pass
from hotpave.schedule.region import Region
from hotpave.schedule.strategy import Strategy
from hotpave.schedule.tidy import remove_dead_code, sink, tidy

STAGES = 4  # rounds of pipelining in one attempt
LARGEST_UNROLLED = 60
# An instruction more in the program has to save this share of the cycles of the region's hottest block.
SIZE_PENALTY = 0.0005


@dataclass(frozen=True)
class Shape:
    """What is done to a region before its first pass."""

    duplicated_share: float | None = None
    unrolled: bool = False
    spread: bool = False
    checked_loads: bool = False


def estimate(region: Region) -> float:
    strips = packing.pack(region.machine, region.order(), list(region.entries))
    placement.choose_fallthroughs(region.machine, strips, None)
    return packing.cycles(strips)


class Search:
    def __init__(self, region: Region, allowed: frozenset[Transformation], effort: float) -> None:
        """`effort` is how many instructions may be scheduled, over all passes. One attempt is always made."""
        self.start, self.allowed, self.effort = region, allowed, effort
        self.random = Random(0)
        self.penalty = SIZE_PENALTY * max(block.count for block in region.order())
        self.best, self.best_cost = region, float("inf")
        self.pipelines = region.header is not None and Transformation.PIPELINING in allowed

    def run(self) -> Region:
        tidy(self.start, Strategy(self.allowed))
        for shape, strategy in self._attempts():
            self._attempt(self._shaped(shape) if shape else self.best.clone(), strategy)
            if self.effort <= 0:
                break
        return self.best

    def _attempts(self) -> Iterator[tuple[Shape | None, Strategy]]:
        """Without a shape, an attempt goes on from the best schedule so far."""
        plain = Strategy(self.allowed)
        yield Shape(spread=True), plain
        yield Shape(0.1, spread=True), replace(plain, eager_branches=True)
        yield None, replace(plain, thrifty=False, nearness=0.0)
        yield Shape(0.2, unrolled=True), replace(plain, thrifty=False)
        yield Shape(checked_loads=True), plain
        pick = self.random.choice
        for seed in count():
            shape = Shape(pick((None, 0.3, 0.1, 0.03)), *(self.random.random() < p for p in (0.3, 0.5, 0.1)))
            strategy = Strategy(
                self.allowed,
                own_first=pick((True, True, False)),
                nearness=pick((0.0, 0.5, 1.0)),
                least_yield=pick((0.0, 0.3, 1.0)),
                bookkeeping=pick((0.15, 0.6, 1.5)),
                thrifty=pick((True, False)),
                eager_branches=pick((True, False)),
                noise=pick((0.5, 1.0, 3.0)),
                seed=seed,
            )
            yield pick((shape, None)), strategy

    def _shaped(self, shape: Shape) -> Region:
        region = self.start.clone()
        size = region.size()
        if shape.checked_loads and Transformation.DATA_SPECULATION in self.allowed:
            speculate_loads(region)
        if Transformation.DUPLICATION in self.allowed:
            if shape.duplicated_share:
                duplication.duplicate_tails(region, shape.duplicated_share, budget=min(size + 20, 120))
            if shape.unrolled and region.size() <= LARGEST_UNROLLED:
                duplication.unroll(region)
        tidy(region, Strategy(self.allowed))
        if shape.spread and Transformation.RENAMING in self.allowed:
            webs.spread(region)
        return region

    def _attempt(self, region: Region, strategy: Strategy) -> None:
        cost = self._compact(region, strategy)
        for stage in range(STAGES if self.pipelines else 0):
            self._pass(region, strategy, pipelining=True)
            before, cost = cost, self._compact(region, strategy)
            if cost >= before and (stage or self.effort <= 0):
                return

    def _pass(self, region: Region, strategy: Strategy, pipelining: bool) -> None:
        sink(region)
        tidy(region, strategy)
        schedule_pass(region, strategy, pipelining)
        self.effort -= region.size() + 10

    def _compact(self, region: Region, strategy: Strategy) -> float:
        self._pass(region, strategy, pipelining=False)
        remove_dead_code(region)
        cost = estimate(region) + self.penalty * region.size()
        if cost < self.best_cost:
            self.best, self.best_cost = region.clone(), cost
        return cost
