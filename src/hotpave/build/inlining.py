"""Keeps long-running functions out of their callers.

LLVM inlines a function that has one caller whatever its size, and before it has seen a profile. Whole phases of
a program then end up in one huge function, which is slow to compile and too seldom called to time well. So the
inlining of functions with loops is put off until their counts are known. Those whose calls run long stay apart,
and get the one thing that inlining would have given them: a copy for each set of constant arguments.
"""

from hotpave.analysis.aliasing import objects
from hotpave.analysis.cfg import ControlFlow
from hotpave.analysis.heat import function_heat
from hotpave.ir import Constant, Function, Instruction, Module, Value
from hotpave.ir.marks import DEFERRED
from hotpave.toolchain.compile import optimize

_LONG_CALL = 600
"""Instructions executed by one call, beside which the call itself costs nothing."""
_LARGE = 100
"""In instructions."""
_SMALL_OBJECT_BYTES = 128
_SPECIALIZE = ("-force-specialization", "-funcspec-on-address", "-funcspec-max-clones=4")


def defer_inlining(module: Module) -> None:
    # How a multiply-add that is still open rounds depends on whether its function is inlined now.
    rounding = {
        call.function for each in module.functions if each.intrinsic == "fmuladd" for call in each.callers
    }
    for function in module.definitions:
        if function not in rounding:
            _defer(function)


def _defer(function: Function) -> None:
    attributes = function.attributes
    if "noinline" in attributes or "alwaysinline" in attributes or function.linkage == "available_externally":
        return
    cfg = ControlFlow(function)
    if any(cfg.order[target] <= cfg.order[source] for source, target in cfg.edges):
        attributes.add("noinline")
        attributes.add(DEFERRED, "")


def resume_inlining(module: Module, *, but_long_calls: bool) -> None:
    """Leaves the decision to LLVM again, so that other files can import the functions."""
    for function in module.definitions:
        if DEFERRED in function.attributes and not (but_long_calls and _runs_long(function)):
            function.attributes.remove(DEFERRED, "noinline")


def keep_long_calls_apart(module: Module) -> Module:
    deferred = _take_deferred(module)
    apart = [function for function in deferred if _gains_little_inline(function)]
    _release([function for function in deferred if function not in apart])
    constant = [
        f for f in apart if any(isinstance(a, Constant) for call in f.callers for a in call.arguments)
    ]
    return _specialized(module, constant) if constant else module


def _take_deferred(module: Module) -> list[Function]:
    deferred = [function for function in module.definitions if DEFERRED in function.attributes]
    for function in deferred:
        function.attributes.remove(DEFERRED)
    return deferred


def _release(functions: list[Function]) -> None:
    for function in functions:
        function.attributes.remove("noinline")


def _runs_long(function: Function) -> bool:
    return function_heat(function) > _LONG_CALL * (function.entry_count or 0)


def _gains_little_inline(function: Function) -> bool:
    if not _runs_long(function):
        return False
    arguments = [argument for call in function.callers for argument in call.arguments]
    if not function.is_local and any(isinstance(argument, Constant) for argument in arguments):
        return False
    written = [index for index, each in enumerate(function.arguments) if "readonly" not in each.attributes]
    local = any(
        _is_small_local(a) for call in function.callers for i, a in enumerate(call.arguments) if i in written
    )
    return not local or len(function.instructions) >= _LARGE


def _is_small_local(argument: Value) -> bool:
    """Once the callee is inlined, such an object lives in registers."""
    slots = [each for each in objects(argument) if isinstance(each, Instruction) and each.opcode == "alloca"]
    return any(slot.allocated_type.stride <= _SMALL_OBJECT_BYTES for slot in slots)


def _specialized(module: Module, functions: list[Function]) -> Module:
    """LLVM's function specialization cannot be pointed at functions, but it skips those marked `noduplicate`."""
    others = [f for f in module.definitions if f not in functions and "noduplicate" not in f.attributes]
    for function in others:
        function.attributes.add("noduplicate")
    module = Module.parse(optimize(module.bitcode(), "ipsccp<func-spec>", *_SPECIALIZE))
    for name in [function.name for function in others]:
        if unmarked := module.find_function(name):
            unmarked.attributes.remove("noduplicate")
    return module
