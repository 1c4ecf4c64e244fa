"""Modules: reading, writing, verifying, and their global symbols."""

from __future__ import annotations

import gc
from collections.abc import Callable
from typing import Any

from hotpave.ir.api import encode, ffi, llvm, read_bytes, read_sized, sized, take_message
from hotpave.ir.context import Context
from hotpave.ir.function import Function
from hotpave.ir.types import Type
from hotpave.ir.values import Global, Variable
from hotpave.model.errors import HotpaveError

_RETURN_STATUS = 2
_BYTES_BETWEEN_COLLECTIONS = 8 << 20
"""Of bitcode, which takes some twenty times as much once it is read."""


class Module:
    """Each module has a context of its own, so threads can work on different modules."""

    _bytes_read = 0

    def __init__(self, context: Context) -> None:
        self.context = context
        self.handle = context.module

    @staticmethod
    def parse(content: bytes | str, name: str = "module") -> Module:
        """Reads bitcode or IR text."""
        raw = encode(content) if isinstance(content, str) else content
        # A module and its values form a cycle, and Python's collector does not see how much memory LLVM holds for it.
        Module._bytes_read += len(raw)
        if Module._bytes_read > _BYTES_BETWEEN_COLLECTIONS and gc.isenabled():
            Module._bytes_read = 0
            gc.collect()
        context, module, message = Context(), ffi.new("ref *"), ffi.new("ref *")
        buffer = llvm.CreateMemoryBufferWithMemoryRangeCopy(raw, len(raw), encode(name))
        failed = llvm.ParseIRInContext2(context.handle, buffer, module, message)
        llvm.DisposeMemoryBuffer(buffer)
        if failed:
            raise HotpaveError(take_message(message[0]).strip())
        context.module = module[0]
        return Module(context)

    def __str__(self) -> str:
        return take_message(llvm.PrintModuleToString(self.handle))

    def bitcode(self) -> bytes:
        buffer = llvm.WriteBitcodeToMemoryBuffer(self.handle)
        content = read_bytes(llvm.GetBufferStart(buffer), llvm.GetBufferSize(buffer))
        llvm.DisposeMemoryBuffer(buffer)
        return content

    def problem(self) -> str | None:
        """What LLVM's verifier objects to."""
        message = ffi.new("ref *")
        broken = llvm.VerifyModule(self.handle, _RETURN_STATUS, message)
        text = take_message(message[0]).strip()
        return text if broken else None

    @property
    def triple(self) -> str:
        return take_message(llvm.CreateMessage(llvm.GetTarget(self.handle)))

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    def set_source_name(self, name: str) -> None:
        llvm.SetSourceFileName(self.handle, *sized(name))

    @property
    def asm(self) -> str:
        return read_sized(llvm.GetModuleInlineAsm, self.handle)

    @asm.setter
    def asm(self, text: str) -> None:
        llvm.SetModuleInlineAsm2(self.handle, *sized(text))

    @property
    def functions(self) -> list[Function]:
        """Declarations too."""
        return self._list(llvm.GetFirstFunction, llvm.GetNextFunction)

    @property
    def definitions(self) -> list[Function]:
        return [function for function in self.functions if not function.is_declaration]

    @property
    def variables(self) -> list[Variable]:
        return self._list(llvm.GetFirstGlobal, llvm.GetNextGlobal)

    @property
    def globals(self) -> list[Global]:
        aliases = self._list(llvm.GetFirstGlobalAlias, llvm.GetNextGlobalAlias)
        ifuncs = self._list(llvm.GetFirstGlobalIFunc, llvm.GetNextGlobalIFunc)
        return [*self.functions, *self.variables, *aliases, *ifuncs]

    def find_function(self, name: str) -> Function | None:
        handle = llvm.GetNamedFunction(self.handle, encode(name))
        return self.context.value(handle) if handle else None  # type: ignore[return-value]

    def function(self, name: str) -> Function:
        function = self.find_function(name)
        assert function, f"no function {name}"
        return function

    def find_variable(self, name: str) -> Variable | None:
        handle = llvm.GetNamedGlobal(self.handle, encode(name))
        return self.context.value(handle) if handle else None  # type: ignore[return-value]

    def add_function(self, name: str, signature: Type) -> Function:
        handle = llvm.AddFunction(self.handle, encode(name), signature.handle)
        return self.context.value(handle)  # type: ignore[return-value]

    def add_variable(self, name: str, kind: Type) -> Variable:
        return self.context.value(llvm.AddGlobal(self.handle, kind.handle, encode(name)))  # type: ignore[return-value]

    def runtime_function(self, name: str, signature: Type) -> Function:
        """Declares a function of hotpave's C runtime."""
        function = self.find_function(name) or self.add_function(name, signature)
        function.hide()
        function.attributes.add("nounwind")
        return function

    def runtime_variable(self, name: str, kind: Type) -> Variable:
        """Declares a variable of hotpave's C runtime."""
        variable = self.find_variable(name) or self.add_variable(name, kind)
        variable.hide()
        return variable

    def intrinsic(self, name: str, *overloads: Type) -> Function:
        number = llvm.LookupIntrinsicID(*sized(f"llvm.{name}"))
        assert number, f"LLVM has no intrinsic {name}"
        handle = llvm.GetIntrinsicDeclaration(
            self.handle, number, [t.handle for t in overloads], len(overloads)
        )
        return self.context.value(handle)  # type: ignore[return-value]

    def strip_debug_information(self) -> None:
        llvm.StripModuleDebugInfo(self.handle)

    def run_passes(self, pipeline: str, function: Function | None = None) -> None:
        """Runs LLVM's passes, without a target. What they may have deleted must be looked up again."""
        survivors = [*self.globals, *function.arguments] if function else []
        options = llvm.CreatePassBuilderOptions()
        if function:
            error = llvm.RunPassesOnFunction(function.handle, encode(pipeline), 0, options)
        else:
            error = llvm.RunPasses(self.handle, encode(pipeline), 0, options)
        llvm.DisposePassBuilderOptions(options)
        self.context.values = {value.handle: value for value in survivors}
        self.context.node_operands.clear()
        if error:
            message = llvm.GetErrorMessage(error)
            text = take_message(llvm.CreateMessage(message))
            llvm.DisposeErrorMessage(message)
            raise HotpaveError(f"LLVM cannot run '{pipeline}': {text}")

    def _list(self, first: Callable[..., int], following: Callable[..., int]) -> list[Any]:
        values = []
        handle = first(self.handle)
        while handle:
            values.append(self.context.value(handle))
            handle = following(handle)
        return values
