"""The values of a step in lockstep. One that has a stride is kept as its first lane, and any other as a vector."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from hotpave.analysis.bundles import Operation, lane_operands
from hotpave.analysis.effects import DIVISIONS, is_speculatable
from hotpave.ir import Block, Builder, Instruction, Type, Value
from hotpave.passes.lockstep.divergence import UNIFORM, Extension, as_extension
from hotpave.passes.lockstep.legality import Lockstep, is_square_root
from hotpave.rewrite.guard import Guard, fits
from hotpave.rewrite.lanes import any_lane, lane_numbers, lanewise

Mask = Value | None
"""The lanes that are active. None stands for all."""

_ABANDONING_ODDS = (1, 4000)


class Slots:
    """Variables on the stack, which LLVM later turns into SSA values."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._slots: dict[Hashable, Instruction] = {}

    def __getitem__(self, name: Hashable) -> Value:
        return self._builder.load(self._slots[name].allocated_type, self._slots[name])

    def __setitem__(self, name: Hashable, value: Value) -> None:
        if name not in self._slots:
            self._slots[name] = self._builder.stack_slot(value.type)
        self._builder.store(value, self._slots[name])


class LaneValues:
    """The values of one step. The builder writes at the end of a block, and moves on to new blocks."""

    def __init__(self, plan: Lockstep, builder: Builder, setup: Guard, abandoned: Block) -> None:
        """`setup` writes before the loop. A step that is given up goes to `abandoned`."""
        self.plan, self.builder, self.count = plan, builder, plan.lanes
        self.slots = Slots(builder)
        self.known: dict[Value, Value] = {}
        """What stands for each of the original instructions in this step."""
        self.amount, self.stride = cache(setup.integer), cache(setup.stride)
        """These compute a form before the loop. `stride` also has the guard test that the result is small."""
        self._abandoned = abandoned

    # Control flow

    def new_block(self, name: str) -> Block:
        return self.builder.function.add_block(f"lockstep.{name}", after=self.builder.block)

    def abandon_if(self, condition: Value) -> None:
        onward = self.new_block("on")
        self.builder.branch(self.builder.freeze(condition), self._abandoned, onward, _ABANDONING_ODDS)
        self.builder.place = onward

    @contextmanager
    def only_if(self, condition: Value, probability: float) -> Iterator[None]:
        """Values that become known inside are poison where the condition fails."""
        builder, skipping, before = self.builder, self.builder.block, dict(self.known)
        joined, taken = self.new_block("join"), self.new_block("if")
        odds = min(max(probability, 0.01), 0.99)
        builder.branch(condition, taken, joined, [odds, 1 - odds])
        builder.place = taken
        yield
        builder.jump(joined)
        last, builder.place = builder.block, joined
        for original, value in self.known.items():
            if value is not (other := before.get(original, value.type.poison)):
                self.known[original] = builder.phi(value.type, [(value, last), (other, skipping)])

    # Masks

    @property
    def mask_type(self) -> Type:
        return self.builder.context.i1.vector(self.count)

    def filled(self, mask: Mask) -> Value:
        return mask or self.mask_type.constant(1)

    def any_active(self, conditions: Value, mask: Mask) -> Value:
        return any_lane(self.builder, self.builder.and_(self.builder.freeze(conditions), self.filled(mask)))

    # The forms of a value

    def first(self, value: Value) -> Value:
        """The first lane of a value that has a stride."""
        return self.known[value] if value in self.plan.flow.loop else value

    def vector(self, value: Value) -> Value:
        if (stride := self.plan.divergence.stride(value)) is None:
            return self.known[value]
        builder, repeated = self.builder, self.builder.splat(self.first(value), self.count)
        if stride == UNIFORM:
            return repeated
        numbers = lane_numbers(builder.context.i64, self.count)
        return builder.advance(repeated, builder.mul(numbers, builder.splat(self.amount(stride), self.count)))

    def lane(self, value: Value, lane: int) -> Value:
        builder, stride = self.builder, self.plan.divergence.stride(value)
        if stride is not None:
            first = self.first(value)
            return (
                first if stride == UNIFORM else builder.advance(first, builder.mul(self.amount(stride), lane))
            )
        return builder.extract(self.known[value], lane)

    # Operations

    def copy(self, original: Instruction, operands: dict[Value, Value], *, certain: bool = False) -> Value:
        """Copies an instruction. `certain` says that the original loop would run it on just these operands."""
        copy = self.builder.copy(original, operands)
        copy.site = None
        copy.set_metadata("alias.scope", None)
        copy.set_metadata("noalias", None)
        if not certain:
            copy.drop_promises()
        return copy

    def compute(self, instruction: Instruction, mask: Mask, *, certain: bool = False) -> None:
        """Computes any instruction but a phi, a store or a load whose address varies. Its operands must be known."""
        stride = self.plan.divergence.stride(instruction)
        if is_square_root(instruction):
            self.known[instruction] = self._square_root(instruction.operands[0], mask)
        elif stride is None:
            self.known[instruction] = self._varying(instruction, mask)
        else:
            if stride != UNIFORM and (extension := as_extension(instruction)):
                self._forbid_wrapping(extension)
            operands = {each: self.first(each) for each in instruction.operands}
            # The first lane may be inactive, and then its bits need not be disjoint.
            if instruction.has("disjoint"):
                left, right = map(self.first, instruction.operands)
                self.known[instruction] = self.builder.add(left, right)
            else:
                # The other lanes are derived from it, so it must not be poison even where the first lane's is.
                alike = all(map(self.plan.divergence.is_uniform, operands))
                self.known[instruction] = self.copy(instruction, operands, certain=certain and alike)

    def _varying(self, instruction: Instruction, mask: Mask) -> Value:
        if instruction.opcode == "getelementptr":
            return self._addresses(instruction)
        operands = [self.vector(each) for each in lane_operands(instruction)]
        if mask and instruction.opcode in DIVISIONS and not is_speculatable(instruction):
            operands[1] = self.builder.select(mask, operands[1], 1)
        return self.operate(instruction, operands)

    def operate(self, instruction: Instruction, operands: Sequence[Value]) -> Value:
        result = lanewise(self.builder, Operation.like(instruction), operands)
        if isinstance(result, Instruction) and result not in operands:
            result.fast_math = instruction.fast_math
        return result

    def _addresses(self, instruction: Instruction) -> Value:
        uniform = self.plan.divergence.is_uniform
        address, *indices = (
            self.first(each) if uniform(each) else self.vector(each) for each in instruction.operands
        )
        unit = instruction.indexed_type
        for position, index in enumerate(indices):
            if position and unit.kind == "struct":
                field = index.integer or 0
                address, unit = self.builder.offset(address, unit.field_offset(field)), unit.fields[field]
            else:
                unit = unit.element if position else unit
                address = self.builder.offset(address, index, unit)
        return address if address.type.is_vector else self.builder.splat(address, self.count)

    def _square_root(self, argument: Value, mask: Mask) -> Value:
        """Computes a square root. Only a negative argument sets errno, and that is left to the original loop."""
        builder, uniform = self.builder, self.plan.divergence.is_uniform(argument)
        operand = self.first(argument) if uniform else self.vector(argument)
        negative = builder.fcmp("olt", operand, operand.type.zero)
        self.abandon_if(negative if uniform else self.any_active(negative, mask))
        return builder.intrinsic("sqrt", [operand.type], operand)

    def _forbid_wrapping(self, extension: Extension) -> None:
        builder, context = self.builder, self.builder.context
        stride = self.plan.divergence.stride(extension.source)
        assert stride is not None
        narrow = builder.resize(self.first(extension.source), context.i32)
        first = builder.resize(narrow, context.i64, signed=extension.signed)
        last = builder.add(first, builder.mul(self.stride(stride), self.count - 1))
        self.abandon_if(builder.not_(fits(builder, last, 32, extension.signed)))
