"""Chooses the paths to clone, so that more than one hot edge into a join can fall through.

    A   B          A    B
     \\ /     =>    |    |
      C            C    C'

A path starts with a hot edge into a join. Its worth is the gain in Ext-TSP score after laying out again, less a
charge for its bytes and for the cache misses that they cause. The best worth for each byte goes first.
"""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from hotpave.layout.cache_model import CacheModel
from hotpave.layout.chains import Chains
from hotpave.layout.flow import Flow, Undo
from hotpave.layout.paths import Path

_LONGEST = 6
"""Blocks cloned for one path."""
_LEAST_BRANCHING = 0.2
"""The part of a path's first edge that must still be on it for the path to be followed further."""
_BYTE_CHARGE = 1.5e-6
"""As a part of all the program's taken branches."""
_MISS_CHARGE = 5
"""In taken branches."""
_LEAST_BYTES = 24
"""Charged for any clone, whose branches need room in the predictors too."""


class Offer(NamedTuple):
    worth: float
    size: int
    path: Path


@dataclass(frozen=True)
class Prices:
    taken: float
    cache: CacheModel

    @property
    def least(self) -> float:
        return self.taken * _BYTE_CHARGE * _LEAST_BYTES

    def of(self, flow: Flow, path: Path) -> float:
        size = _size(flow, path)
        misses = self.cache.misses_of_copy(size, flow.profile.switches[path[:2]])
        return self.least + self.taken * _BYTE_CHARGE * size + _MISS_CHARGE * misses


def clone_paths(layouts: Mapping[Flow, Chains], prices: Prices, budget: int) -> None:
    """Clones at most `budget` bytes. An offer is priced again when its turn comes, since others change it."""
    flows, queue = list(layouts), list[tuple[float, int, Path]]()

    def enqueue(index: int, tails: Iterable[int]) -> None:
        flow = flows[index]
        for edge in ((tail, head) for tail in tails for head in flow.outgoing[tail]):
            if (weight := flow.outgoing[edge[0]][edge[1]]) > prices.least and not flow.obstacle(edge):
                heapq.heappush(queue, (-weight / (_size(flow, edge) + _LEAST_BYTES), index, edge))

    for index, flow in enumerate(flows):
        enqueue(index, flow.outgoing)
    while queue:
        _, index, edge = heapq.heappop(queue)
        flow, chains = flows[index], layouts[flows[index]]
        if not (offer := _best_offer(flow, chains, edge, prices, budget)):
            continue
        rank = -offer.worth / (offer.size + _LEAST_BYTES)
        if queue and rank > queue[0][0]:
            heapq.heappush(queue, (rank, index, edge))
        else:
            budget -= offer.size
            undo = _clone(flow, chains, offer.path, prices)
            enqueue(index, undo.edges)


def _best_offer(flow: Flow, chains: Chains, edge: Path, prices: Prices, budget: int) -> Offer | None:
    if chains.is_exhausted or flow.obstacle(edge):
        return None
    best, weight = None, flow.outgoing[edge[0]][edge[1]]
    for path in _paths_from(flow, edge, 1):
        price, size = prices.of(flow, path), _size(flow, path)
        if size > budget or price > 2 * weight:
            continue
        mark, before = chains.mark(), chains.score
        undo = _clone(flow, chains, path, prices)
        worth = chains.score - before - price
        chains.revert(mark)
        flow.revert(undo)
        if worth > (best.worth if best else 0):
            best = Offer(worth, size, path)
    return best


def _paths_from(flow: Flow, path: Path, share: float) -> Iterator[Path]:
    yield path
    if len(path) <= _LONGEST:
        seen = flow.profile.after(path)
        for block in flow.outgoing[path[-1]]:
            longer, left = (*path, block), share * seen[block] / (seen.total() or 1)
            if left >= _LEAST_BRANCHING and not flow.obstacle(longer):
                yield from _paths_from(flow, longer, left)


def _clone(flow: Flow, chains: Chains, path: Path, prices: Prices) -> Undo:
    least = max(prices.least, flow.outgoing[path[0]][path[1]] / 50)
    undo = flow.clone(path)
    chains.adapt(dict.fromkeys([*undo.edges, *undo.nodes]), least)
    return undo


def _size(flow: Flow, path: Path) -> int:
    """The last clone may need a jump that its original did not."""
    return sum(map(flow.size, path[1:])) + flow.function.target.branch_bytes
