"""The state that a scan keeps in memory, as in `*lexer->out++ = *lexer->in++`.

A store of a `char` may change anything, so LLVM loads such cells anew in every iteration, and no counter shows.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from hotpave.analysis.effects import has_side_effects, is_movable
from hotpave.analysis.linear import Decomposer, Linear, Term
from hotpave.analysis.loop_body import LoopBody
from hotpave.analysis.loops import Loop
from hotpave.ir import Instruction, Type, Value


class TypedAddress(NamedTuple):
    address: Linear
    """The address, in terms of values from before the loop and of the first loads of cells that it never writes."""
    kind: Type


@dataclass(frozen=True)
class Cells:
    last: dict[TypedAddress, Instruction]
    """The access of each that tells its value at the end of an iteration: its last store, or else its first load."""
    loads: dict[Instruction, TypedAddress | Value]
    """What each gives: the cell's value at the start of the iteration, or what was stored since."""
    output: Instruction | None
    """The one store that moves. Its address can be computed at the start of an iteration."""


def find_cells(loop: Loop) -> Cells | None:
    """Finds a loop's cells. The result holds as long as they overlap neither each other nor the output."""
    stores = [each for each in loop.instructions if has_side_effects(each)]
    plain = all(is_movable(each) and loop.runs_every_iteration(each.block) for each in stores)
    if not stores or not plain or len(loop.latches) > 1:
        return None
    written = {cell.address for access, cell in _fixed(loop, ()).items() if access.opcode == "store"}
    accesses, last, loads = (
        _fixed(loop, written),
        dict[TypedAddress, Instruction](),
        dict[Instruction, TypedAddress | Value](),
    )
    for access, cell in accesses.items():
        if access.opcode == "store":
            last[cell] = access
        else:
            before = (
                last.setdefault(cell, access) if loop.runs_every_iteration(access.block) else last.get(cell)
            )
            loads[access] = before.operands[0] if before and before.opcode == "store" else cell
    loads = {load: source for load, source in loads.items() if accesses[load] in last}
    moving = [each for each in stores if each not in accesses]
    output = moving[0] if moving else None
    if (
        len(moving) > 1
        or not loads
        or _overlap(last)
        or (output and not _is_known_at_top(output.address, LoopBody(loop), loads))
    ):
        return None
    return Cells(last, loads, output)


def _fixed(loop: Loop, written: Collection[Linear]) -> dict[Instruction, TypedAddress]:
    """The accesses whose address never changes, if only these cells are written."""
    forms, found = Decomposer(), dict[Instruction, TypedAddress]()
    firsts: dict[TypedAddress, Instruction] = {}
    same: dict[Value, Value] = {}
    for access in filter(is_movable, loop.instructions):
        form = forms.exact(access.address)
        if form.base and all(term.value not in loop or term.value in same for term in form.terms):
            address = Linear(constant=form.constant)
            for (value, signed), factor in form.terms.items():
                address += Linear({Term(same.get(value, value), signed): factor})
            found[access] = cell = TypedAddress(address, access.accessed_type)
            if access.opcode == "load" and address not in written and loop.runs_every_iteration(access.block):
                same[access] = firsts.setdefault(cell, access)
    return found


def _overlap(cells: Collection[TypedAddress]) -> bool:
    distances = (
        (one, (other.address - one.address).number) for one in cells for other in cells if other != one
    )
    return any(apart is not None and 0 <= apart < one.kind.size for one, apart in distances)


def _is_known_at_top(value: Value, body: LoopBody, loads: dict[Instruction, TypedAddress | Value]) -> bool:
    sources = (loads.get(root) for root in body.roots(value) if not body.is_carried(root))
    return all(
        isinstance(each, TypedAddress) or (each and _is_known_at_top(each, body, loads)) for each in sources
    )
