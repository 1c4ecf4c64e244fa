"""A function's machine blocks with weights on their edges, and what cloning a path does to both."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from hotpave.layout.legality import copy_obstacle
from hotpave.layout.listing import MachineFunction
from hotpave.layout.paths import Path, PathProfile

_CLONE = 1 << 32
"""A node is a block's id, plus this for each step in its clone number."""


def original(node: int) -> int:
    return node % _CLONE


def name_of(node: int) -> str:
    return f"{original(node)}.{node // _CLONE}" if node >= _CLONE else str(node)


def node_named(name: str) -> int:
    block, _, clone = name.partition(".")
    return int(block) + int(clone or 0) * _CLONE


class Undo(NamedTuple):
    nodes: list[int]
    edges: dict[int, dict[int, float]]
    counts: dict[int, float]


class Flow:
    """Holds the direct edges only, since no other can fall through."""

    def __init__(self, profile: PathProfile) -> None:
        self.profile, self.function = profile, profile.function
        self.paths: list[Path] = []
        self.counts: dict[int, float] = {block: profile.counts[block] for block in self.function.blocks}
        self.outgoing: dict[int, dict[int, float]] = {}
        self.incoming: dict[int, dict[int, float]] = {block: {} for block in self.function.blocks}
        self._clones = Counter[int]()
        for block, successors in self.function.successors.items():
            seen = profile.after((block,))
            self._set_edges(block, {successor: seen[successor] for successor in successors})

    def size(self, node: int) -> int:
        block = self.function.blocks[original(node)]
        branches = max(len(self.function.successors[block.id]) - 1, int(bool(block.branches)))
        return self.profile.sizes[block.id] + branches * self.function.target.branch_bytes

    def indirect_edges(self) -> Iterator[tuple[int, int, float]]:
        for node, count in self.counts.items():
            if count and self.function.blocks[block := original(node)].jumps_indirectly:
                for target, seen in self.profile.after((block,)).items():
                    if target not in self.function.successors[block]:
                        yield node, target, seen * count / self.profile.counts[block]

    def obstacle(self, path: Path) -> str | None:
        """Why this path cannot be cloned after those so far. A block may follow itself, which unrolls it."""
        if len(path) != 2 and len(set(path)) < max(len(path), 2):
            return "it is not a simple path"
        for block in path:
            if block not in self.function.blocks:
                return f"there is no block {block}"
        for source, target in pairwise(path):
            if target not in self.outgoing[source] or self.function.blocks[source].jumps_indirectly:
                return f"block {source} does not branch to block {target}"
            if reason := copy_obstacle(self.function, self.function.blocks[target]):
                return f"block {target} cannot be copied, since it {reason}"
        # The original would be left unreachable, and LLVM does not follow frames into such code.
        return f"block {path[1]} is no join" if len(self.incoming[path[1]]) < 2 else None

    def clone(self, path: Path) -> Undo:
        """Each clone takes from its original the weight that the path counts give to this way in."""
        undo = Undo([], {}, {})
        previous = path[0]
        for length, block in enumerate(path[1:], 2):
            self._clones[block] += 1
            node = block + self._clones[block] * _CLONE
            for changed in (previous, block):
                undo.edges.setdefault(changed, self.outgoing[changed])
            undo.counts[block] = self.counts[block]
            undo.nodes.append(node)
            weight = self.outgoing[previous][block]
            # The two copies of a block that loops to itself take turns.
            weight *= self.counts[block] / (self.counts[block] + weight or 1) if previous == block else 1
            moved = self._moved(path[:length], weight)
            self.counts[node], self.counts[block] = weight, max(self.counts[block] - weight, 0)
            self.incoming[node] = {}
            self._set_edges(node, moved)
            self._set_edges(block, {to: left - moved[to] for to, left in self.outgoing[block].items()})
            self._set_edges(
                previous, {node if to == block else to: w for to, w in self.outgoing[previous].items()}
            )
            previous = node
        self.paths.append(path)
        return undo

    def revert(self, undo: Undo) -> None:
        for node, edges in undo.edges.items():
            self._set_edges(node, edges)
        for node in undo.nodes:
            self._set_edges(node, {})
        for node in undo.nodes:
            del self.outgoing[node], self.incoming[node], self.counts[node]
            self._clones[original(node)] -= 1
        self.counts |= undo.counts
        self.paths.pop()

    def _moved(self, path: Path, weight: float) -> dict[int, float]:
        """Earlier clones may have taken some of an edge already. What it then lacks goes to the others."""
        left, seen = self.outgoing[path[-1]], self.profile.after(path)
        total = seen.total() or 1
        wanted = {to: weight * seen[original(to)] / total for to in left}
        moved = {to: min(wanted[to], left[to]) for to in left}
        lacking = sum(wanted.values()) - sum(moved.values())
        for to in left:
            extra = min(lacking, left[to] - moved[to])
            moved[to], lacking = moved[to] + extra, lacking - extra
        return moved

    def _set_edges(self, node: int, edges: Mapping[int, float]) -> None:
        for target in self.outgoing.get(node, ()):
            del self.incoming[target][node]
        self.outgoing[node] = dict(edges)
        for target, weight in edges.items():
            self.incoming[target][node] = weight


def unweighted(function: MachineFunction) -> Flow:
    return Flow(PathProfile(function, dict.fromkeys(function.blocks, 0)))


def addresses(flow: Flow, order: Sequence[int]) -> dict[int, int]:
    """Estimated, from the start of the first."""
    found, address = {}, 0
    for node in order:
        found[node] = address
        address += flow.size(node)
    return found
