"""A function's heat as plain data: its graph with traces and copies, and its work by source line."""

import re
from collections import Counter
from itertools import pairwise

from hotpave.analysis.frequency import Frequencies
from hotpave.analysis.heat import instruction_heat
from hotpave.analysis.loops import Loops
from hotpave.analysis.traces import DEFAULT_THRESHOLD, select_traces
from hotpave.ir import Function
from hotpave.ir.debug import location
from hotpave.model.graph import Edge, Graph, Node
from hotpave.model.location import Location

_COPY = re.compile(r"\.clone\d*(\.|$)")


def graph_of(function: Function, most_blocks: int, threshold: float = DEFAULT_THRESHOLD) -> Graph:
    loops = Loops(function)
    cfg = loops.cfg
    frequencies = Frequencies(cfg)
    traces = [t for loop in loops.innermost for t in select_traces(loop, threshold) if len(t) > 1]
    trace_of = {block: number for number, trace in enumerate(traces, 1) for block in trace}
    steps = {step for trace in traces for step in pairwise(trace)}
    drawn = set(sorted(cfg.blocks, key=frequencies.count, reverse=True)[:most_blocks])
    names = {block: block.name or f"%{index}" for index, block in enumerate(cfg.blocks)}
    nodes = [
        Node(
            names[block],
            frequencies.count(block),
            len(block.body) + 1,
            next(filter(None, map(location, reversed(block.instructions))), None),
            trace_of.get(block),
            bool(_COPY.search(block.name)),
        )
        for block in cfg.blocks
        if block in drawn
    ]
    edges = [
        Edge(
            names[source],
            names[target],
            frequencies.edge_count(source, target),
            frequencies.probability(source, target),
            (source, target) in steps,
            cfg.order[target] <= cfg.order[source],
        )
        for source, target in cfg.edges
        if source in drawn and target in drawn
    ]
    return Graph(nodes=tuple(nodes), edges=tuple(edges), left_out=len(cfg.blocks) - len(drawn))


def heat_by_line(function: Function, block_counts: dict[str, int]) -> dict[Location, tuple[float, int]]:
    """Each line's share of the function's work, and how often it ran."""
    heat, runs = Counter[Location](), Counter[Location]()
    for block in function.blocks:
        if count := block_counts.get(block.name):
            for instruction in block:
                if place := location(instruction):
                    heat[place] += count * instruction_heat(instruction)
                    runs[place] = max(runs[place], count)
    total = heat.total() or 1
    return {place: (work / total, runs[place]) for place, work in heat.items()}


def places_of_sites(function: Function) -> dict[int, Location]:
    """A site without a line of its own, such as a phi, takes its block's."""
    places = {}
    for block in function.blocks:
        nearby = next(filter(None, map(location, block)), None)
        for instruction in block:
            if instruction.site and (place := location(instruction) or nearby):
                places[instruction.site] = place
    return places
