"""The loads and stores of a step in lockstep, and the tests that no load needs what the step has yet to store."""

from contextlib import nullcontext

from hotpave.analysis.cpu import PAGE
from hotpave.analysis.linear import Linear
from hotpave.analysis.loops import Loop
from hotpave.analysis.ranges import value_range
from hotpave.ir import Call, Instruction, Value
from hotpave.passes.lockstep.divergence import UNIFORM
from hotpave.passes.lockstep.lane_memory import Column, Row
from hotpave.passes.lockstep.lane_values import LaneValues, Mask
from hotpave.rewrite.guard import Guard, Span, overlap, span_at, swept
from hotpave.rewrite.lanes import any_lane, as_integers, from_scalars, load_lanes, ordered
from hotpave.rewrite.trees import combine

# Elements further apart than this are read one by one.
_WIDEST_GAP = 8
# A test of a wider table would too often take in other objects that the index never reaches.
_LARGEST_TABLE = 1 << 14


class LaneAccesses:
    def __init__(self, values: LaneValues) -> None:
        self._values, self._builder = values, values.builder
        self._rereadable: set[Value] = set()
        self._memory, self._divergence = values.plan.memory, values.plan.divergence
        self._rows: dict[Row, Span] = {}
        self._kept: set[Instruction] = set()
        self._tested: set[tuple[Instruction, Row]] = set()

    # Tests

    def begin(self) -> None:
        """Tests the rows against each other as a step begins. Their anchors must be known."""
        values, builder = self._values, self._builder
        for row in self._memory.rows:
            self._rows[row] = self._span(row.anchor, row.low, row.size)
            if row.stride.number is None:
                gap = builder.intrinsic("abs", [builder.context.i64], values.stride(row.stride), 0)
                values.abandon_if(builder.icmp("ult", gap, row.size))
            for column in row.columns:
                values.slots[column] = column.kind.vector(values.count).poison
                values.slots[column, "written"] = values.mask_type.zero
        for row, other in self._memory.rivals:
            values.abandon_if(overlap(self._builder, self._rows[row], self._rows[other]))

    def _span(self, address: Value, offset: int, size: int) -> Span:
        values, stride = self._values, self._divergence.stride(address)
        assert stride is not None
        first = span_at(self._builder, values.first(address), size, offset)
        return swept(self._builder, first, values.stride(stride), values.count - 1)

    def _neighbours(self, load: Instruction) -> dict[Instruction, int]:
        """The loads of the same block that are a known distance away from this one, with that distance."""
        form, stride = self._memory.forms.exact, self._divergence.stride
        others = (
            each
            for each in load.block
            if each.opcode == "load" and (each in self._kept) == (load in self._kept)
        )
        alike = (each for each in others if stride(each.address) == stride(load.address))
        distances = {each: (form(each.address) - form(load.address)).number for each in alike}
        return {each: distance for each, distance in distances.items() if distance is not None}

    def _record(self, load: Instruction) -> None:
        """Widens the extent that the step has read."""
        builder, slots, extent = self._builder, self._values.slots, self._memory.extents[load]
        fellows = {
            each: at
            for each, at in self._neighbours(load).items()
            if self._memory.extents.get(each) is extent
        }
        if load is next(iter(fellows)):
            # Where no lane is active, the address may be poison.
            span = Span(*map(builder.freeze, self._span(load.address, *_bounds(fellows))))
            slots[extent, "low"] = combine(builder, "umin", slots[extent, "low"], span.low)
            slots[extent, "high"] = combine(builder, "umax", slots[extent, "high"], builder.add(*span))

    def test(self, load: Instruction, mask: Mask) -> None:
        if load in self._memory.extents:
            self._record(load)
        for row in self._memory.suspects[load]:
            if (load, row) not in self._tested:
                fellows = {
                    each: distance
                    for each, distance in self._neighbours(load).items()
                    if row in self._memory.suspects[each]
                }
                self._values.abandon_if(self._touches(load.address, *_bounds(fellows), self._rows[row], mask))
                self._tested.update((each, row) for each in fellows)

    def _touches(self, address: Value, offset: int, size: int, row: Span, mask: Mask) -> Value:
        builder, values = self._builder, self._values
        if self._divergence.stride(address) is not None:
            return overlap(self._builder, self._span(address, offset, size), row)
        if table := self._table(address, offset, size):
            return overlap(self._builder, table, row)
        lows = builder.add(as_integers(builder, values.vector(address)), offset)
        rows = Span(*(builder.splat(each, values.count) for each in row))
        return values.any_active(overlap(self._builder, Span(lows, lows.type.constant(size)), rows), mask)

    def _table(self, address: Value, offset: int, size: int) -> Span | None:
        """The span of all that an address with a small index may lead to."""
        form = self._memory.forms.exact(address) + offset
        for term, factor in list(form.terms.items()):
            if not self._divergence.is_uniform(term.value):
                if (
                    not term.value.type.is_integer
                    or (bounds := value_range(term.value)).low < 0
                    or factor < 0
                ):
                    return None
                form, size = form - Linear({term: factor}), size + factor * bounds.high
        if size > _LARGEST_TABLE:
            return None
        firsts = {term.value: self._values.first(term.value) for term in form.terms}
        return Span(Guard(self._builder, firsts).integer(form), self._builder.context.i64.constant(size))

    # Loads

    def load(self, load: Instruction, mask: Mask, *, certain: bool = False) -> None:
        values, builder = self._values, self._builder
        if self._divergence.is_uniform(load.address):
            self.test(load, mask)
            values.compute(load, mask, certain=certain)
            return
        if load in self._kept:
            vector = self._read_once(load, values.filled(mask))
        else:
            self.test(load, mask)
            vector = self._read(load, mask)
        if column := self._memory.columns.get(load):
            stored = builder.cast("bitcast", values.slots[column], vector.type)
            vector = builder.select(values.slots[column, "written"], stored, vector)
        elif not mask and self._divergence.stride(load.address) is not None:
            self._rereadable.add(load)
        values.known[load] = vector

    def enter(self, loop: Loop) -> None:
        """Prepares for an inner loop: what that reads from the same addresses all along is kept from the first time."""
        values = self._values
        for load in loop.instructions:
            fixed = load in self._memory.suspects and load.address not in loop
            if fixed and load not in self._kept and not self._divergence.is_uniform(load.address):
                self._kept.add(load)
                values.slots[load] = load.type.vector(values.count).poison
                values.slots[load, "read"] = values.mask_type.zero

    def _read_once(self, load: Instruction, mask: Value) -> Value:
        values, builder, slots = self._values, self._builder, self._values.slots
        fresh = builder.and_(mask, builder.not_(slots[load, "read"]))
        with values.only_if(any_lane(builder, fresh), 0.02):
            self.test(load, fresh)
            slots[load] = builder.select(fresh, self._read(load, fresh), slots[load])
            slots[load, "read"] = builder.or_(slots[load, "read"], fresh)
        return slots[load]

    def _read(self, load: Instruction, mask: Mask) -> Value:
        values, builder = self._values, self._builder
        kind, size = load.type.vector(values.count), load.type.size
        stride = (self._divergence.stride(load.address) or UNIFORM).number or 0
        if abs(stride) == size:
            lanes = mask and ordered(builder, mask, stride)
            return load_lanes(builder, kind, values.first(load.address), stride, lanes)
        if stride and not stride % size and abs(stride) <= _WIDEST_GAP * size and not load.type.is_pointer:
            return self._interleaved(load, stride // size, mask)
        if mask:
            addresses = values.vector(load.address)
            arguments = (addresses, mask, kind.zero)
            return _aligned(builder.intrinsic("masked.gather", [kind, addresses.type], *arguments), 0, load)
        scattered = (self._address(load.address, lane) for lane in range(values.count))
        return from_scalars(builder, [builder.load(load.type, each) for each in scattered])

    def _address(self, value: Value, lane: int) -> Value:
        """One lane's address. Computing an index once more is cheaper than taking it out of a vector."""
        values = self._values
        if isinstance(value, Instruction) and self._divergence.stride(value) is None:
            if value in self._rereadable:
                return self._builder.load(value.type, values.lane(value.address, lane))
            if value.opcode in ("getelementptr", "zext", "sext"):
                return values.copy(value, {each: self._address(each, lane) for each in value.operands})
        return values.lane(value, lane)

    def _interleaved(self, load: Instruction, gap: int, mask: Mask) -> Value:
        """Neighbours read the same vectors, which LLVM then shares. These lie between elements that are read."""
        values, builder, size = self._values, self._builder, load.type.size
        count, width = values.count, abs(gap)
        fields = [distance // size for each, distance in self._neighbours(load).items()
                  if each.type.size == size and not distance % size and abs(distance) < PAGE]  # fmt: skip
        own = -min(fields) % width
        used = max(field + own for field in fields if field + own < width) + 1
        start = builder.offset(values.first(load.address), (min(gap, 0) * (count - 1) - own) * size)
        places = [own + width * lane for lane in range(count)][:: 1 if gap > 0 else -1]
        if mask or used == width:
            kind = load.type.vector(width * count)
            if not mask:
                return builder.shuffle(builder.load(kind, start), None, places)
            owners = [index // width if index % width < used else count for index in range(kind.lanes)]
            lanes = builder.shuffle(ordered(builder, mask, gap), mask.type.zero, owners)
            whole = builder.intrinsic("masked.load", [kind, start.type], start, lanes, kind.zero)
            return builder.shuffle(whole, None, places)
        # The second half is read from further back, so as to end with the last element.
        half, shift = load.type.vector(width * count // 2), width - used
        lower = builder.load(half, start)
        upper = builder.load(half, builder.offset(start, (half.lanes - shift) * size))
        return builder.shuffle(lower, upper, [place + shift * (place >= half.lanes) for place in places])

    # Stores

    def store(self, store: Instruction, mask: Mask) -> None:
        values, builder, column = self._values, self._builder, self._memory.columns[store]
        vector = builder.cast("bitcast", values.vector(store.operands[0]), column.kind.vector(values.count))
        values.slots[column] = builder.select(mask, vector, values.slots[column]) if mask else vector
        values.slots[column, "written"] = builder.or_(values.slots[column, "written"], values.filled(mask))

    def commit(self, *, partial: bool) -> None:
        """Makes the stores. A `partial` step does not have an iteration in every lane."""
        values, flow = self._values, self._values.plan.flow
        for row in self._memory.rows:
            certain = [
                column
                for column in row.columns
                if any(flow.always_runs(each.block) for each in column.stores)
            ]
            sizes = {column.kind.size for column in row.columns}
            tiled = len(sizes) == 1 and row.size == row.stride.number == sum(c.kind.size for c in certain)
            if tiled and len(certain) > 1:
                self._write_tiles(row, values.slots[certain[0], "written"] if partial else None)
                continue
            for column in row.columns:
                written = values.slots[column, "written"]
                whole = not partial and all(self._divergence.has_all_lanes(s.block) for s in column.stores)
                with (
                    nullcontext()
                    if column in certain
                    else values.only_if(any_lane(self._builder, written), 0.8)
                ):
                    self._write_column(
                        row, column, None if whole or (column in certain and not partial) else written
                    )

    def _write_tiles(self, row: Row, mask: Mask) -> None:
        values, builder = self._values, self._builder
        columns = sorted(row.columns, key=lambda column: column.offset)
        parts = [as_integers(builder, values.slots[column]) for column in columns]
        while len(parts) > 1:
            parts += [parts[0].type.poison] * (len(parts) % 2)
            both = range(2 * parts[0].type.lanes)
            parts = [
                builder.shuffle(one, other, both) for one, other in zip(parts[::2], parts[1::2], strict=True)
            ]
        places = [(lane, index) for lane in range(values.count) for index in range(len(columns))]
        vector = builder.shuffle(parts[0], None, [index * values.count + lane for lane, index in places])
        mask = mask and builder.shuffle(mask, None, [lane for lane, _ in places])
        self._write(vector, builder.offset(values.first(row.anchor), row.low), mask)

    def _write_column(self, row: Row, column: Column, mask: Mask) -> None:
        values, builder, stride = self._values, self._builder, row.stride.number or 0
        vector = values.slots[column]
        if abs(stride) == column.kind.size:
            address = builder.offset(
                values.first(row.anchor), column.offset + min(stride, 0) * (values.count - 1)
            )
            self._write(ordered(builder, vector, stride), address, mask and ordered(builder, mask, stride))
        elif mask:
            addresses = builder.offset(values.vector(row.anchor), column.offset)
            scatter = builder.intrinsic(
                "masked.scatter", [vector.type, addresses.type], vector, addresses, mask
            )
            _aligned(scatter, 1, min(column.stores, key=lambda store: store.alignment))
        else:
            for lane in range(values.count):
                address = builder.offset(values.lane(row.anchor, lane), column.offset)
                builder.store(builder.extract(vector, lane), address)

    def _write(self, vector: Value, address: Value, mask: Mask) -> None:
        if mask:
            self._builder.intrinsic("masked.store", [vector.type, address.type], vector, address, mask)
        else:
            self._builder.store(vector, address)


def _bounds(loads: dict[Instruction, int]) -> tuple[int, int]:
    """The offset and size of what loads at these offsets read."""
    low = min(loads.values())
    return low, max(offset + load.type.size for load, offset in loads.items()) - low


def _aligned(call: Call, position: int, like: Instruction) -> Call:
    call.parameter_attributes(position).add("align", like.alignment)
    return call
