"""The dependence graph of a region, and the priorities that it gives.

Reverse look-up tables list, for each block and location, the nodes that touch it. A change to a node
updates its rows and drops the edges of its locations, which are found again from the tables when asked for.
Edges from a definition cross blocks and the back edge. Anti and memory dependences are kept within a block.
"""

from bisect import bisect, insort
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from hotpave.schedule.flow import Block, Node
from hotpave.schedule.machine import Instruction, Kind, latency, share_memory, units

Location = int  # one register, or:
MEMORY = 0
Table = defaultdict[Block, defaultdict[Location, list[Node]]]


class Dependence(Enum):
    TRUE = auto()
    ANTI = auto()
    OUTPUT = auto()
    MEMORY = auto()


class Edge(NamedTuple):
    target: Node
    kind: Dependence
    location: Location
    carried: bool  # over the back edge


def locations(instruction: Instruction) -> list[Location]:
    return [*units(instruction.defs | instruction.uses), *([MEMORY] if instruction.access else [])]


def _writes(instruction: Instruction, location: Location) -> bool:
    if location == MEMORY:
        return instruction.stores or bool(instruction.access and instruction.access.ordered)
    return bool(instruction.defs & location)


class Graph:
    def __init__(self, blocks: Sequence[Block], header: Block | None, preheader: Block | None) -> None:
        self._header, self._preheader = header, preheader
        self._accesses: Table = defaultdict(lambda: defaultdict(list))
        self._writers: Table = defaultdict(lambda: defaultdict(list))
        self._edges: defaultdict[Location, dict[Node, list[Edge]]] = defaultdict(dict)
        self._heights: dict[tuple[Node, int], float] = {}
        self._floors: dict[tuple[Block, int], float] = {}
        self._tallest: dict[tuple[Block, int], float] = {}
        for block in blocks:
            for node in block.nodes:
                for row in self._rows(node):
                    row.append(node)

    def add(self, node: Node) -> None:
        """The node must stand in its block already."""
        for row in self._rows(node):
            insort(row, node, key=node.block.nodes.index)

    def remove(self, node: Node) -> None:
        for row in self._rows(node):
            row.remove(node)
        for laps in (0, 1):
            self._heights.pop((node, laps), None)

    def paths_changed(self) -> None:
        self._edges.clear()

    def _rows(self, node: Node) -> Iterator[list[Node]]:
        for location in locations(node.instruction):
            self._edges.pop(location, None)
            yield self._accesses[node.block][location]
            if _writes(node.instruction, location):
                yield self._writers[node.block][location]

    def edges(self, node: Node) -> list[Edge]:
        """To the nodes that depend on this one, in this iteration or the next."""
        return [edge for location in locations(node.instruction) for edge in self._edges_by(node, location)]

    def consumers(self, node: Node) -> list[Edge]:
        edges = (edge for unit in units(node.instruction.defs) for edge in self._edges_by(node, unit))
        return [edge for edge in edges if edge.kind is Dependence.TRUE]

    def _edges_by(self, node: Node, location: Location) -> list[Edge]:
        known = self._edges[location]
        if node not in known:
            known[node] = self._search(node, location)
        return known[node]

    def _search(self, node: Node, location: Location) -> list[Edge]:
        source = node.instruction
        writes = _writes(source, location)
        row, position = (
            (self._accesses if writes else self._writers)[node.block][location],
            node.block.nodes.index,
        )
        later = row[bisect(row, position(node), key=position) :]
        edges: list[Edge] = []
        waiting, seen = [(node.block, later, False)], set()
        while waiting:
            block, nodes, carried = waiting.pop()
            if _add_edges(edges, source, location, nodes, carried) or not source.defs & location:
                continue
            for successor in block.successors:
                back = self._is_back_edge(block, successor)
                if not (back and carried) and (successor, carried or back) not in seen:
                    seen.add((successor, carried or back))
                    waiting.append((successor, self._accesses[successor].get(location, []), carried or back))
        return edges

    def _is_back_edge(self, block: Block, successor: Block) -> bool:
        return successor is self._header and block is not self._preheader

    def weigh(self, order: Sequence[Block]) -> None:
        """Computes all priorities afresh, bottom-up so that none recurses far."""
        self._heights, self._floors, self._tallest = {}, {}, {}
        for laps in (0, 1) if self._header else (0,):
            for block in reversed(order):
                self._tallest_in(block, laps)

    def height(self, node: Node, laps: int) -> float:
        """The critical path from the node, each step weighted by the probability that control takes it.

        The path may cross the back edge `laps` times.
        """
        known = self._heights.get((node, laps))
        if known is not None:
            return known
        source, count = node.instruction, node.block.count
        height = 0.0 if source.kind is Kind.PLAIN else self.floor(node.block, laps)
        for target, kind, _, carried in self.edges(node):
            if kind is Dependence.TRUE and carried <= laps:
                step = _delay(source, target.instruction)
            elif target.block is node.block and not carried:
                step = 0.0
            else:
                continue
            odds = min(1.0, target.block.count / count)
            height = max(height, odds * (step + self.height(target, laps - carried)))
        self._heights[node, laps] = height
        return height

    def floor(self, block: Block, laps: int) -> float:
        """The expected critical path from the block's end."""
        if (block, laps) not in self._floors:
            floor = 1.0 if block.branch else 0.0
            for successor, odds in zip(block.successors, block.odds, strict=True):
                back = self._is_back_edge(block, successor)
                if back <= laps:
                    floor += odds * self._tallest_in(successor, laps - back)
            self._floors[block, laps] = floor
        return self._floors[block, laps]

    def _tallest_in(self, block: Block, laps: int) -> float:
        if (block, laps) not in self._tallest:
            heights = [self.height(node, laps) for node in reversed(block.nodes)]
            self._tallest[block, laps] = max([self.floor(block, laps), *heights])
        return self._tallest[block, laps]


def _add_edges(
    edges: list[Edge], source: Instruction, location: Location, nodes: list[Node], carried: bool
) -> bool:
    """Returns whether one of the nodes overwrites the location."""
    if location == MEMORY:
        sharing = (node for node in nodes if share_memory(source, node.instruction, False))
        edges.extend(Edge(node, Dependence.MEMORY, location, carried) for node in sharing)
        return False
    defines = source.defs & location
    for node in nodes:
        if defines and node.instruction.uses & location:
            edges.append(Edge(node, Dependence.TRUE, location, carried))
        if node.instruction.defs & location:
            edges.append(Edge(node, Dependence.OUTPUT if defines else Dependence.ANTI, location, carried))
            return True
    return False


def _delay(producer: Instruction, consumer: Instruction) -> float:
    """Less than a cycle where the consumer can share its producer's packet or be moved above it."""
    by_guard = consumer.guard is not None and consumer.guard.predicate == producer.defs
    if consumer.kind is not Kind.PLAIN or by_guard or producer.is_copy:
        return 0.25
    return latency(producer, consumer)
