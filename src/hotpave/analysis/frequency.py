"""Edge probabilities and block counts, from the branch weights and the entry count in the IR."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from hotpave.analysis.cfg import ControlFlow, closure
from hotpave.ir import Block

if TYPE_CHECKING:
    from hotpave.analysis.loops import Loop


class Frequencies:
    def __init__(self, cfg: ControlFlow) -> None:
        self.cfg = cfg
        self._probabilities = {block: _probabilities(block) for block in cfg.blocks}

    def probability(self, source: Block, target: Block) -> float:
        """The probability of going to `target`, once in `source`."""
        return self._probabilities[source][target]

    def count(self, block: Block) -> float:
        """How often the block ran; per call if the function has no entry count."""
        return self._counts.get(block, 0.0)

    def edge_count(self, source: Block, target: Block) -> float:
        return self.count(source) * self.probability(source, target)

    def entries(self, loop: Loop) -> float:
        return sum(self.edge_count(block, loop.header) for block in loop.entries)

    def trips(self, loop: Loop) -> float:
        """The mean number of iterations."""
        entries = self.entries(loop)
        return self.count(loop.header) / entries if entries else 0.0

    @cached_property
    def _counts(self) -> dict[Block, float]:
        """Solves the flow equations: a block runs as often as the edges into it."""
        from scipy.sparse import coo_array
        from scipy.sparse.linalg import spsolve

        order, size = self.cfg.order, len(self.cfg.blocks)
        trapped = self._trapped()
        # A loop that is only left through exit() or longjmp would have no solution, so it leaks a little.
        leak = 1 / max([1000, *(sum(block.terminator.weights or ()) for block in trapped)])
        rows, columns, entries = list(range(size)), list(range(size)), [1.0] * size
        for source, target in self.cfg.edges:
            retreats = source in trapped and order[target] <= order[source]
            rows.append(order[target])
            columns.append(order[source])
            entries.append(-self.probability(source, target) * (1 - leak * retreats))
        calls = self.cfg.function.entry_count
        inflow = [1.0 if calls is None else float(calls)] + [0.0] * (size - 1)
        counts = spsolve(coo_array((entries, (rows, columns))).tocsc(), inflow)
        # Rounding makes counts that are equal in theory compare equal.
        return {block: max(0.0, float(f"{counts[index]:.8g}")) for block, index in order.items()}

    def _trapped(self) -> set[Block]:
        """The blocks from which the profile knows no way out of the function."""
        cfg = self.cfg
        ends = (block for block in cfg.blocks if not cfg.successors[block])
        leaving = closure(
            ends, lambda to: (each for each in cfg.predecessors[to] if self.probability(each, to))
        )
        return {block for block in cfg.blocks if block not in leaving}


def _probabilities(block: Block) -> dict[Block, float]:
    terminator = block.terminator
    successors, weights = terminator.successors, terminator.weights
    if not weights or len(weights) != len(successors) or not sum(weights):
        weights = [1, 0] if terminator.opcode == "invoke" else [1] * len(successors)
    totals = dict.fromkeys(successors, 0)
    for successor, weight in zip(successors, weights, strict=True):
        totals[successor] += weight
    total = sum(weights)
    return {successor: weight / total for successor, weight in totals.items()}
