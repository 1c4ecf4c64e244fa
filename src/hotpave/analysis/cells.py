"""Cells: the places in memory that a loop's region uses at a fixed address, such as globals and fields.

An address may also depend on cells that the region only reads, as `s->table->size` does on `s->table`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from hotpave.analysis.aliasing import is_dereferenceable, may_clobber, may_conflict
from hotpave.analysis.cpu import PAGE, protection_granule
from hotpave.analysis.effects import is_speculatable, may_not_return, may_write
from hotpave.analysis.footprints import Extent, Footprint, footprints
from hotpave.analysis.linear import Decomposer, Linear, Term
from hotpave.analysis.loops import Loop
from hotpave.analysis.regions import redundant_phis
from hotpave.ir import Argument, Block, Instruction, Phi, Type, Value


@dataclass(frozen=True, eq=False)
class Cell:
    extent: Extent
    accesses: list[Instruction]
    carrier: Phi | None = None
    """A phi of the header in which LLVM already keeps the cell's value."""
    witness: Linear | None = None
    """An address near the cell that the loop certainly uses, if an early read of the cell might fault."""

    @property
    def kind(self) -> Type:
        return self.accesses[0].accessed_type

    @property
    def loads(self) -> list[Instruction]:
        return [access for access in self.accesses if access.opcode == "load"]

    @property
    def stores(self) -> list[Instruction]:
        return [access for access in self.accesses if access.opcode == "store"]


class CellFinder:
    """Finds the cells of a region without barriers. `wanted` says from a cell's accesses whether to migrate it."""

    def __init__(
        self,
        loop: Loop,
        region: Sequence[Block],
        wanted: Callable[[list[Instruction]], bool],
        awaited: Block | None = None,
        *,
        peeled: bool = False,
    ) -> None:
        """`awaited` is a block that is known to have run, in an iteration just before.

        If the first iteration is `peeled`, that gives the cells their first values, and none has to be read early.
        """
        self._awaited, self._peeled = awaited, peeled
        self._loop = loop
        self._region = dict.fromkeys(region)
        self._forms = Decomposer()
        instructions = [instruction for block in region for instruction in block]
        self.footprints = [each for instruction in instructions for each in footprints(instruction)]
        same = redundant_phis(region)
        self._fixed = {phi: value for phi, value in same.items() if value not in loop or value in same}
        """What stands for each value of the region that never changes in it."""
        self.cells: list[Cell] = []
        """The cells found, each after those that its address depends on."""
        self.unreadable: list[Instruction] = []
        """Loads that stay in the loop only because they might fault before it."""
        self._seen: set[Footprint] = set()
        while self._add_cells(wanted):
            pass

    def extent(self, footprint: Footprint) -> Extent | None:
        """The bytes that the footprint covers, if they are the same in every iteration."""
        form, size = self._forms.exact(footprint.address), footprint.length.unsigned
        start = Linear(constant=form.constant)
        for term, factor in form.terms.items():
            if term.value in self._loop and term.value not in self._fixed:
                return None
            start += Linear({Term(self._fixed.get(term.value, term.value), term.signed): factor})
        return None if size is None else Extent(start, size)

    def is_invariant(self, value: Value, depth: int = 8) -> bool:
        """Whether the value can be computed before the loop, once the cells are in registers."""
        if not isinstance(value, Instruction) or value not in self._loop or value in self._fixed:
            return True
        return (
            depth > 0
            and is_speculatable(value)
            and all(self.is_invariant(o, depth - 1) for o in value.operands)
        )

    def _add_cells(self, wanted: Callable[[list[Instruction]], bool]) -> bool:
        """Adds the cells whose addresses are known by now, and says whether there were any."""
        places: dict[Extent, list[Footprint]] = {}
        for footprint in self.footprints:
            if extent := self.extent(footprint):
                places.setdefault(extent, []).append(footprint)
        certain, found = self._certain_accesses(), []
        for extent, members in places.items():
            accesses = [member.instruction for member in members]
            is_new = self._seen.isdisjoint(members)
            self._seen.update(members)
            if not is_new or not _is_simple(accesses) or not wanted(accesses):
                continue
            if any(other != extent and extent.overlaps(other) for other in places):
                continue
            if cell := self._readable(Cell(extent, accesses), certain):
                found.append(cell)
            else:
                self.unreadable += accesses
        for cell in found:
            if not cell.stores:
                self._fixed |= dict.fromkeys(cell.loads, cell.carrier or cell.loads[0])
        self.cells += found
        return bool(found)

    def _readable(self, cell: Cell, certain: list[Extent]) -> Cell | None:
        """The cell with a way to get its first value that cannot fault."""
        if self._peeled:
            return cell
        if carrier := self._carrier(cell):
            return replace(cell, carrier=carrier)
        start, size = cell.extent.start.constant, cell.extent.size
        if not cell.loads or is_dereferenceable(cell.loads[0].address, size):
            return cell
        near = [each for each in certain if each.origin == cell.extent.origin]
        if not near:
            return None
        below = [each.start.constant for each in near if each.start.constant <= start]
        above = [end for each in near if (end := each.start.constant + each.size) >= start + size]
        if (below and above and min(above) - max(below) <= PAGE) or _is_promised(cell):
            return cell
        witness = min(near, key=lambda each: abs(each.start.constant - start)).start
        fits = size in (1, 2, 4, 8) and cell.kind.bits == 8 * size and not cell.kind.is_vector
        reach = max(protection_granule(self._loop.function) // 8, 8)
        return replace(cell, witness=witness) if fits and abs(witness.constant - start) <= reach else None

    def _certain_accesses(self) -> list[Extent]:
        """What the first iteration accesses whichever way it goes, at the addresses that hold before it."""
        parents = [load for cell in self.cells if not cell.stores for load in cell.loads]
        order = self._loop.cfg.order
        ahead: dict[Block, list[Extent]] = {}
        for block in reversed(self._region):
            first, *others = (
                ahead.get(to, []) if order[to] > order[block] else [] for to in block.successors
            )
            certain = [each for each in first if all(each in other for other in others)]
            for instruction in reversed(block.instructions):
                if may_not_return(instruction):
                    certain = []
                elif any(may_clobber(instruction, parent) for parent in parents):
                    certain = [each for each in certain if not self._depends_on_loop(each)]
                if instruction.is_plain_access and (extent := self.extent(footprints(instruction)[0])):
                    certain = certain if extent in certain else [*certain, extent]
            ahead[block] = certain
        past = ahead[self._awaited] if self._awaited else []
        return ahead[self._loop.header] + [each for each in past if not self._depends_on_loop(each)]

    def _depends_on_loop(self, extent: Extent) -> bool:
        return any(term.value in self._loop for term in extent.start.terms)

    def _carrier(self, cell: Cell) -> Phi | None:
        if self._depends_on_loop(cell.extent):
            return None
        phis = self._loop.header.phis
        return next((phi for phi in phis if phi.type == cell.kind and self._holds(cell, phi)), None)

    def _holds(self, cell: Cell, phi: Phi) -> bool:
        """Whether, on every way to the phi, the cell was last seen with the value that the phi gets."""
        seen, pending = set(), phi.incoming
        while pending:
            if (fact := pending.pop()) in seen:
                continue
            seen.add(fact)
            value, block = fact
            for instruction in reversed(block.instructions):
                if (
                    instruction.is_plain_access
                    and self._forms.exact(instruction.address) == cell.extent.start
                ):
                    if value is (instruction.operands[0] if instruction.opcode == "store" else instruction):
                        break
                    if instruction.opcode == "store":
                        return False
                if (instruction is value and not isinstance(value, Phi)) or self._may_change(
                    cell, instruction
                ):
                    return False
            else:
                sources = self._loop.cfg.predecessors.get(block)
                if not sources:
                    return False
                if isinstance(value, Phi) and value.block is block:
                    pending += value.incoming
                else:
                    pending += ((value, source) for source in sources)
        return True

    def _may_change(self, cell: Cell, writer: Instruction) -> bool:
        if not may_write(writer) or not writer.is_plain_access:
            return may_write(writer)
        overlaps = cell.extent.overlaps(Extent(self._forms.exact(writer.address), writer.accessed_type.size))
        return any(may_conflict(writer, each) for each in cell.loads) if overlaps is None else overlaps


def _is_simple(accesses: list[Instruction]) -> bool:
    if not all(access.is_plain_access for access in accesses):
        return False
    kind = accesses[0].accessed_type
    return kind.scalar.kind in ("integer", "float", "pointer") and all(
        a.accessed_type == kind for a in accesses
    )


def _is_promised(cell: Cell) -> bool:
    """Whether the cell is part of what a C++ reference or `this` points to. The object must be known to be alive."""
    start, base = cell.extent.start, cell.extent.start.base
    if not isinstance(base, Argument) or len(start.terms) != 1:
        return False
    return 0 <= start.constant <= (base.attributes.number("dereferenceable") or 0) - cell.extent.size
