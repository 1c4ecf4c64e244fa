"""Lets a scan take its cells from registers. All its stores stay, so memory is always up to date.

.--> one iteration of the original
|    do the cells overlap, or has it hit one? -- yes --.
|    would the next store hit one? <--.      -- yes --+
|    one iteration without the loads -'                |
'------------------------------------------------------'
"""

from itertools import combinations

from hotpave.analysis.footprints import Extent, clusters
from hotpave.analysis.loops import Loop
from hotpave.ir import Builder, Instruction, Value
from hotpave.passes.scan.cells import Cells, TypedAddress
from hotpave.rewrite.edges import add_edge, replace_terminator, split_block, split_edge
from hotpave.rewrite.guard import NEARLY_ALWAYS, Guard, span_at, stops_short
from hotpave.rewrite.unrolling import peel


def keep_in_registers(loop: Loop, cells: Cells) -> None:
    header, (latch,), output = loop.header, loop.latches, cells.output
    inside = set(loop.instructions)
    (copy,) = peel(loop, 1)
    again, entry = copy.blocks[header], split_edge(copy.blocks[latch], header, f"{header.name}.cells")
    variables = dict(zip(again.phis, header.phis, strict=True))

    builder = Builder(entry.terminator)
    guard = Guard(builder, {load: copy.value(load) for load in cells.loads})
    extents = clusters(Extent(cell.address, cell.kind.size) for cell in cells.last)
    spans = [guard.fixed_span(extent) for extent in extents]
    for pair in combinations(spans, 2):
        guard.disjoint(*pair)
    if output:
        written = span_at(builder, copy.instructions[output].address, output.accessed_type.size)
        for span in spans:
            guard.require(stops_short(builder, written, span))
    apart = builder.freeze(guard.condition)
    replace_terminator(entry, lambda at: at.branch(apart, header, again, NEARLY_ALWAYS))
    add_edge(entry, again, lambda phi: variables[phi].value_from(entry))

    starts: dict[TypedAddress, Value] = {}
    for cell, access in cells.last.items():
        if access.opcode == "load":
            starts[cell] = copy.value(access)
        else:
            first, later = copy.instructions[access].operands[0], access.operands[0]
            starts[cell] = Builder(header).phi(cell.kind, [(first, entry), (later, latch)], "cell")
    # The latest first, since it may stand for an earlier one.
    for load, source in reversed(cells.loads.items()):
        load.replace(starts[source] if isinstance(source, TypedAddress) else source)

    if output:
        body = split_block(header.start, f"{header.name}.apart")
        builder = Builder(header.terminator)
        written = span_at(builder, _at_top(builder, output.address, inside), output.accessed_type.size)
        safe = builder.all_of([stops_short(builder, written, span) for span in spans])
        replace_terminator(header, lambda at: at.branch(safe, body, again, NEARLY_ALWAYS))
        add_edge(header, again, variables.__getitem__)


def _at_top(builder: Builder, value: Value, inside: set[Instruction]) -> Value:
    if not isinstance(value, Instruction) or value not in inside or value.opcode == "phi":
        return value
    return builder.speculate(value, {each: _at_top(builder, each, inside) for each in value.operands})
