"""Tail duplication: turns traces into superblocks, which are entered only at the top.

A   X            A   X
|  /             |   |
B        =>      B   B.clone
|                |   |
C                C   C.clone
|                 \\ /
D                  D
"""

from collections.abc import Sequence

from hotpave.analysis.traces import Trace
from hotpave.ir import Block, Function
from hotpave.rewrite.cloning import Cloner, cloning_obstacle


def side_entrances(trace: Trace, position: int) -> list[Block]:
    return [source for source in trace[position].predecessors if source is not trace[position - 1]]


def tail(trace: Trace) -> list[Block]:
    """The blocks from the first side entrance on."""
    return next(
        (trace[position:] for position in range(1, len(trace)) if side_entrances(trace, position)), []
    )


def tail_obstacle(trace: Trace) -> str | None:
    blocks = tail(trace)
    if any(source.terminator.opcode == "callbr" for block in blocks for source in block.predecessors):
        return "it is entered by an asm goto"
    return cloning_obstacle(blocks)


def duplicate_tails(function: Function, traces: Sequence[Trace]) -> int:
    """Says how many blocks were cloned. The traces must not overlap."""
    cloner, cloned = Cloner(function), 0
    for trace in traces:
        if (blocks := tail(trace)) and not tail_obstacle(trace):
            copy = cloner.clone(blocks)
            for position in range(len(trace) - len(blocks), len(trace)):
                for source in side_entrances(trace, position):
                    cloner.redirect(source, trace[position], copy.blocks[trace[position]])
            cloned += len(blocks)
    cloner.finish()
    return cloned
