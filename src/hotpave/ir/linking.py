"""Adds one module to another."""

from hotpave.ir.api import ffi, llvm, take_message
from hotpave.ir.module import Module
from hotpave.ir.values import Global


def link_into(module: Module, content: bytes, prefix: str) -> list[Global]:
    """Returns the definitions that the bitcode or IR text brought.

    Their names get the prefix first, so that none takes the place of a symbol of the module.
    """
    before = set(module.globals)
    source, message = ffi.new("ref *"), ffi.new("ref *")
    buffer = llvm.CreateMemoryBufferWithMemoryRangeCopy(content, len(content), b"runtime")
    failed = llvm.ParseIRInContext2(module.context.handle, buffer, source, message)
    llvm.DisposeMemoryBuffer(buffer)
    assert not failed, take_message(message[0])
    incoming = Module(module.context)
    incoming.handle = source[0]
    for each in incoming.globals:
        if each.linkage == "appending":
            # Linking makes a new list, such as that of the constructors, in the place of the module's own.
            if own := module.find_variable(each.name):
                del module.context.values[own.handle]
        elif not each.is_declaration:
            each.name = prefix + each.name
        # Linking frees it.
        del module.context.values[each.handle]
    failed = llvm.LinkModules2(module.handle, source[0])
    assert not failed, "the modules cannot be linked"
    new = (each for each in module.globals if each not in before)
    return [each for each in new if not each.is_declaration and each.linkage != "appending"]
