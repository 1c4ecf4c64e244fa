"""Metadata nodes, whose operands read as text, integers or other nodes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from hotpave.ir.api import ffi, llvm, read_array, read_sized, sized
from hotpave.ir.context import Context
from hotpave.ir.values import Value


@dataclass(frozen=True, slots=True)
class Node:
    handle: int
    """The node wrapped as a value, which is how most of the C API takes it."""
    context: Context = field(compare=False)

    @staticmethod
    def of(context: Context, operands: Sequence[str | Value | Node]) -> Node:
        return _node(context, [_metadata(context, operand) for operand in operands])

    @staticmethod
    def distinct(context: Context, operands: Sequence[str | Value | Node]) -> Node:
        """A node that equals no other, since it begins with itself, as loop ids and alias scopes do."""
        placeholder = llvm.TemporaryMDNode(context.handle, ffi.NULL, 0)
        node = _node(context, [placeholder, *(_metadata(context, operand) for operand in operands)])
        llvm.MetadataReplaceAllUsesWith(placeholder, llvm.ValueAsMetadata(node.handle))
        return node

    @property
    def operands(self) -> list[str | int | Node | None]:
        known = self.context.node_operands
        if self.handle not in known:
            count = llvm.GetMDNodeNumOperands(self.handle)
            known[self.handle] = [
                self._read(h) for h in read_array(llvm.GetMDNodeOperands, count, self.handle)
            ]
        return list(known[self.handle])

    @property
    def nodes(self) -> list[Node]:
        return [operand for operand in self.operands if isinstance(operand, Node)]

    def _read(self, handle: int) -> str | int | Node | None:
        if not handle:
            return None
        if llvm.IsAMDString(handle):
            return read_sized(llvm.GetMDString, handle, "unsigned")
        if llvm.IsAConstantInt(handle):
            return llvm.ConstIntGetZExtValue(handle)
        return Node(handle, self.context) if llvm.IsAMDNode(handle) else None


def _metadata(context: Context, operand: str | Value | Node) -> int:
    if isinstance(operand, str):
        return llvm.MDStringInContext2(context.handle, *sized(operand))
    return llvm.ValueAsMetadata(operand.handle)


def _node(context: Context, operands: list[int]) -> Node:
    node = llvm.MDNodeInContext2(context.handle, operands, len(operands))
    return Node(llvm.MetadataAsValue(context.handle, node), context)
