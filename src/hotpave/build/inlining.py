"""Keeps long-running functions out of their callers.

LLVM inlines a function that has one caller whatever its size, and before it has seen a profile. Whole phases of
a program then end up in one huge function, which is slow to compile and too seldom called to time well. So the
inlining of functions with loops is put off until their counts are known.
"""

from hotpave.analysis.cfg import ControlFlow
from hotpave.analysis.heat import function_heat
from hotpave.ir import Function, Module

_DEFERRED = "hotpave-deferred"
_LEAST_SIZE = 100
_LONG_CALL = 600
"""Instructions executed by one call, beside which the call itself costs nothing."""


def defer_inlining(function: Function) -> None:
    attributes = function.attributes
    if "noinline" in attributes or "alwaysinline" in attributes or len(function.instructions) < _LEAST_SIZE:
        return
    cfg = ControlFlow(function)
    if any(cfg.order[target] <= cfg.order[source] for source, target in cfg.edges):
        attributes.add("noinline")
        attributes.add(_DEFERRED, "")


def resume_inlining(module: Module, *, keep_long_calls: bool) -> bool:
    """Says whether LLVM has any new call that ran to consider."""
    deferred = [function for function in module.definitions if _DEFERRED in function.attributes]
    released = [
        function for function in deferred if not (keep_long_calls and _gains_nothing_inline(function))
    ]
    for function in deferred:
        function.attributes.remove(_DEFERRED)
    for function in released:
        function.attributes.remove("noinline")
    return any(function.callers and function.entry_count != 0 for function in released)


def _gains_nothing_inline(function: Function) -> bool:
    constants = any(
        argument.integer is not None or isinstance(argument, Function)
        for call in function.callers
        for argument in call.arguments
    )
    return not constants and function_heat(function) > _LONG_CALL * (function.entry_count or 0)
