"""A function's control flow as it is drawn."""

from typing import NamedTuple

from hotpave.model.location import Location
from hotpave.model.record import Record


class Node(NamedTuple):
    name: str
    runs: float
    instructions: int
    location: Location | None
    trace: int | None
    is_copy: bool


class Edge(NamedTuple):
    source: str
    target: str
    runs: float
    probability: float
    on_trace: bool
    goes_back: bool


class Graph(Record):
    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]
    left_out: int = 0
    """How many of the coldest blocks are not drawn."""
