"""Fixes how each `a * b + c` rounds, before a wider CPU or constant folding can decide otherwise."""

from hotpave.analysis.cpu import features
from hotpave.ir import Builder, Call, Instruction, Module


def lower_multiply_adds(module: Module) -> None:
    """`llvm.fmuladd` becomes what the function's own target would have made of it."""
    for intrinsic in module.functions:
        if intrinsic.intrinsic == "fmuladd":
            for call in intrinsic.callers:
                if _would_fuse(call):
                    call.callee = module.intrinsic("fma", call.type)
                else:
                    _split(call)


def _would_fuse(call: Call) -> bool:
    has, scalar = features(call.function), str(call.type.scalar)
    if call.function.module.is_x86:
        return bool(has & {"fma", "fma4"}) and scalar in ("float", "double")
    return scalar in ("float", "double") or (scalar == "half" and "fullfp16" in has)


def _split(call: Call) -> None:
    builder = Builder(call)
    left, right, addend = call.arguments
    product = builder.binary("fmul", left, right)
    total = builder.binary("fadd", product, addend)
    for step in (product, total):
        if isinstance(step, Instruction):
            step.fast_math = call.fast_math
    call.replace(total)
