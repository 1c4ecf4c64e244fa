"""Floating-point types that a module need not have yet."""

from hotpave.ir.api import llvm
from hotpave.ir.context import Context
from hotpave.ir.types import Type


def double_type(context: Context) -> Type:
    return Type(llvm.DoubleTypeInContext(context.handle), context)
