"""What a module's values share: LLVM's context, the table of their Python objects, and common types."""

import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar

from hotpave.ir.api import llvm, sized
from hotpave.ir.types import Type

if TYPE_CHECKING:
    from hotpave.ir.metadata import Node
    from hotpave.ir.values import Value


class Context:
    classes: ClassVar[dict[int, Callable[["Context", int], "Value"]]] = {}
    """What makes the Python object for each of LLVM's kinds of value."""

    def __init__(self) -> None:
        self.handle = llvm.ContextCreate()
        self.builder = llvm.CreateBuilderInContext(self.handle)
        # Looked up now: the collector may strike while this thread holds the lock for look-ups.
        steps = ((llvm.DisposeBuilder, self.builder), (llvm.ContextDispose, self.handle))
        weakref.finalize(self, lambda: [dispose(handle) for dispose, handle in steps]).atexit = False
        self.module = 0
        self.values: dict[int, Value] = {}
        self.node_operands: dict[int, list[str | int | Node | None]] = {}
        self._metadata_kinds: dict[str, int] = {}
        self.void = Type(llvm.VoidTypeInContext(self.handle), self)
        self.ptr = Type(llvm.PointerTypeInContext(self.handle, 0), self)
        self.i1, self.i8, self.i16, self.i32, self.i64 = (self.integer(bits) for bits in (1, 8, 16, 32, 64))

    def value(self, handle: int) -> "Value":
        known = self.values.get(handle)
        if known is None:
            known = self.values[handle] = self.classes[llvm.GetValueKind(handle)](self, handle)
        return known

    def integer(self, bits: int) -> Type:
        return Type(llvm.IntTypeInContext(self.handle, bits), self)

    def struct(self, fields: Sequence[Type]) -> Type:
        return Type(llvm.StructTypeInContext(self.handle, [f.handle for f in fields], len(fields), 0), self)

    def metadata_kind(self, name: str) -> int:
        if name not in self._metadata_kinds:
            self._metadata_kinds[name] = llvm.GetMDKindIDInContext(self.handle, *sized(name))
        return self._metadata_kinds[name]
