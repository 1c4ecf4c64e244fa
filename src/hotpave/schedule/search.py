"""Schedules one region in several ways, and keeps the one with the fewest cycles on the profile."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from random import Random
from typing import Any

from hotpave.schedule import duplication, packing, placement, webs
from hotpave.schedule.data_speculation import speculate_loads
from hotpave.schedule.fences import schedule_pass
from hotpave.schedule.flow import Block
from hotpave.schedule.model import Transformation
from hotpave.schedule.region import Region
from hotpave.schedule.strategy import Strategy
from hotpave.schedule.tidy import remove_dead_code, sink, tidy

STAGES = 4  # rounds of pipelining in one attempt
LARGEST_UNROLLED = 60
COLD = 0.005  # of the hottest block's count; such blocks are scheduled once, at the end
HOPELESS = 2.5  # times the best cost; pipelining will not make up for so much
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


SHAPES: dict[str, tuple[Any, ...]] = {
    "duplicated_share": (None, 0.3, 0.1, 0.03),
    "unrolled": (False, False, True),
    "spread": (False, True),
    "checked_loads": (False, False, False, True),
}
STRATEGIES: dict[str, tuple[Any, ...]] = {
    "own_first": (True, True, False),
    "nearness": (0.0, 0.5, 1.0),
    "least_yield": (0.0, 0.3, 1.0),
    "bookkeeping": (0.15, 0.6, 1.5),
    "thrifty": (True, False),
    "eager_branches": (True, False),
    "slack": (2.0, 6.0, 100.0),
    "noise": (0.5, 1.0, 3.0),
    "reluctance": (0.0, 0.0, 0.15, 0.4),
}


class Search:
    def __init__(self, region: Region, allowed: frozenset[Transformation], effort: float) -> None:
        """`effort` is how many instructions may be scheduled, over all passes. One attempt is always made."""
        self.start, self.allowed, self.effort = region, allowed, effort
        self.random = Random(0)
        self.hottest = max(block.count for block in region.order())
        self.best, self.best_cost = region, float("inf")
        self.best_start = Shape(), Strategy(allowed)
        self.pipelines = region.header is not None and Transformation.PIPELINING in allowed

    def run(self) -> Region:
        tidy(self.start, Strategy(self.allowed))
        for shape, strategy in self._attempts():
            before = self.best_cost
            self._attempt(self._shaped(shape) if shape else self.best.clone(), strategy)
            if shape and self.best_cost < before:
                self.best_start = shape, strategy
            if self.effort <= 0:
                break
        return self._with_cold_blocks_scheduled()

    def _with_cold_blocks_scheduled(self) -> Region:
        if all(self._is_warm(block) or len(block.nodes) < 2 for block in self.best.order()):
            return self.best
        region = self.best.clone()
        schedule_pass(region, Strategy(self.allowed), wanted=lambda block: not self._is_warm(block))
        return min(region, self.best, key=estimate)

    def _attempts(self) -> Iterator[tuple[Shape | None, Strategy]]:
        """Without a shape, an attempt goes on from the best schedule so far."""
        plain = Strategy(self.allowed)
        eager = replace(plain, eager_branches=True)
        yield Shape(spread=True), plain
        yield Shape(0.1, spread=True), eager
        yield Shape(0.1, spread=True, checked_loads=True), eager
        yield None, replace(plain, thrifty=False, nearness=0.0)
        yield Shape(0.2, unrolled=True), replace(plain, thrifty=False)
        for seed in count():
            shape, strategy = self.best_start
            share = self.random.choice((0.3, 1.0))
            strategy = replace(strategy, seed=seed, **self._some(STRATEGIES, share))
            yield replace(shape, **self._some(SHAPES, share)) if seed % 3 else None, strategy

    def _some(self, choices: dict[str, tuple[Any, ...]], share: float) -> dict[str, Any]:
        random = self.random
        return {name: random.choice(values) for name, values in choices.items() if random.random() < share}

    def _shaped(self, shape: Shape) -> Region:
        region = self.start.clone()
        if shape.checked_loads and Transformation.DATA_SPECULATION in self.allowed:
            speculate_loads(region)
        if Transformation.DUPLICATION in self.allowed:
            if shape.duplicated_share:
                duplication.duplicate_tails(region, shape.duplicated_share, budget=region.size() + 20)
            if shape.unrolled and region.size() <= LARGEST_UNROLLED:
                duplication.unroll(region)
        tidy(region, Strategy(self.allowed))
        if shape.spread and Transformation.RENAMING in self.allowed:
            webs.spread(region)
        return region

    def _attempt(self, region: Region, strategy: Strategy) -> None:
        cost = self._compact(region, strategy)
        for stage in range(STAGES if self.pipelines and cost < HOPELESS * self.best_cost else 0):
            self._pass(region, strategy, pipelining=True)
            before, cost = cost, self._compact(region, strategy)
            # The first stage of a small loop may only prepare the second.
            if cost >= before and (stage or self.effort <= 0 or region.size() > LARGEST_UNROLLED):
                return

    def _pass(self, region: Region, strategy: Strategy, pipelining: bool) -> None:
        sink(region)
        tidy(region, strategy)
        schedule_pass(region, strategy, pipelining, self._is_warm)
        warm = sum(len(block.nodes) for block in region.order() if self._is_warm(block))
        self.effort -= (2 * warm + region.size()) / 3 + 10

    def _is_warm(self, block: Block) -> bool:
        return block.count >= COLD * self.hottest

    def _compact(self, region: Region, strategy: Strategy) -> float:
        self._pass(region, strategy, pipelining=False)
        remove_dead_code(region)
        cost = estimate(region) + SIZE_PENALTY * self.hottest * region.size()
        if cost < self.best_cost:
            self.best, self.best_cost = region.clone(), cost
        return cost
