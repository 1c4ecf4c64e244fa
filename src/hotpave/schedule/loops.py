"""Loop nests, and how often blocks run when there is no profile."""

from collections.abc import Sequence
from dataclasses import dataclass

import rustworkx

from hotpave.schedule.flow import Block

DEEPEST = 24
DAMPING = 0.999  # so that a loop without an exit has a count too


@dataclass
class Loop:
    header: Block
    own: list[Block]  # not in an inner loop
    inner: list["Loop"]


def find_loops(blocks: Sequence[Block], depth: int = 0) -> tuple[list[Loop], list[Block]]:
    """The outermost cycles among blocks in reverse postorder, and the blocks in none of them."""
    graph: rustworkx.PyDiGraph[None, None] = rustworkx.PyDiGraph()
    number = dict(zip(blocks, graph.add_nodes_from([None] * len(blocks)), strict=True))
    graph.add_edges_from_no_data(
        [(number[block], number[each]) for block in blocks for each in block.successors if each in number]
    )
    loops, rest = [], []
    for component in sorted(map(sorted, rustworkx.strongly_connected_components(graph))):
        header, *body = (blocks[index] for index in component)
        if depth < DEEPEST and (body or header in header.successors):
            inner, own = find_loops(body, depth + 1)
            loops.append(Loop(header, [header, *own], inner))
        else:
            rest += [header, *body]
    return loops, rest


def guess_counts(blocks: Sequence[Block]) -> None:
    """The counts that the odds give for one run of the first block."""
    from scipy.sparse import coo_array, eye_array
    from scipy.sparse.linalg import spsolve

    number = {block: index for index, block in enumerate(blocks)}
    edges = [(0.0, 0, 0)]
    for block in blocks:
        for successor, odds in zip(block.successors, block.odds, strict=True):
            damping = DAMPING if number[successor] <= number[block] else 1.0
            edges.append((damping * odds, number[successor], number[block]))
    shares, rows, columns = zip(*edges, strict=True)
    inflow = coo_array((shares, (rows, columns)), shape=(len(blocks), len(blocks)))
    counts = spsolve((eye_array(len(blocks)) - inflow).tocsc(), [1.0] + [0.0] * (len(blocks) - 1))
    for block, count in zip(blocks, counts, strict=True):
        block.count = max(1e-9, float(count))
