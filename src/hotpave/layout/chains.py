"""Chooses the edges that fall through, which carry nine tenths of the Ext-TSP score.

A link is an edge that falls through, from its tail to its head. The greedy choice is improved by forcing one
link at a time: that cuts up to two others, and a third if it closes a loop, and the loose ends look for new
partners in the same way. Every change can be taken back, so a clone is priced by laying out again around it.
"""

import heapq
from collections.abc import Collection, Iterable

from hotpave.layout.ext_tsp import JUMP, fall_through_worth
from hotpave.layout.flow import Flow

_DEPTH = 1
"""How often a loose end may in turn take the partner of another."""
_PARTNERS = 3
_MOST_PASSES = 6
_ROUNDING = 1e-3
_CUTS = 12
"""How many of a loop's lightest links are weighed as the place to cut it."""
_EFFORT, _EFFORT_A_BLOCK = 5_000_000, 3000
"""Steps along chains and edges, for the first layout and again for all clones. The search is quadratic."""

Link = tuple[int, int]


class Chains:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._entry = flow.function.entry
        self._next: dict[int, int] = {}
        self._previous: dict[int, int] = {}
        self._worths: dict[int, float] = {}
        self._journal: list[tuple[int, int | None, float, float]] = []
        self.score = 0.0
        """How much more the links score than near jumps would."""
        self._effort_left = effort = _EFFORT + _EFFORT_A_BLOCK * sum(map(bool, flow.counts.values()))
        edges = self._heaviest_first((tail, head) for tail, heads in flow.outgoing.items() for head in heads)
        for tail, head in edges:
            if self._is_free(tail, head):
                self._set(tail, head)
        self._improve(edges)
        self._effort_left = effort

    @property
    def is_exhausted(self) -> bool:
        return self._effort_left < 0

    def mark(self) -> int:
        return len(self._journal)

    def revert(self, mark: int) -> None:
        while len(self._journal) > mark:
            tail, head, worth, self.score = self._journal.pop()
            self._point(tail, head, worth)

    def adapt(self, changed: Collection[int], least: float) -> None:
        """Lays out again after the edges out of some nodes have changed. Edges lighter than `least` stay put."""
        for tail in changed:
            head = self._next.get(tail)
            self._set(tail, head if head in self._flow.outgoing[tail] else None)
        flow = self._flow
        own = [(tail, head) for tail in changed for head in flow.outgoing[tail]]
        heads = dict.fromkeys([*changed, *(head for _, head in own)])
        rivals = [(tail, head) for head in heads for tail in self._tails(head)]
        edges = (edge for edge in dict.fromkeys(own + rivals) if flow.outgoing[edge[0]][edge[1]] > least)
        self._improve(self._heaviest_first(edges))

    def chains(self, nodes: Iterable[int]) -> list[list[int]]:
        return [self._from(node) for node in nodes if node not in self._previous]

    def _heaviest_first(self, edges: Iterable[Link]) -> list[Link]:
        return sorted((edge for edge in edges if self._worth(*edge)), key=lambda edge: -self._worth(*edge))

    def _tails(self, head: int) -> Iterable[int]:
        """Of its heaviest edges."""
        tails = self._flow.incoming[head]
        self._effort_left -= len(tails)
        return tails if len(tails) <= _PARTNERS else heapq.nlargest(_PARTNERS, tails, tails.__getitem__)

    def _improve(self, edges: list[Link]) -> None:
        for _ in range(_MOST_PASSES):
            if not sum(self._try(tail, head, _DEPTH) for tail, head in edges if self._next.get(tail) != head):
                return

    def _try(self, tail: int, head: int, depth: int) -> bool:
        if self.is_exhausted:
            return False
        mark, before = self.mark(), self.score
        self._force(tail, head, depth)
        if self.score <= before + _ROUNDING:
            self.revert(mark)
        return self.mark() > mark

    def _force(self, tail: int, head: int, depth: int) -> None:
        cuts = [(tail, self._next[tail])] if tail in self._next else []
        cuts += [(self._previous[head], head)] if head in self._previous else []
        for cut_tail, _ in cuts:
            self._set(cut_tail, None)
        chain = self._from(head)
        if chain[-1] == tail:
            lightest = sorted(chain[:-1], key=self._worths.__getitem__)[:_CUTS]
            cuts.append(min(((node, self._next[node]) for node in lightest), key=self._cost_of_cutting))
            self._set(cuts[-1][0], None)
        self._set(tail, head)
        for cut in cuts:
            for link in self._alternatives(cut):
                if self._is_free(*link):
                    self._set(*link)
                elif depth and link[0] != tail and link[1] != head and self._next.get(link[0]) != link[1]:
                    self._try(*link, depth - 1)

    def _alternatives(self, cut: Link) -> list[Link]:
        """Other links for the ends of a cut that are still loose, the best first."""
        tail, head = cut
        links = [] if tail in self._next else [(tail, other) for other in self._flow.outgoing[tail]]
        links += [] if head in self._previous else [(other, head) for other in self._tails(head)]
        return self._heaviest_first(link for link in links if link != cut)

    def _cost_of_cutting(self, link: Link) -> float:
        tail, head = link
        onward = [self._worth(tail, to) for to in self._flow.outgoing[tail] if to not in self._previous]
        inward = [self._worth(by, head) for by in self._tails(head) if by not in self._next]
        return self._worths[tail] - max(onward, default=0) - max(inward, default=0)

    def _is_free(self, tail: int, head: int) -> bool:
        return tail not in self._next and head not in self._previous and self._from(head)[-1] != tail

    def _from(self, node: int) -> list[int]:
        chain = [node]
        while node in self._next:
            chain.append(node := self._next[node])
        self._effort_left -= len(chain)
        return chain

    def _worth(self, tail: int, head: int) -> float:
        if head in (tail, self._entry):
            return 0
        return self._flow.outgoing[tail][head] * (fall_through_worth(self._flow, tail) - JUMP)

    def _set(self, tail: int, head: int | None) -> None:
        before = self._worths.get(tail, 0)
        self._journal.append((tail, self._next.get(tail), before, self.score))
        worth = 0 if head is None else self._worth(tail, head)
        self.score += worth - before
        self._point(tail, head if worth else None, worth)

    def _point(self, tail: int, head: int | None, worth: float) -> None:
        if tail in self._next:
            del self._previous[self._next.pop(tail)]
        if head is not None:
            self._next[tail], self._previous[head] = head, tail
        self._worths[tail] = worth
