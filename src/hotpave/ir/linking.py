"""Adds one module to another."""

from hotpave.ir.api import ffi, llvm, take_message
from hotpave.ir.module import Module
from hotpave.ir.values import Global


def link_into(module: Module, content: bytes) -> list[Global]:
    """Returns the definitions that the bitcode or IR text brought. The module must not declare any of them."""
    before = set(module.globals)
    source, message = ffi.new("ref *"), ffi.new("ref *")
    buffer = llvm.CreateMemoryBufferWithMemoryRangeCopy(content, len(content), b"runtime")
    failed = llvm.ParseIRInContext2(module.context.handle, buffer, source, message)
    llvm.DisposeMemoryBuffer(buffer)
    assert not failed, take_message(message[0])
    failed = llvm.LinkModules2(module.handle, source[0])
    assert not failed, "the modules cannot be linked"
    return [each for each in module.globals if each not in before and not each.is_declaration]
