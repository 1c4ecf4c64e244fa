"""Trace selection: splits a loop into the paths that it most likely takes."""

from collections.abc import Collection

from hotpave.analysis.loops import Loop
from hotpave.ir import Block

Trace = list[Block]

DEFAULT_THRESHOLD = 0.7


def select_traces(loop: Loop, threshold: float = DEFAULT_THRESHOLD) -> list[Trace]:
    """Splits a loop into traces.

    Every block ends up in one trace. Ties go to the first met, in the order in which LLVM iterates.
    """
    unvisited = set(loop.blocks)

    def best_successor(block: Block) -> Block | None:
        best = max(block.successors, key=lambda successor: loop.frequencies.probability(block, successor))
        likely = loop.frequencies.probability(block, best) >= threshold
        return best if likely and best is not loop.header and best in unvisited else None

    def best_predecessor(block: Block) -> Block | None:
        if block is loop.header:
            return None
        reachable = (each for each in block.predecessors if each in loop.cfg.order)
        best = max(reachable, key=lambda predecessor: loop.frequencies.probability(predecessor, block))
        return best if loop.frequencies.probability(best, block) >= threshold and best in unvisited else None

    traces = []
    for seed in sorted(loop.blocks, key=loop.count, reverse=True):
        if seed not in unvisited:
            continue
        unvisited.remove(seed)
        trace = [seed]
        while following := best_successor(trace[-1]):
            unvisited.remove(following)
            trace.append(following)
        while preceding := best_predecessor(trace[0]):
            unvisited.remove(preceding)
            trace.insert(0, preceding)
        traces.append(trace)
    return traces


def trace_along(loop: Loop, sites: Collection[int]) -> Trace:
    """The way through an iteration that a profiled path takes, known by the sites that it runs.

    Of two successors on the path, the earlier comes next. Where the sites are lost, the weights decide.
    """
    order, trace = loop.cfg.order, [loop.header]
    while True:
        block = trace[-1]
        onward = [to for to in block.successors if to in loop and order[to] > order[block]]
        if passed := [to for to in onward if any(each.site in sites for each in to)]:
            trace.append(min(passed, key=order.__getitem__))
        elif onward and block not in loop.latches:
            trace.append(max(onward, key=lambda to: loop.frequencies.probability(block, to)))
        else:
            return trace
