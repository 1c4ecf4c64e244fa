"""Memory operands of inline assembly."""

from hotpave.ir.api import llvm, sized
from hotpave.ir.instructions import Call
from hotpave.ir.types import Type


def set_pointee(call: Call, index: int, kind: Type) -> None:
    """Says what the argument for a `*m` constraint points to."""
    name = llvm.GetEnumAttributeKindForName(*sized("elementtype"))
    attribute = llvm.CreateTypeAttribute(call.context.handle, name, kind.handle)
    llvm.AddCallSiteAttribute(call.handle, index + 1, attribute)
