"""Dispatchers: a small function that keeps the original's symbol and address, and jumps to one of its clones."""

from collections.abc import Mapping

from hotpave.ir import Block, Builder, Function, Value
from hotpave.ir.attributes import INFERRED
from hotpave.model.recipe import LEVELS, Level

_BODY_ONLY = ("ssp", "sspstrong", "sspreq", "alwaysinline", "optnone", "cold", "hot")


def jump_to(block: Block, target: Value) -> None:
    """Ends the block with a call that passes the function's arguments on and leaves no frame behind."""
    function, builder = block.function, Builder(block)
    call = builder.forward(target)
    # LLVM overwrites arguments that are passed by value in memory when it is forced to reuse the frame.
    by_value = any("byval" in argument.attributes for argument in function.arguments)
    call.make_tail(must=function.value_type.is_variadic or not by_value)
    if function.value_type.is_variadic:
        function.attributes.add("thunk", "")
    builder.ret(call)


def declare_clone(function: Function, symbol: str) -> Function:
    clone = function.module.find_function(symbol) or function.declare_twin(symbol)
    clone.hide()
    return clone


def move_to_clone(function: Function, symbol: str) -> Function:
    """Renames a function and returns a declaration under its old name, which those who take its address get."""
    name, visibility = function.name, function.visibility
    recursion = [] if function.is_interposable else [c for c in function.callers if c.function is function]
    function.name = symbol
    original = function.declare_twin(name)
    original.visibility = visibility
    function.replace_uses(original)
    for call in recursion:
        call.callee = function
    function.leave_comdat()
    function.hide()
    return original


def start_dispatcher(declaration: Function, linkage: str) -> Block:
    declaration.linkage = linkage
    declaration.attributes.remove(*INFERRED, *_BODY_ONLY)
    return declaration.add_block("entry")


def dispatch_by_level(declaration: Function, linkage: str, symbols: Mapping[Level, str]) -> None:
    """Costs a compare and a jump on the widest level. No ifunc, so it works in static links and constructors."""
    block = start_dispatcher(declaration, linkage)
    byte = declaration.context.i8
    level = Builder(block).load(byte, declaration.module.runtime_variable("hotpave_cpu_level", byte))
    for wide in sorted(symbols, key=LEVELS.index, reverse=True)[:-1]:
        taken, following = declaration.add_block(wide), declaration.add_block("narrower")
        builder = Builder(block)
        builder.branch(builder.icmp("uge", level, LEVELS.index(wide)), taken, following, [20, 1])
        jump_to(taken, declare_clone(declaration, symbols[wide]))
        block = following
    jump_to(block, declare_clone(declaration, symbols["baseline"]))
