"""Functions and their basic blocks."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import takewhile
from typing import TYPE_CHECKING

from hotpave.ir.api import encode, ffi, llvm, read_array, read_bytes
from hotpave.ir.attributes import WHOLE, Attributes
from hotpave.ir.context import Context
from hotpave.ir.instructions import Call, Instruction, Phi
from hotpave.ir.metadata import Node
from hotpave.ir.values import Argument, BlockAddress, Global, HasAttributes, Value

if TYPE_CHECKING:
    from hotpave.ir.module import Module


class Block(Value):
    @property
    def function(self) -> Function:
        return self.context.value(llvm.GetBasicBlockParent(self.handle))  # type: ignore[return-value]

    def __iter__(self) -> Iterator[Instruction]:
        handle = llvm.GetFirstInstruction(self.handle)
        while handle:
            yield self.context.value(handle)  # type: ignore[misc]
            handle = llvm.GetNextInstruction(handle)

    @property
    def instructions(self) -> list[Instruction]:
        """A snapshot, which is safe to walk while the block changes."""
        return list(self)

    @property
    def phis(self) -> list[Phi]:
        return list(takewhile(lambda instruction: instruction.opcode == "phi", self))  # type: ignore[arg-type]

    @property
    def body(self) -> list[Instruction]:
        """All but the phis and the terminator."""
        return [each for each in self if each.opcode != "phi" and not each.is_terminator]

    @property
    def start(self) -> Instruction:
        """The first instruction that code may be put before."""
        return next(each for each in self if each.opcode not in ("phi", "landingpad"))

    @property
    def terminator(self) -> Instruction:
        handle = llvm.GetBasicBlockTerminator(self.handle)
        assert handle, f"{self!r} has no terminator"
        return self.context.value(handle)  # type: ignore[return-value]

    @property
    def successors(self) -> list[Block]:
        """Each once, in the terminator's order."""
        return list(dict.fromkeys(self.terminator.successors))

    @property
    def predecessors(self) -> list[Block]:
        """Each once, in the order of LLVM's use list."""
        return list(dict.fromkeys(user.block for user in self.users if isinstance(user, Instruction)))

    @property
    def address_is_taken(self) -> bool:
        return any(isinstance(user, BlockAddress) for user in self.users)

    @property
    def is_landing_pad(self) -> bool:
        return next(each for each in self if each.opcode != "phi").opcode == "landingpad"

    def move_after(self, other: Block) -> None:
        llvm.MoveBasicBlockAfter(self.handle, other.handle)

    def erase(self) -> None:
        """Nothing may branch to it. What still uses its values gets poison."""
        for instruction in reversed(self.instructions):
            if instruction.users:
                instruction.replace_uses(instruction.type.poison)
            instruction.erase()
        # Debug records left at its end would reappear in the next block that gets its address.
        llvm.PositionBuilderAtEnd(self.context.builder, self.handle)
        llvm.BuildUnreachable(self.context.builder)
        llvm.DeleteBasicBlock(self.handle)
        del self.context.values[self.handle]
        del self.handle


class Function(Global, HasAttributes):
    @property
    def module(self) -> Module:
        from hotpave.ir.module import Module

        return Module(self.context)

    @property
    def blocks(self) -> list[Block]:
        handles = read_array(llvm.GetBasicBlocks, llvm.CountBasicBlocks(self.handle), self.handle)
        return [self.context.value(handle) for handle in handles]  # type: ignore[misc]

    @property
    def block_count(self) -> int:
        return llvm.CountBasicBlocks(self.handle)

    @property
    def entry(self) -> Block:
        return self.context.value(llvm.GetEntryBasicBlock(self.handle))  # type: ignore[return-value]

    @property
    def instructions(self) -> list[Instruction]:
        return [instruction for block in self.blocks for instruction in block]

    @property
    def calls(self) -> list[Call]:
        """The calls that it makes."""
        return [instruction for instruction in self.instructions if isinstance(instruction, Call)]

    @property
    def callers(self) -> list[Call]:
        """The direct calls of it."""
        return [user for user in self.users if isinstance(user, Call) and user.callee is self]

    @property
    def arguments(self) -> list[Argument]:
        handles = read_array(llvm.GetParams, llvm.CountParams(self.handle), self.handle)
        return [self.context.value(handle) for handle in handles]  # type: ignore[misc]

    def add_block(self, name: str, after: Block | None = None) -> Block:
        handle = llvm.AppendBasicBlockInContext(self.context.handle, self.handle, encode(name))
        block = self.context.value(handle)
        assert isinstance(block, Block)
        if after:
            block.move_after(after)
        return block

    @property
    def calling_convention(self) -> int:
        return llvm.GetFunctionCallConv(self.handle)

    @property
    def intrinsic(self) -> str:
        number = llvm.GetIntrinsicID(self.handle)
        return _intrinsic_name(number) if number else ""

    @property
    def entry_count(self) -> int | None:
        """How often the profile saw it called."""
        count, wanted = ffi.new("size_t *"), self.context.metadata_kind("prof")
        entries = llvm.GlobalCopyAllMetadata(self.handle, count)
        nodes = [
            llvm.ValueMetadataEntriesGetMetadata(entries, index)
            for index in range(count[0])
            if llvm.ValueMetadataEntriesGetKind(entries, index) == wanted
        ]
        llvm.DisposeValueMetadataEntries(entries)
        if not nodes:
            return None
        calls = Node(llvm.MetadataAsValue(self.context.handle, nodes[0]), self.context).operands[1]
        return calls if isinstance(calls, int) and calls < 1 << 63 else None

    def set_entry_count(self, calls: int) -> None:
        node = Node.of(self.context, ["function_entry_count", self.context.i64.constant(calls)])
        llvm.GlobalSetMetadata(
            self.handle, self.context.metadata_kind("prof"), llvm.ValueAsMetadata(node.handle)
        )

    def declare_twin(self, name: str) -> Function:
        """A declaration that is called just as this function is, with the same attributes."""
        twin = self.module.add_function(name, self.value_type)
        llvm.SetFunctionCallConv(twin.handle, self.calling_convention)
        twin.alignment = self.alignment
        for index in (WHOLE, *range(len(self.arguments) + 1)):
            Attributes(twin, index).copy_from(Attributes(self, index))
        return twin

    def run_passes(self, pipeline: str) -> None:
        """Runs LLVM's function passes, without a target. Blocks and instructions must be looked up again."""
        self.module.run_passes(pipeline, self)

    def erase(self) -> None:
        assert not any(isinstance(user, Instruction) and user.function is not self for user in self.users)
        inside: list[Value] = [*self.arguments, *self.blocks, *self.instructions, self]
        llvm.DeleteFunction(self.handle)
        for value in inside:
            del self.context.values[value.handle]


@cache
def _intrinsic_name(number: int) -> str:
    length = ffi.new("size_t *")
    address = llvm.IntrinsicGetName(number, length)
    return read_bytes(address, length[0]).decode().removeprefix("llvm.")


Context.classes |= {1: Block, 5: Function}
