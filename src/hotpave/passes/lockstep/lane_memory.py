"""Plans the memory accesses of a step of several iterations, whose stores are all held back until its end.

A column is a place that each lane stores to, at an address that is known when the step begins. Columns at fixed
distances form a row. A load reads a column, or is proved to miss the rows, or is tested against them as it runs.
"""

from dataclasses import dataclass, field

from hotpave.analysis.aliasing import may_conflict, objects
from hotpave.analysis.linear import Decomposer, Linear
from hotpave.ir import Instruction, Type, Value
from hotpave.passes.lockstep.divergence import UNIFORM, Divergence
from hotpave.passes.lockstep.step_flow import NoLockstep, StepFlow

_MOST_TESTS = 48


@dataclass(eq=False)
class Column:
    offset: int
    """The distance in bytes from the row's anchor."""
    kind: Type
    stores: list[Instruction] = field(default_factory=list)


@dataclass(eq=False)
class Row:
    anchor: Value
    """The address of one of its stores, if possible of one that every lane makes."""
    form: Linear
    stride: Linear
    forms: Decomposer
    """The decomposer that gave the row's form, and has to give the forms that are compared with it."""
    columns: list[Column] = field(default_factory=list)

    @property
    def low(self) -> int:
        return min(column.offset for column in self.columns)

    @property
    def size(self) -> int:
        return max(column.offset + column.kind.size for column in self.columns) - self.low

    def may_conflict(self, later: Instruction) -> bool:
        return any(may_conflict(store, later) for column in self.columns for store in column.stores)


class _Literal(Decomposer):
    """Forms that also hold in lanes which skip the access, where flags such as `nsw` and `nneg` promise nothing.

    It takes apart only the 64-bit arithmetic that a step does itself.
    """

    def __init__(self, flow: StepFlow) -> None:
        super().__init__()
        self._flow = flow

    def _decompose(self, value: Value, signed: bool, modular: bool) -> Linear | None:
        if isinstance(value, Instruction) and (
            value not in self._flow or value.type.bits < 64 or value.opcode == "zext"
        ):
            return None
        return super()._decompose(value, signed, modular)


class LaneMemory:
    def __init__(self, flow: StepFlow, divergence: Divergence, lanes: int) -> None:
        self._flow, self._divergence, self._lanes = flow, divergence, lanes
        self.forms = Decomposer()
        self.rows: list[Row] = []
        self.columns: dict[Instruction, Column] = {}
        """The column of each store, and of each load that reads what a store may have written."""
        self.suspects: dict[Instruction, list[Row]] = {}
        """The rows that each load has to be tested against."""
        self.extents: dict[Instruction, Value] = {}
        """For each load that runs ahead of stores outside the step, the object whose extent it counts towards."""
        self.spoilers: dict[Value, dict[Instruction, None]] = {}
        """For each extent, the stores outside the step that may write to it."""
        stores = [each for each in flow.instructions if each.opcode == "store"]
        for store in sorted(stores, key=lambda store: not flow.always_runs(store.block)):
            self._add_store(store)
        for load in (each for each in flow.instructions if each.opcode == "load"):
            self.suspects[load] = [row for row in self.rows if self._is_suspect(load, row)]
        self.rivals = [
            (row, other)
            for index, row in enumerate(self.rows)
            for other in self.rows[:index]
            if any(row.may_conflict(store) for column in other.columns for store in column.stores)
        ]
        """Rows that have to be tested against each other."""
        tests = {(self.origin(load), row) for load, rows in self.suspects.items() for row in rows}
        if len(tests) + len(self.rivals) > _MOST_TESTS:
            raise NoLockstep("too many of its accesses may overlap")

    def watch(self, load: Instruction, stores: list[Instruction]) -> None:
        extent = self.extents[load] = objects(load.address)[0]
        self.spoilers.setdefault(extent, {}).update(dict.fromkeys(stores))

    def origin(self, access: Instruction) -> Linear:
        """Accesses with the same origin are a known distance apart."""
        return Linear(self.forms.exact(access.address).terms)

    def _offset(self, access: Instruction, row: Row) -> int | None:
        same_stride = self._divergence.stride(access.address) == row.stride
        return (row.forms.exact(access.address) - row.form).number if same_stride else None

    def _add_store(self, store: Instruction) -> None:
        stride, kind = self._divergence.stride(store.address), store.accessed_type
        if stride == UNIFORM:
            raise NoLockstep("every iteration stores to the same place", remedy="migrate")
        if stride is None or not self._is_known_ahead(store.address):
            raise NoLockstep("where it stores is not known when an iteration begins", remedy="migrate")
        row = next((row for row in self.rows if self._offset(store, row) is not None), None)
        if not row:
            forms = self.forms if self._flow.always_runs(store.block) else _Literal(self._flow)
            self.rows.append(row := Row(store.address, forms.exact(store.address), stride, forms))
        offset = self._offset(store, row) or 0
        if not (column := _column_at(row, offset, kind)):
            row.columns.append(column := Column(offset, kind))
        for other in row.columns:
            distances = self._distances(row, offset, kind, other)
            if any(distance or other is not column for distance in distances):
                raise NoLockstep("its iterations store over each other")
        column.stores.append(store)
        self.columns[store] = column

    def _is_known_ahead(self, address: Value) -> bool:
        """Whether an address can be computed as a step begins.

        The first iteration's own loads are safe, unless one of its stores first has to give them an address.
        """
        flow = self._flow
        others = (each for each in flow.roots(address) if not flow.is_carried(each))
        return all(
            each.opcode == "load"
            and flow.is_certain(each.block)
            and all(map(flow.is_carried, flow.roots(each.address)))
            for each in others
        )

    def _is_suspect(self, load: Instruction, row: Row) -> bool:
        if (offset := self._offset(load, row)) is None:
            return row.may_conflict(load)
        own = _column_at(row, offset, load.type)
        if own:
            self.columns[load] = own
        elif row.stride.number is None:
            return row.may_conflict(load)
        for column in row.columns:
            # To read what a later iteration overwrites is harmless, since stores come last.
            distances = self._distances(row, offset, load.type, column)
            if any(distance > 0 or (distance == 0 and column is not own) for distance in distances):
                raise NoLockstep("an iteration reads what one shortly before it has stored", remedy="carry")
        return False

    def _distances(self, row: Row, offset: int, kind: Type, column: Column) -> list[int]:
        """How many lanes after the column's lane an access touches it. An unknown stride is tested to clear the row."""
        stride = row.stride.number
        distances = range(1 - self._lanes, self._lanes) if stride else [0]
        apart = offset - column.offset
        return [each for each in distances if -kind.size < apart + each * (stride or 0) < column.kind.size]


def _column_at(row: Row, offset: int, kind: Type) -> Column | None:
    alike = (
        each for each in row.columns if (each.kind.size, each.kind.is_pointer) == (kind.size, kind.is_pointer)
    )
    return next((column for column in alike if column.offset == offset), None)
