"""Values other than instructions, blocks and functions."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from hotpave.ir.api import encode, llvm, read_sized, sized, take_message
from hotpave.ir.attributes import RESULT, WHOLE, Attributes
from hotpave.ir.context import Context
from hotpave.ir.types import Type

if TYPE_CHECKING:
    from hotpave.ir.function import Block, Function

_LINKAGES = {
    0: "external", 1: "available_externally", 2: "linkonce", 3: "linkonce_odr", 5: "weak", 6: "weak_odr",
    7: "appending", 8: "internal", 9: "private", 12: "extern_weak", 14: "common",
}  # fmt: skip
_LINKAGE_CODES = {name: code for code, name in _LINKAGES.items()}
_NAME = r'@("[^"]*"|[-\w.$]+)'
_DSO_LOCAL = re.compile(
    rf"^(?:(?:define|declare) [^@\n]*\bdso_local [^@\n]*{_NAME}|{_NAME} = (?:\w+ )?dso_local )", re.MULTILINE
)
_VISIBILITIES = ("default", "hidden", "protected")


class Value:
    opcode = ""
    """As in the IR's text for an instruction, and empty for anything else."""

    def __init__(self, context: Context, handle: int) -> None:
        self.context = context
        self.handle = handle

    def __str__(self) -> str:
        return take_message(llvm.PrintValueToString(self.handle)).strip()

    def __repr__(self) -> str:
        return f"%{self.name}" if self.name else str(self)

    @property
    def name(self) -> str:
        return read_sized(llvm.GetValueName2, self.handle)

    @name.setter
    def name(self, name: str) -> None:
        llvm.SetValueName2(self.handle, *sized(name))

    @property
    def type(self) -> Type:
        return Type(llvm.TypeOf(self.handle), self.context)

    @property
    def operation(self) -> str:
        """The opcode, or for a call the intrinsic's name, if any."""
        return self.opcode

    @property
    def integer(self) -> int | None:
        """The signed value of an integer constant; `true` is -1."""
        return None

    @property
    def unsigned(self) -> int | None:
        number = self.integer
        return None if number is None else number % (1 << self.type.bits)

    @property
    def operands(self) -> list[Value]:
        return []

    @property
    def users(self) -> list[Value]:
        """Each user once. LLVM keeps no list for plain numbers."""
        handles = []
        use = llvm.GetFirstUse(self.handle)
        while use:
            handles.append(llvm.GetUser(use))
            use = llvm.GetNextUse(use)
        return [self.context.value(handle) for handle in dict.fromkeys(handles)]

    def replace_uses(self, other: Value) -> None:
        assert self.type == other.type, f"{other!r} cannot stand for {self!r}"
        llvm.ReplaceAllUsesWith(self.handle, other.handle)


class User(Value):
    @property
    def operands(self) -> list[Value]:
        handle, value, operand = self.handle, self.context.value, llvm.GetOperand
        return [value(operand(handle, index)) for index in range(llvm.GetNumOperands(handle))]


class HasAttributes(Value):
    """A function or a call."""

    @property
    def attributes(self) -> Attributes:
        return Attributes(self, WHOLE)

    @property
    def result_attributes(self) -> Attributes:
        return Attributes(self, RESULT)

    def parameter_attributes(self, index: int) -> Attributes:
        return Attributes(self, index + 1)


class Argument(Value):
    @property
    def function(self) -> Function:
        return self.context.value(llvm.GetParamParent(self.handle))  # type: ignore[return-value]

    @property
    def attributes(self) -> Attributes:
        return self.function.parameter_attributes(self.function.arguments.index(self))


class InlineAsm(Value):
    @property
    def template(self) -> str:
        return read_sized(llvm.GetInlineAsmAsmString, self.handle)

    @property
    def constraints(self) -> str:
        return read_sized(llvm.GetInlineAsmConstraintString, self.handle)

    @property
    def has_side_effects(self) -> bool:
        return bool(llvm.GetInlineAsmHasSideEffects(self.handle))


class Constant(User):
    def element(self, index: int) -> Value | None:
        handle = llvm.GetAggregateElement(self.handle, index)
        return self.context.value(handle) if handle else None


class Integer(Constant):
    @property
    def integer(self) -> int | None:
        kind = self.type
        if not kind.is_integer:
            return None
        return llvm.ConstIntGetSExtValue(self.handle) if kind.bits <= 64 else int(str(self).split()[1])


class ConstantExpression(Constant):
    @property
    def indexed_type(self) -> Type | None:
        """What it steps through, if this is a getelementptr."""
        if llvm.GetConstOpcode(self.handle) != 29:
            return None
        return Type(llvm.GetGEPSourceElementType(self.handle), self.context)


class BlockAddress(Constant):
    @property
    def block(self) -> Block:
        return self.context.value(llvm.GetBlockAddressBasicBlock(self.handle))  # type: ignore[return-value]


class Global(Constant):
    """A function, a variable or an alias."""

    _dso_local: bool | None = None

    @property
    def operands(self) -> list[Value]:
        return []

    @property
    def value_type(self) -> Type:
        return Type(llvm.GlobalGetValueType(self.handle), self.context)

    @property
    def is_declaration(self) -> bool:
        return bool(llvm.IsDeclaration(self.handle))

    @property
    def linkage(self) -> str:
        return _LINKAGES[llvm.GetLinkage(self.handle)]

    @linkage.setter
    def linkage(self, linkage: str) -> None:
        llvm.SetLinkage(self.handle, _LINKAGE_CODES[linkage])

    @property
    def visibility(self) -> str:
        return _VISIBILITIES[llvm.GetVisibility(self.handle)]

    @visibility.setter
    def visibility(self, visibility: str) -> None:
        llvm.SetVisibility(self.handle, _VISIBILITIES.index(visibility))

    @property
    def is_local(self) -> bool:
        return self.linkage in ("internal", "private")

    @property
    def is_interposable(self) -> bool:
        """Whether another definition may take its place when the program is linked or loaded."""
        if self.linkage in ("weak", "linkonce", "extern_weak", "common"):
            return True
        return not self.is_local and self.visibility == "default" and not self._is_bound_here

    @property
    def _is_bound_here(self) -> bool:
        """Whether it is `dso_local`, which only its text tells. Printing one global costs as much as printing all."""
        if self._dso_local is None:
            from hotpave.ir.module import Module

            module = Module(self.context)
            printed = (first or second for first, second in _DSO_LOCAL.findall(str(module)))
            bound = {
                re.sub(r"\\(\w\w)", lambda code: chr(int(code[1], 16)), name.strip('"')) for name in printed
            }
            for each in module.globals:
                each._dso_local = encode(each.name).decode("latin-1") in bound
        return bool(self._dso_local)

    def hide(self) -> None:
        """Makes it a symbol that the binary's other objects see, and nobody else."""
        self.linkage, self.visibility = "external", "hidden"

    @property
    def section(self) -> str:
        address = llvm.GetSection(self.handle)
        return take_message(llvm.CreateMessage(address)) if address else ""

    @section.setter
    def section(self, section: str) -> None:
        llvm.SetSection(self.handle, encode(section))

    @property
    def alignment(self) -> int:
        return llvm.GetAlignment(self.handle)

    @alignment.setter
    def alignment(self, alignment: int) -> None:
        llvm.SetAlignment(self.handle, alignment)

    def leave_comdat(self) -> None:
        llvm.SetComdat(self.handle, 0)


class Alias(Global):
    """An alias or an ifunc."""

    @property
    def operands(self) -> list[Value]:
        return [self.context.value(llvm.GetOperand(self.handle, 0))]


class Variable(Global):
    @property
    def initializer(self) -> Value | None:
        handle = llvm.GetInitializer(self.handle)
        return self.context.value(handle) if handle else None

    @initializer.setter
    def initializer(self, value: Value | None) -> None:
        llvm.SetInitializer(self.handle, value.handle if value else 0)

    @property
    def is_constant(self) -> bool:
        return bool(llvm.IsGlobalConstant(self.handle))

    @is_constant.setter
    def is_constant(self, constant: bool) -> None:
        llvm.SetGlobalConstant(self.handle, constant)

    @property
    def is_thread_local(self) -> bool:
        return bool(llvm.IsThreadLocal(self.handle))

    @is_thread_local.setter
    def is_thread_local(self, thread_local: bool) -> None:
        llvm.SetThreadLocal(self.handle, thread_local)


Context.classes |= dict.fromkeys(range(9, 28), Constant)
Context.classes |= {
    0: Argument, 6: Alias, 7: Alias, 8: Variable, 9: BlockAddress, 10: ConstantExpression, 18: Integer,
    22: Value, 23: InlineAsm,
}  # fmt: skip
