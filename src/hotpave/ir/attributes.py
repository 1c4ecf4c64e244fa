"""The attributes of a function or a call, of its result, or of one of its parameters."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hotpave.ir.api import llvm, read_array, read_sized, sized

if TYPE_CHECKING:
    from hotpave.ir.values import Value

RESULT = 0
WHOLE = 0xFFFFFFFF

# The `memory` attribute has a read bit and a write bit for each of six kinds of memory.
READS = 0b010101010101
WRITES = READS << 1
ARGUMENT_MEMORY = 0b11
INACCESSIBLE_MEMORY = 0b11 << 2
ERRNO_MEMORY = 0b11 << 4

INFERRED = ("memory", "speculatable", "nosync", "nofree", "willreturn", "norecurse", "nocallback")
"""What LLVM concludes from a function's body, and may stop being true when code is added to it."""


@dataclass(frozen=True)
class Attributes:
    """LLVM's own attributes hold a number, 0 for plain flags. All others hold text."""

    owner: Value
    index: int

    def __contains__(self, name: str) -> bool:
        return bool(self._find(name))

    def number(self, name: str) -> int | None:
        found = self._find(name)
        return llvm.GetEnumAttributeValue(found) if found else None

    def text(self, name: str) -> str | None:
        found = self._find(name)
        return read_sized(llvm.GetStringAttributeValue, found, "unsigned") if found else None

    def add(self, name: str, value: int | str = 0) -> None:
        context = self.owner.context.handle
        if isinstance(value, str):
            self._add(llvm.CreateStringAttribute(context, *sized(name), *sized(value)))
        else:
            assert _kind(name), f"LLVM has no attribute {name}"
            self._add(llvm.CreateEnumAttribute(context, _kind(name), value))

    def remove(self, *names: str) -> None:
        for name in names:
            if kind := _kind(name):
                self._call(llvm.RemoveEnumAttributeAtIndex, llvm.RemoveCallSiteEnumAttribute, kind)
            else:
                self._call(
                    llvm.RemoveStringAttributeAtIndex, llvm.RemoveCallSiteStringAttribute, *sized(name)
                )

    def copy_from(self, other: Attributes) -> None:
        count = other._call(llvm.GetAttributeCountAtIndex, llvm.GetCallSiteAttributeCount)
        filler = llvm.GetCallSiteAttributes if other.owner.opcode else llvm.GetAttributesAtIndex
        for attribute in read_array(filler, count, other.owner.handle, other.index):
            self._add(attribute)

    def _add(self, attribute: int) -> None:
        self._call(llvm.AddAttributeAtIndex, llvm.AddCallSiteAttribute, attribute)

    def _find(self, name: str) -> int:
        if kind := _kind(name):
            return self._call(llvm.GetEnumAttributeAtIndex, llvm.GetCallSiteEnumAttribute, kind)
        return self._call(llvm.GetStringAttributeAtIndex, llvm.GetCallSiteStringAttribute, *sized(name))

    def _call(self, on_function: Callable[..., int], on_call: Callable[..., int], *rest: int | bytes) -> int:
        return (on_call if self.owner.opcode else on_function)(self.owner.handle, self.index, *rest)


def _kind(name: str) -> int:
    return llvm.GetEnumAttributeKindForName(*sized(name))
