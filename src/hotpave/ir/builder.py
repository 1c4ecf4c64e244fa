"""Writes new instructions. A Python integer stands for a constant of the other operand's type."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from hotpave.ir.api import encode, llvm, sized
from hotpave.ir.attributes import Attributes
from hotpave.ir.function import Block, Function
from hotpave.ir.instructions import FLOAT_PREDICATES, INTEGER_PREDICATES, OPCODES, Call, Instruction, Phi
from hotpave.ir.types import Type
from hotpave.ir.values import Value

Operand = Value | int


class Builder:
    """Writes before an instruction, with its source location, or at the end of a block.

    `like` gives another location. Operations on constants fold, so not every result is an instruction.
    """

    def __init__(self, place: Instruction | Block, like: Instruction | None = None) -> None:
        self.place = place
        self.context = place.context
        like = like or (place if isinstance(place, Instruction) else None)
        self._location = llvm.InstructionGetDebugLoc(like.handle) if like else 0

    @property
    def block(self) -> Block:
        return self.place if isinstance(self.place, Block) else self.place.block

    @property
    def function(self) -> Function:
        return self.block.function

    # Arithmetic

    def binary(self, opcode: str, left: Operand, right: Operand, name: str = "") -> Value:
        return self._build(llvm.BuildBinOp, OPCODES[opcode], *_pair(left, right), encode(name))

    def add(self, left: Operand, right: Operand, name: str = "") -> Value:
        return self.binary("add", left, right, name)

    def sub(self, left: Operand, right: Operand, name: str = "") -> Value:
        return self.binary("sub", left, right, name)

    def mul(self, left: Operand, right: Operand, name: str = "") -> Value:
        return self.binary("mul", left, right, name)

    def and_(self, left: Operand, right: Operand, name: str = "") -> Value:
        return self.binary("and", left, right, name)

    def or_(self, left: Operand, right: Operand, name: str = "") -> Value:
        return self.binary("or", left, right, name)

    def not_(self, value: Value, name: str = "") -> Value:
        return self.binary("xor", value, -1, name)

    def all_of(self, conditions: Sequence[Value]) -> Value:
        return self._reduce("and", conditions, 1)

    def any_of(self, conditions: Sequence[Value]) -> Value:
        return self._reduce("or", conditions, 0)

    def icmp(self, predicate: str, left: Operand, right: Operand, name: str = "") -> Value:
        code = 32 + INTEGER_PREDICATES.index(predicate)
        return self._build(llvm.BuildICmp, code, *_pair(left, right), encode(name))

    def fcmp(self, predicate: str, left: Operand, right: Operand, name: str = "") -> Value:
        return self._build(
            llvm.BuildFCmp, FLOAT_PREDICATES.index(predicate), *_pair(left, right), encode(name)
        )

    def select(self, condition: Value, if_true: Operand, if_false: Operand, name: str = "") -> Value:
        return self._build(llvm.BuildSelect, condition.handle, *_pair(if_true, if_false), encode(name))

    def freeze(self, value: Value, name: str = "") -> Value:
        return self._build(llvm.BuildFreeze, value.handle, encode(name))

    def cast(self, opcode: str, value: Value, to: Type, name: str = "") -> Value:
        return self._build(llvm.BuildCast, OPCODES[opcode], value.handle, to.handle, encode(name))

    def resize(self, value: Value, to: Type, *, signed: bool = False) -> Value:
        """An integer or a pointer as an integer of another width."""
        if value.type.is_pointer:
            return self.cast("ptrtoint", value, to)
        return self._build(llvm.BuildIntCast2, value.handle, to.handle, signed, b"")

    # Vectors and aggregates

    def extract(self, aggregate: Value, index: Operand) -> Value:
        if aggregate.type.is_vector:
            return self._build(llvm.BuildExtractElement, aggregate.handle, self._index(index), b"")
        return self._build(llvm.BuildExtractValue, aggregate.handle, index, b"")

    def insert(self, aggregate: Value, value: Value, index: Operand) -> Value:
        if aggregate.type.is_vector:
            return self._build(
                llvm.BuildInsertElement, aggregate.handle, value.handle, self._index(index), b""
            )
        return self._build(llvm.BuildInsertValue, aggregate.handle, value.handle, index, b"")

    def shuffle(self, first: Value, second: Value | None, lanes: Sequence[int]) -> Value:
        mask = self.context.i32.vector(len(lanes)).constants(list(lanes))
        other = second or first.type.poison
        return self._build(llvm.BuildShuffleVector, first.handle, other.handle, mask.handle, b"")

    def splat(self, value: Value, lanes: int) -> Value:
        return self.shuffle(self.insert(value.type.vector(lanes).poison, value, 0), None, [0] * lanes)

    # Memory

    def offset(self, pointer: Value, count: Operand, unit: Type | None = None, name: str = "") -> Value:
        """The address `count` units further, bytes by default. It promises nothing about bounds."""
        unit = unit or self.context.i8
        return self._build(llvm.BuildGEP2, unit.handle, pointer.handle, [self._index(count)], 1, encode(name))

    def advance(self, value: Value, amount: Value) -> Value:
        """A pointer or an integer, or a vector of them, plus a 64-bit amount."""
        if value.type.scalar.is_pointer:
            return self.offset(value, amount)
        return self.add(value, self.resize(amount, value.type))

    def load(self, kind: Type, address: Value, alignment: int = 1, name: str = "") -> Instruction:
        load = self._instruction(llvm.BuildLoad2, kind.handle, address.handle, encode(name))
        load.alignment = alignment
        return load

    def store(self, value: Value, address: Value, alignment: int = 1) -> Instruction:
        store = self._instruction(llvm.BuildStore, value.handle, address.handle)
        store.alignment = alignment
        return store

    def relaxed(self, access: Instruction) -> Instruction:
        """Makes a load or store atomic, without ordering, for data that threads share."""
        access.alignment = access.accessed_type.size
        llvm.SetOrdering(access.handle, 2)
        return access

    def stack_slot(self, kind: Type, name: str = "") -> Instruction:
        """An alloca in the function's entry block."""
        return Builder(self.function.entry.start)._instruction(llvm.BuildAlloca, kind.handle, encode(name))

    # Calls

    def call(self, callee: Value, *arguments: Operand, signature: Type | None = None, name: str = "") -> Call:
        if signature is None:
            assert isinstance(callee, Function), "an indirect call needs its signature"
            signature = callee.value_type
        kinds = signature.parameters
        handles = [
            (kinds[i].constant(a) if isinstance(a, int) else a).handle for i, a in enumerate(arguments)
        ]
        call = self._build(
            llvm.BuildCall2, signature.handle, callee.handle, handles, len(handles), encode(name)
        )
        assert isinstance(call, Call)
        if isinstance(callee, Function):
            llvm.SetInstructionCallConv(call.handle, callee.calling_convention)
        return call

    def forward(self, callee: Value) -> Call:
        """Calls something that has this function's signature with this function's arguments."""
        function = self.function
        call = self.call(callee, *function.arguments, signature=function.value_type)
        llvm.SetInstructionCallConv(call.handle, function.calling_convention)
        for index in range(len(function.arguments) + 1):
            Attributes(call, index).copy_from(Attributes(function, index))
        return call

    def intrinsic(self, name: str, overloads: Sequence[Type], *arguments: Operand) -> Call:
        return self.call(self.function.module.intrinsic(name, *overloads), *arguments)

    def asm(
        self, template: str, constraints: str, result: Type, *arguments: Value, memory: int | None = 0
    ) -> Call:
        """Inline assembly that touches only the `memory` given, or with None, anything."""
        signature = result.function(*(argument.type for argument in arguments))
        volatile = memory is None
        code = llvm.GetInlineAsm(signature.handle, *sized(template), *sized(constraints), volatile, 0, 0, 0)
        call = self.call(self.context.value(code), *arguments, signature=signature)
        call.attributes.add("nounwind")
        if memory is not None:
            call.attributes.add("memory", memory)
            call.attributes.add("willreturn")
        return call

    def opaque(self, value: Value) -> Value:
        """The same value, but LLVM can no longer see how it was computed."""
        in_vector_register = value.type.is_float or value.type.is_vector
        register = ("x" if self.function.module.is_x86 else "w") if in_vector_register else "r"
        return self.asm("", f"={register},0", value.type, value)

    # Control flow

    def jump(self, target: Block) -> Instruction:
        return self._instruction(llvm.BuildBr, target.handle)

    def branch(
        self, condition: Value, if_true: Block, if_false: Block, weights: Sequence[float] | None = None
    ) -> Instruction:
        branch = self._instruction(llvm.BuildCondBr, condition.handle, if_true.handle, if_false.handle)
        if weights:
            branch.set_weights(weights)
        return branch

    def switch(self, value: Value, default: Block, cases: Mapping[int, Block]) -> Instruction:
        switch = self._instruction(llvm.BuildSwitch, value.handle, default.handle, len(cases))
        for number, block in cases.items():
            llvm.AddCase(switch.handle, value.type.constant(number).handle, block.handle)
        return switch

    def ret(self, value: Value | None = None) -> Instruction:
        if value is None or value.type.kind == "void":
            return self._instruction(llvm.BuildRetVoid)
        return self._instruction(llvm.BuildRet, value.handle)

    def unreachable(self) -> Instruction:
        return self._instruction(llvm.BuildUnreachable)

    def phi(self, kind: Type, incoming: Sequence[tuple[Value, Block]] = (), name: str = "") -> Phi:
        """Goes to the top of the builder's block, wherever in it the builder stands."""
        builder, block = self.context.builder, self.block.handle
        llvm.PositionBuilderBeforeDbgRecords(builder, block, llvm.GetFirstInstruction(block))
        llvm.SetCurrentDebugLocation2(builder, 0)
        phi = self.context.value(llvm.BuildPhi(builder, kind.handle, encode(name)))
        assert isinstance(phi, Phi)
        for value, source in incoming:
            phi.add(value, source)
        return phi

    # Existing instructions

    def copy(self, original: Instruction, values: Mapping[Value, Value] | None = None) -> Instruction:
        """A copy with all its flags and metadata, and with operands replaced as `values` says."""
        copy = self._place(llvm.InstructionClone(original.handle), original.name)
        if values:
            for index, operand in enumerate(copy.operands):
                if operand in values:
                    copy.set_operand(index, values[operand])
        return copy

    def speculate(self, original: Instruction, values: Mapping[Value, Value]) -> Instruction:
        """A copy for an earlier place or for other operands, where the original's promises need not hold."""
        copy = self.copy(original, values)
        copy.drop_promises()
        return copy

    def move(self, instruction: Instruction) -> Instruction:
        assert instruction is not self.place
        name = instruction.name
        llvm.InstructionRemoveFromParent(instruction.handle)
        return self._place(instruction.handle, name)

    def _place(self, handle: int, name: str) -> Instruction:
        builder = self._position()
        # Otherwise the builder's location would overwrite the instruction's own.
        llvm.SetCurrentDebugLocation2(builder, 0)
        llvm.InsertIntoBuilderWithName(builder, handle, encode(name))
        return self.context.value(handle)  # type: ignore[return-value]

    def _position(self) -> int:
        builder = self.context.builder
        position = llvm.PositionBuilderAtEnd if isinstance(self.place, Block) else llvm.PositionBuilderBefore
        position(builder, self.place.handle)
        llvm.SetCurrentDebugLocation2(builder, self._location)
        return builder

    def _build(self, build: Callable[..., int], *arguments: object) -> Value:
        return self.context.value(build(self._position(), *arguments))

    def _instruction(self, build: Callable[..., int], *arguments: object) -> Instruction:
        return self._build(build, *arguments)  # type: ignore[return-value]

    def _index(self, index: Operand) -> int:
        return (self.context.i64.constant(index) if isinstance(index, int) else index).handle

    def _reduce(self, opcode: str, conditions: Sequence[Value], neutral: int) -> Value:
        result = identity = self.context.i1.constant(neutral)
        for condition in conditions:
            if condition is not identity:
                result = condition if result is identity else self.binary(opcode, result, condition)
        return result


def _pair(left: Operand, right: Operand) -> tuple[int, int]:
    if isinstance(left, int):
        assert not isinstance(right, int), "one operand must say what the type is"
        left = right.type.constant(left)
    if isinstance(right, int):
        right = left.type.constant(right)
    assert left.type == right.type, f"{left!r} and {right!r} differ in type"
    return left.handle, right.handle
