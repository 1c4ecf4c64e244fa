"""The Ext-TSP score of an order of blocks (Newell and Pupyrev), with the parameters that LLVM uses."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from hotpave.layout.flow import Flow, addresses

CONDITIONAL_FALL_THROUGH, UNCONDITIONAL_FALL_THROUGH, JUMP = 1.0, 1.05, 0.1
_FORWARD_REACH, _BACKWARD_REACH = 1024, 640

Edge = tuple[int, int, float]


def fall_through_worth(flow: Flow, source: int) -> float:
    return CONDITIONAL_FALL_THROUGH if len(flow.outgoing[source]) > 1 else UNCONDITIONAL_FALL_THROUGH


def score(flow: Flow, order: Sequence[int]) -> float:
    at, following = addresses(flow, order), dict(pairwise(order))
    total = 0.0
    for source, target, weight in _edges(flow):
        if following.get(source) == target and target in flow.outgoing[source]:
            total += weight * fall_through_worth(flow, source)
        elif source in at and target in at:
            total += weight * _jump_worth(at[target] - at[source] - flow.size(source))
    return total


def arrange(flow: Flow, chains: Iterable[list[int]]) -> list[int]:
    """Joins chains end to end for as long as that shortens jumps. The entry's comes first, then the densest."""
    return _Clusters(flow, chains).joined()


def _jump_worth(distance: int) -> float:
    return JUMP * max(1 - (distance / _FORWARD_REACH if distance >= 0 else -distance / _BACKWARD_REACH), 0)


def _edges(flow: Flow) -> list[Edge]:
    direct = [(a, b, weight) for a, edges in flow.outgoing.items() for b, weight in edges.items() if weight]
    return [*direct, *flow.indirect_edges()]


class _Clusters:
    """A cluster is named by its first node."""

    def __init__(self, flow: Flow, chains: Iterable[list[int]]) -> None:
        self._flow = flow
        self._nodes = {chain[0]: chain for chain in chains}
        self._home = {node: name for name, chain in self._nodes.items() for node in chain}
        self._size = {node: flow.size(node) for node in self._home}
        self._offset = {n: at for chain in self._nodes.values() for n, at in addresses(flow, chain).items()}
        self._between: dict[int, dict[int, list[Edge]]] = {name: defaultdict(list) for name in self._nodes}
        for edge in _edges(flow):
            one, other = self._home.get(edge[0]), self._home.get(edge[1])
            if one is not None and other is not None and one != other:
                self._between[one][other].append(edge)
                self._between[other][one].append(edge)

    def joined(self) -> list[int]:
        queue = [offer for name in self._nodes for offer in self._offers(name, self._between[name])]
        heapq.heapify(queue)
        while queue:
            offer = heapq.heappop(queue)
            _, first, second = offer
            if second in self._between.get(first, ()) and offer == self._offer(first, second):
                self._join(first, second)
                for fresh in self._offers(first, self._between[first]):
                    heapq.heappush(queue, fresh)
        entry = self._flow.function.entry
        names = sorted(self._nodes, key=lambda name: (name != entry, -self._density(name)))
        return [node for name in names for node in self._nodes[name]]

    def _offers(self, name: int, neighbours: Mapping[int, object]) -> list[tuple[float, int, int]]:
        pairs = (pair for other in neighbours for pair in ((name, other), (other, name)))
        offers = (self._offer(*pair) for pair in pairs if pair[1] != self._flow.function.entry)
        return [offer for offer in offers if offer[0] < 0]

    def _offer(self, first: int, second: int) -> tuple[float, int, int]:
        gain, shift = 0.0, self._bytes(first)
        for source, target, weight in self._between[first][second]:
            distance = self._offset[target] - self._offset[source] - self._size[source]
            gain += weight * _jump_worth(distance + (shift if self._home[source] == first else -shift))
        return -gain, first, second

    def _join(self, first: int, second: int) -> None:
        shift = self._bytes(first)
        for node in self._nodes[second]:
            self._home[node] = first
            self._offset[node] += shift
        self._nodes[first] = self._nodes[first] + self._nodes.pop(second)
        for other, edges in self._between.pop(second).items():
            del self._between[other][second]
            if other != first:
                self._between[first][other] += edges
                self._between[other][first] += edges

    def _bytes(self, name: int) -> int:
        last = self._nodes[name][-1]
        return self._offset[last] + self._size[last]

    def _density(self, name: int) -> float:
        work = sum(self._flow.counts[node] * self._size[node] for node in self._nodes[name])
        return work / max(self._bytes(name), 1)
