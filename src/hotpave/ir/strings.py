"""C strings as constants of a module."""

from hotpave.ir.api import encode
from hotpave.ir.module import Module
from hotpave.ir.values import Constant, Variable


def add_string(module: Module, text: str) -> Variable:
    content = [*encode(text), 0]
    kind = module.context.i8.array(len(content))
    string = module.add_variable("hotpave.string", kind)
    string.linkage, string.initializer, string.is_constant = "private", kind.constants(content), True
    return string


def read_string(string: Variable) -> str:
    array = string.initializer
    assert isinstance(array, Constant)
    elements = (array.element(index) for index in range(array.type.size - 1))
    return bytes(element.unsigned or 0 for element in elements if element).decode(errors="replace")
