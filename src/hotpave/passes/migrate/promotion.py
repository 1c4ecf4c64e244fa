"""Turns the cells of a fast loop into SSA values: loaded before it, and written back on every way out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hotpave.analysis.cells import Cell
from hotpave.analysis.effects import is_speculatable
from hotpave.analysis.regions import redundant_phis
from hotpave.analysis.secrecy import is_secret, mark_secret
from hotpave.ir import Block, Builder, Call, Instruction, Phi, Value
from hotpave.rewrite.bailouts import RegionVersions
from hotpave.rewrite.edges import replace_terminator, split_block
from hotpave.rewrite.guard import Guard
from hotpave.rewrite.speculative_loads import readable_beside, speculative_load
from hotpave.rewrite.ssa import SsaVariable


@dataclass(frozen=True)
class WriteBack:
    """Stores, next to each other, that may only run if the flag says that the original would have stored."""

    dirty: Value
    stores: list[Instruction]


class Promotion:
    def __init__(self, versions: RegionVersions, cells: Sequence[Cell]) -> None:
        self._versions = versions
        self._cells = cells
        (self._preheader,) = versions.fast.entries
        self._before: dict[Value, Value] = {
            phi: self._fast(phi).value_from(self._preheader)  # type: ignore[attr-defined]
            for phi in versions.original.header.phis
            if phi in versions.copy.instructions
        }
        self.guard = Guard(versions.builder, self._before)
        """The guard, which reads the original loop's unchanging values as they are before the fast loop."""
        self._write_backs: list[WriteBack] = []

    def _fast(self, original: Instruction) -> Instruction:
        return self._versions.copy.instructions[original]

    def promote(self, *, defers: bool) -> None:
        """Leaves the blocks as they are, and the write-backs unconditional until `guard_write_backs`."""
        replacements: dict[Value, Value] = {}
        deferred: dict[tuple[Block, ...], list[tuple[Value, SsaVariable]]] = {}
        for cell in self._cells:
            address = self.guard.pointer(cell.extent.start)
            initial = self._first_value(cell, address)
            if isinstance(initial, Instruction) and any(map(is_secret, cell.loads)):
                mark_secret(initial)
            if not cell.stores:
                self._before[cell.loads[0]] = initial
            variable = self._follow(cell, initial, replacements)
            if defers and cell.stores:
                writing = tuple(dict.fromkeys(self._fast(store).block for store in cell.stores))
                deferred.setdefault(writing, []).append((address, variable))
        for writing, contents in deferred.items():
            self._write_back(writing, contents)
        for load in replacements:
            value = load
            while value in replacements:
                value = replacements[value]
            load.replace_uses(value)
        for access in (each for cell in self._cells for each in (cell.accesses if defers else cell.loads)):
            self._fast(access).erase()

    def _first_value(self, cell: Cell, address: Value) -> Value:
        builder = self.guard.builder
        if cell.carrier:
            return self._before[cell.carrier]
        if not cell.loads:
            return cell.kind.poison
        if cell.witness:
            safe, is_near = readable_beside(
                builder, address, cell.kind.size, self.guard.pointer(cell.witness)
            )
            self.guard.require(is_near)
            return speculative_load(builder, cell.kind, safe)
        load = Builder(builder.place, like=cell.loads[0]).load(cell.kind, address, name="migrated")
        load.site = cell.loads[0].site
        return load

    def _follow(self, cell: Cell, initial: Value, replacements: dict[Value, Value]) -> SsaVariable:
        """Notes what each load would read."""
        fast, accesses = self._versions.fast, [self._fast(access) for access in cell.accesses]
        at_start: dict[Block, Value] = {fast.header: self._fast(cell.carrier)} if cell.carrier else {}
        at_end = {self._preheader: initial} | at_start
        at_end |= {access.block: access.operands[0] for access in accesses if access.opcode == "store"}
        variable, current = SsaVariable(fast.cfg, at_end, "migrated"), dict(at_start)
        for access in accesses:
            if access.opcode == "store":
                current[access.block] = access.operands[0]
            else:
                replacements[access] = current.get(access.block) or variable.on_entry(access.block)
        return variable

    def _write_back(self, writing: Iterable[Block], contents: list[tuple[Value, SsaVariable]]) -> None:
        truth = self._preheader.context.i1
        states = {self._preheader: truth.zero} | dict.fromkeys(writing, truth.constant(1))
        flag = SsaVariable(self._versions.fast.cfg, states, "dirty")
        for block in self._versions.departures:
            builder = Builder(block.terminator)
            stores = [builder.store(variable.on_entry(block), address) for address, variable in contents]
            if (dirty := flag.on_entry(block)) is not truth.constant(1):
                # The freeze outlives the flag's phi, should that turn out to be redundant.
                self._write_backs.append(WriteBack(Builder(stores[0]).freeze(dirty), stores))

    def hoist_invariants(self) -> None:
        """Moves to the guard what has become invariant, so that its tests can use it."""
        fast, builder = self._versions.fast, self._versions.builder
        redundant = redundant_phis(fast.blocks)
        for phi, value in redundant.items():
            assert isinstance(phi, Phi)
            is_kept = isinstance(value, Phi) and redundant.get(value) is value
            phi.replace_uses(value.value_from(self._preheader) if is_kept else value)  # type: ignore[attr-defined]
        for instruction in fast.instructions:
            if instruction in redundant:
                instruction.erase()
            elif is_speculatable(instruction) and not any(each in fast for each in instruction.operands):
                if isinstance(instruction, Call):
                    instruction.drop_promises()
                builder.move(instruction)

    def guard_write_backs(self) -> None:
        for write_back in self._write_backs:
            if not write_back.stores[0].is_erased:
                _store_if_dirty(write_back)


def _store_if_dirty(write_back: WriteBack) -> None:
    before = write_back.stores[0].block
    storing = split_block(write_back.stores[0], f"{before.name}.store")
    after = split_block(write_back.stores[-1].next, f"{before.name}.stored")
    replace_terminator(before, lambda builder: builder.branch(write_back.dirty, storing, after))
