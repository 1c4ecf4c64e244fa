"""A small typed view of LLVM IR, and the only code that calls LLVM's C API.

Each IR value has one Python object, so values compare with `is` and serve as keys.
"""

from hotpave.ir.builder import Builder
from hotpave.ir.function import Block, Function
from hotpave.ir.instructions import Call, Instruction, Phi
from hotpave.ir.module import Module
from hotpave.ir.types import Type
from hotpave.ir.values import Argument, Constant, Global, Value, Variable

__all__ = [
    "Argument",
    "Block",
    "Builder",
    "Call",
    "Constant",
    "Function",
    "Global",
    "Instruction",
    "Module",
    "Phi",
    "Type",
    "Value",
    "Variable",
]
