"""Fixes how each `a * b + c` rounds, before a wider CPU or constant folding can decide otherwise."""

from hotpave.analysis.cpu import features
from hotpave.ir import Builder, Call, Function, Instruction, Module


def lower_multiply_adds(module: Module, *, inlined: bool) -> None:
    """`llvm.fmuladd` becomes what the function's own target would have made of it.

    What may be inlined into a function whose target fuses has to wait until the module is `inlined`.
    """
    calls = [call for each in module.functions if each.intrinsic == "fmuladd" for call in each.callers]
    waiting = (
        set() if inlined else _called_by_fusing({call.function for call in calls if not _would_fuse(call)})
    )
    for call in calls:
        if _would_fuse(call):
            call.callee = module.intrinsic("fma", call.type)
        elif call.function not in waiting:
            _split(call)


def _called_by_fusing(functions: set[Function]) -> set[Function]:
    if not functions:
        return set()
    pending = [each for each in next(iter(functions)).module.definitions if _has_fma(each)]
    reached = set(pending)
    while pending:
        callees = {call.callee for call in pending.pop().calls if isinstance(call.callee, Function)} - reached
        reached |= callees
        pending += callees
    return reached & functions


def _has_fma(function: Function) -> bool:
    return not function.module.is_x86 or bool(features(function) & {"fma", "fma4"})


def _would_fuse(call: Call) -> bool:
    scalar = str(call.type.scalar)
    if scalar == "half":
        return bool(features(call.function) & {"fullfp16", "avx512fp16"})
    return scalar in ("float", "double") and _has_fma(call.function)


def _split(call: Call) -> None:
    builder = Builder(call)
    left, right, addend = call.arguments
    product = builder.binary("fmul", left, right)
    total = builder.binary("fadd", product, addend)
    for step in (product, total):
        if isinstance(step, Instruction):
            step.fast_math = call.fast_math
    call.replace(total)
