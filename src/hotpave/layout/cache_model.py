"""A model of the instruction cache: Che's approximation of least-recently-used replacement.

A line stays in the cache for a characteristic time after its last use, the time in which the program touches
as many different lines as the cache holds. Uses are taken to be spread evenly, and a whole run lasts 1.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from hotpave.layout.flow import Flow, addresses

LINE_BYTES = 64
_LINES = 32 * 1024 // LINE_BYTES
_FUNCTION_ALIGNMENT = 16


class CacheModel:
    def __init__(self, functions: Iterable[tuple[Flow, Sequence[int]]]) -> None:
        """Takes the functions in their order in memory, each with its order of blocks."""
        uses, start = defaultdict[int, float](float), 0
        for flow, order in functions:
            start = _add_uses(uses, flow, order, start + -start % _FUNCTION_ALIGNMENT)
        self._uses = np.array([count for count in uses.values() if count >= 1])
        self.lifetime = self._characteristic_time()

    @property
    def misses(self) -> float:
        """Each line misses once, and again whenever it has been evicted."""
        return len(self._uses) + float((self._uses * np.exp(-self._uses * self.lifetime)).sum())

    def misses_of_copy(self, size: int, switches: float) -> float:
        """What one more copy of some code costs, if the program turns to it so many times.

        While the other copy rests, this one takes its place in the cache at no cost. However often the two take
        turns, a line that stays resident only displaces one other line in each characteristic time.
        """
        return size / LINE_BYTES * min(switches, 1 / self.lifetime)

    def _characteristic_time(self) -> float:
        if len(self._uses) <= _LINES:
            return math.inf
        low, high = 1e-18, 1e3
        while high > 1.001 * low:
            middle = math.sqrt(low * high)
            resident = (1 - np.exp(-self._uses * middle)).sum()
            low, high = (middle, high) if resident < _LINES else (low, middle)
        return high


def _add_uses(uses: dict[int, float], flow: Flow, order: Sequence[int], start: int) -> int:
    """A line is used when control jumps into it or runs into it from the line before."""
    end, previous = start, None
    for node, offset in addresses(flow, order).items():
        begin, end = start + offset, start + offset + flow.size(node)
        if count := flow.counts[node]:
            fallen = (
                flow.outgoing[previous].get(node, 0) if previous is not None and begin % LINE_BYTES else 0
            )
            uses[begin // LINE_BYTES] += max(count - fallen, 0)
            for line in range(begin // LINE_BYTES + 1, (end - 1) // LINE_BYTES + 1):
                uses[line] += count
        previous = node
    return end
