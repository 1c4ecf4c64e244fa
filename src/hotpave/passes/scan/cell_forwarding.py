"""Lets a scan take its cells from registers. All its stores stay, so memory is always up to date.

In `*lexer->out++ = *lexer->in++` a store of a `char` may change anything, so LLVM loads such cells anew in every
iteration, and no induction variable shows.

.--> one iteration of the original
|    do the cells overlap, or has it hit one? -- yes --.
|    would the next store hit one? <--.      -- yes --+
|    one iteration without the loads -'                |
'------------------------------------------------------'
"""

from itertools import combinations
from typing import NamedTuple

from hotpave.analysis.cells import Cell, CellFinder
from hotpave.analysis.effects import has_side_effects, is_movable
from hotpave.analysis.footprints import clusters
from hotpave.analysis.loop_body import LoopBody
from hotpave.analysis.loops import Loop
from hotpave.ir import Builder, Instruction, Value
from hotpave.rewrite.edges import add_edge, replace_terminator, split_block, split_edge
from hotpave.rewrite.guard import NEARLY_ALWAYS, Guard, span_at, stops_short
from hotpave.rewrite.unrolling import peel


class Cells(NamedTuple):
    """A scan's cells. They hold their values as long as they overlap neither each other nor the output."""

    last: dict[Cell, Instruction]
    """The access of each that tells its value at the end of an iteration: its last store, or else a load."""
    loads: dict[Instruction, Cell | Value]
    """What each load gives: the cell's value at the start of the iteration, or what was stored since."""
    output: Instruction | None
    """The one store that moves. Its address can be computed at the start of an iteration."""


def find_cells(loop: Loop) -> Cells | None:
    def is_certain(access: Instruction) -> bool:
        return is_movable(access) and loop.runs_every_iteration(access.block)

    stores = [each for each in loop.instructions if has_side_effects(each)]
    if not stores or not all(map(is_certain, stores)) or len(loop.latches) > 1:
        return None
    cells = CellFinder(loop, loop.blocks, lambda accesses: any(map(is_certain, accesses)), peeled=True).cells
    owners = {access: cell for cell in cells for access in cell.accesses}
    loads, stored = dict[Instruction, Cell | Value](), dict[Cell, Instruction]()
    for access in filter(owners.__contains__, loop.instructions):
        if access.opcode == "store":
            stored[owners[access]] = access
        else:
            loads[access] = stored[owners[access]].operands[0] if owners[access] in stored else owners[access]
    moving = [each for each in stores if each not in owners]
    output = moving[0] if moving else None
    if moving[1:] or not loads or (output and not _is_known_at_top(output.address, LoopBody(loop), loads)):
        return None
    return Cells(
        {cell: stored.get(cell) or next(filter(is_certain, cell.loads)) for cell in cells}, loads, output
    )


def _is_known_at_top(value: Value, body: LoopBody, loads: dict[Instruction, Cell | Value]) -> bool:
    sources = (loads.get(root) for root in body.roots(value) if not body.is_carried(root))
    return all(isinstance(each, Cell) or (each and _is_known_at_top(each, body, loads)) for each in sources)


def keep_in_registers(loop: Loop, cells: Cells) -> None:
    header, (latch,), output = loop.header, loop.latches, cells.output
    inside = set(loop.instructions)
    (copy,) = peel(loop, 1)
    again, entry = copy.blocks[header], split_edge(copy.blocks[latch], header, f"{header.name}.cells")
    variables = dict(zip(again.phis, header.phis, strict=True))

    builder = Builder(entry.terminator)
    # An address may use a phi that never changes, or a cell that is only read.
    known: dict[Value, Value] = {phi: copy.value(phi) for phi in header.phis}
    known |= {
        load: copy.value(last) for cell, last in cells.last.items() if not cell.stores for load in cell.loads
    }
    guard = Guard(builder, known)
    spans = [guard.fixed_span(extent) for extent in clusters(cell.extent for cell in cells.last)]
    for pair in combinations(spans, 2):
        guard.disjoint(*pair)
    if output:
        written = span_at(builder, copy.instructions[output].address, output.accessed_type.size)
        for span in spans:
            guard.require(stops_short(builder, written, span))
    apart = builder.freeze(guard.condition)
    replace_terminator(entry, lambda at: at.branch(apart, header, again, NEARLY_ALWAYS))
    add_edge(entry, again, lambda phi: variables[phi].value_from(entry))

    starts: dict[Cell, Value] = {}
    for cell, access in cells.last.items():
        if access.opcode == "load":
            starts[cell] = copy.value(access)
        else:
            first, later = copy.instructions[access].operands[0], access.operands[0]
            starts[cell] = Builder(header).phi(cell.kind, [(first, entry), (later, latch)], "cell")
    # The latest first, since it may stand for an earlier one.
    for load, source in reversed(cells.loads.items()):
        load.replace(starts[source] if isinstance(source, Cell) else source)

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
