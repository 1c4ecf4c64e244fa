"""Types, their sizes, and the constants that belong to them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from hotpave.ir.api import llvm, read_array, take_message

if TYPE_CHECKING:
    from hotpave.ir.context import Context
    from hotpave.ir.values import Value

_KINDS = dict.fromkeys((1, 2, 3, 4, 5, 6, 18), "float") | {
    0: "void", 8: "integer", 9: "function", 10: "struct", 11: "array", 12: "pointer", 13: "vector", 16: "token",
}  # fmt: skip


@dataclass(frozen=True, slots=True)
class Type:
    handle: int
    context: Context = field(compare=False)

    def __repr__(self) -> str:
        return take_message(llvm.PrintTypeToString(self.handle))

    @property
    def kind(self) -> str:
        return _KINDS.get(llvm.GetTypeKind(self.handle), "other")

    @property
    def is_integer(self) -> bool:
        return self.kind == "integer"

    @property
    def is_pointer(self) -> bool:
        return self.kind == "pointer"

    @property
    def is_float(self) -> bool:
        return self.kind == "float"

    @property
    def is_vector(self) -> bool:
        return self.kind == "vector"

    @property
    def bits(self) -> int:
        return llvm.SizeOfTypeInBits(self._layout, self.handle)

    @property
    def size(self) -> int:
        """The bytes that a load or store of this type touches."""
        return llvm.StoreSizeOfType(self._layout, self.handle)

    @property
    def stride(self) -> int:
        """The bytes between neighbours in an array."""
        return llvm.ABISizeOfType(self._layout, self.handle)

    @property
    def element(self) -> Type:
        """Of a vector or an array."""
        return Type(llvm.GetElementType(self.handle), self.context)

    @property
    def scalar(self) -> Type:
        return self.element if self.is_vector else self

    @property
    def lanes(self) -> int:
        return llvm.GetVectorSize(self.handle) if self.is_vector else 1

    @property
    def fields(self) -> list[Type]:
        count = llvm.CountStructElementTypes(self.handle)
        return [Type(h, self.context) for h in read_array(llvm.GetStructElementTypes, count, self.handle)]

    def field_offset(self, index: int) -> int:
        return llvm.OffsetOfElement(self._layout, self.handle, index)

    @property
    def result(self) -> Type:
        return Type(llvm.GetReturnType(self.handle), self.context)

    @property
    def parameters(self) -> list[Type]:
        count = llvm.CountParamTypes(self.handle)
        return [Type(h, self.context) for h in read_array(llvm.GetParamTypes, count, self.handle)]

    @property
    def is_variadic(self) -> bool:
        return bool(llvm.IsFunctionVarArg(self.handle))

    def vector(self, lanes: int) -> Type:
        return Type(llvm.VectorType(self.handle, lanes), self.context)

    def array(self, length: int) -> Type:
        return Type(llvm.ArrayType2(self.handle, length), self.context)

    def function(self, *parameters: Type, variadic: bool = False) -> Type:
        """The type of functions that return this type."""
        handles = [parameter.handle for parameter in parameters]
        return Type(llvm.FunctionType(self.handle, handles, len(handles), variadic), self.context)

    def constant(self, number: int | float) -> Value:
        """Integers wrap to the type's width, and a vector gets the number in every lane."""
        if self.is_vector:
            return self.constants([number] * self.lanes)
        if self.is_float:
            return self.context.value(llvm.ConstReal(self.handle, float(number)))
        assert self.is_integer and isinstance(number, int), f"{number} is no {self}"
        number %= 1 << self.bits
        words = [number >> shift & (1 << 64) - 1 for shift in range(0, self.bits, 64)]
        return self.context.value(llvm.ConstIntOfArbitraryPrecision(self.handle, len(words), words))

    def constants(self, elements: list[int | float] | list[int] | list[Value]) -> Value:
        """A vector or an array with these elements."""
        element = self.element
        handles = [(element.constant(e) if isinstance(e, int | float) else e).handle for e in elements]
        if self.is_vector:
            return self.context.value(llvm.ConstVector(handles, len(handles)))
        return self.context.value(llvm.ConstArray2(element.handle, handles, len(handles)))

    @property
    def zero(self) -> Value:
        return self.context.value(llvm.ConstNull(self.handle))

    @property
    def poison(self) -> Value:
        return self.context.value(llvm.GetPoison(self.handle))

    @property
    def _layout(self) -> int:
        return llvm.GetModuleDataLayout(self.context.module)
