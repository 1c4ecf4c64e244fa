"""Plans how a loop's cells are kept in registers: in which region, and which accesses might disturb them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from hotpave.analysis.aliasing import is_constant, may_access_errno, may_conflict, may_share_object
from hotpave.analysis.cells import Cell, CellFinder
from hotpave.analysis.effects import is_barrier, is_hint, may_not_return, may_write
from hotpave.analysis.footprints import Footprint, footprints
from hotpave.analysis.induction import Induction, conjuncts
from hotpave.analysis.loops import Loop
from hotpave.analysis.regions import region_avoiding
from hotpave.analysis.secrecy import is_secret
from hotpave.ir import Block, Call, Instruction, Value
from hotpave.ir.attributes import ARGUMENT_MEMORY, ERRNO_MEMORY, WRITES

RARE_SHARE = 1 / 16
_NEVER = 0.001
_WARM_UP_TRIPS = 2


class Suspect(NamedTuple):
    """An access that may touch some cells without being one of their own."""

    footprint: Footprint
    cells: list[Cell]
    share: float
    """How often the access runs in an iteration."""
    is_regular: bool
    """Whether the access stays in place or moves with the loop's counter, and not with a cell or unevenly."""


class Bet(NamedTuple):
    """An invariant condition that is expected to have this outcome."""

    condition: Value
    outcome: bool


@dataclass(frozen=True)
class Migration:
    loop: Loop
    region: list[Block]
    cells: list[Cell]
    suspects: list[Suspect]
    bets: list[Bet]
    defers: bool
    """Whether stores to cells wait until the region is left. Otherwise only the loads are saved."""
    awaited: Block | None
    """A block that must have run once before the cells are sure to be readable."""
    unreadable: list[Instruction]

    def conflicts(self) -> Iterator[tuple[Cell, list[Cell]]]:
        """Yields each written cell, with the cells that it might overlap."""
        for cell in self.cells:
            if cell.stores:
                others = [other for other in self.cells if other.extent.origin != cell.extent.origin]
                yield cell, [other for other in others if _may_overlap(cell.stores, other, self.defers)]


def plan_migration(loop: Loop, *, defers: bool, staying: Collection[int] = ()) -> Migration | None:
    """Plans a loop's migration, unless every way round it meets a barrier.

    `staying` are the sites of accesses to leave alone.
    """
    iterations = loop.iterations

    def share(block: Block) -> float:
        return loop.count(block) / iterations if iterations else 1.0

    def is_avoided(block: Block) -> bool:
        # A store that is never seen to run would still make its cell look variable.
        if share(block) < _NEVER / 100 and any(map(may_write, block)):
            return True
        rare = share(block) < RARE_SHARE
        return any(_stops(each, defers) or (rare and _touches_memory_unseen(each)) for each in block)

    if not (region := region_avoiding(loop, [block for block in loop.blocks if is_avoided(block)])):
        return None
    calls = [each for block in region for each in block if _touches_memory_unseen(each)]

    def is_wanted(accesses: list[Instruction]) -> bool:
        saved = [access for access in accesses if defers or access.opcode == "load"]
        return (
            bool(saved)
            and sum(loop.count(access.block) for access in saved) >= loop.visits
            and (not iterations or sum(share(access.block) for access in saved) >= RARE_SHARE)
            and not any(access.site in staying for access in accesses)
            and not any(_may_touch(call, access, defers) for call in calls for access in accesses)  # type: ignore[arg-type]
        )

    finder, awaited = CellFinder(loop, region, is_wanted), None
    if block := max((access.block for access in finder.unreadable), key=loop.count, default=None):
        patient = CellFinder(loop, region, is_wanted, block)
        if len(patient.cells) > len(finder.cells) and (not iterations or loop.trips >= _WARM_UP_TRIPS):
            finder, awaited = patient, block
    induction = Induction(loop, assume=True, is_invariant=finder.is_invariant)

    def is_regular(footprint: Footprint) -> bool:
        return induction.affine(footprint.address) is not None

    own = {access for cell in finder.cells for access in cell.accesses}
    suspects = [
        Suspect(footprint, cells, share(footprint.instruction.block), is_regular(footprint))
        for footprint in finder.footprints
        if footprint.instruction not in own and (cells := _disturbed(footprint, finder, defers))
    ]
    bets = list(dict.fromkeys(_bets(region, finder)))
    return Migration(loop, region, finder.cells, suspects, bets, defers, awaited, finder.unreadable)


def _stops(instruction: Instruction, defers: bool) -> bool:
    """Whether memory must be up to date for it, or may be different after it in ways that nobody can test."""
    if not isinstance(instruction, Call):
        return is_barrier(instruction)
    if is_hint(instruction) or footprints(instruction):
        return False
    if instruction.opcode != "call" or (instruction.asm and is_barrier(instruction)):
        return True
    if not defers and not may_write(instruction):
        return False
    if instruction.memory & ~(ARGUMENT_MEMORY | ERRNO_MEMORY) or may_not_return(instruction):
        return True
    return bool(instruction.memory & WRITES & ARGUMENT_MEMORY) and is_barrier(instruction)


def _touches_memory_unseen(instruction: Instruction) -> bool:
    return (
        isinstance(instruction, Call)
        and bool(instruction.memory)
        and not is_hint(instruction)
        and not footprints(instruction)
    )


def _may_touch(call: Call, access: Instruction, defers: bool) -> bool:
    effects = call.memory if defers else call.memory & WRITES
    if effects & ERRNO_MEMORY and may_access_errno(access):
        return True
    pointers = [argument for argument in call.arguments if argument.type.scalar.is_pointer]
    return bool(effects & ARGUMENT_MEMORY) and any(
        may_share_object(each, access.address) for each in pointers
    )


def _disturbed(footprint: Footprint, finder: CellFinder, defers: bool) -> list[Cell]:
    if not footprint.writes and (not defers or is_constant(footprint.address)):
        return []
    instruction, extent = footprint.instruction, finder.extent(footprint)

    def may_touch(cell: Cell) -> bool:
        if extent and extent.overlaps(cell.extent) is False:
            return False
        if instruction.is_plain_access:
            return _may_overlap([instruction], cell, defers)
        return may_share_object(footprint.address, cell.accesses[0].address)

    return [cell for cell in finder.cells if (footprint.writes or cell.stores) and may_touch(cell)]


def _may_overlap(accesses: list[Instruction], cell: Cell, defers: bool) -> bool:
    """The cell's loads move up past the accesses. If its stores are deferred, they move down past them."""
    stores = (each for each in accesses if each.opcode == "store")
    return any(may_conflict(store, load) for store in stores for load in cell.loads) or (
        defers and any(may_conflict(store, each) for store in cell.stores for each in accesses)
    )


def _bets(region: list[Block], finder: CellFinder) -> Iterator[Bet]:
    """Where a decision never goes one way, and needs an invariant condition to, that is taken to be why."""
    for decision in (each for block in region for each in block if each.opcode in ("br", "select")):
        weights, condition = decision.weights, decision.condition
        if not condition or not weights or condition.type.is_vector or min(weights) >= sum(weights) * _NEVER:
            continue
        for test, holds in conjuncts(condition, weights[0] < weights[1]):
            if test.integer is None and finder.is_invariant(test) and not is_secret(test):
                yield Bet(test, not holds)
                break
