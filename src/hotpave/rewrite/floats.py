"""Fixes how each `a * b + c` rounds, before a wider CPU or constant folding can decide otherwise.

Clang leaves that open in two ways: by a call of `llvm.fmuladd`, and under `-ffp-contract=fast` by the flag
`contract` on the multiplication and the addition.
"""

from hotpave.analysis.cpu import features
from hotpave.ir import Builder, Call, Function, Instruction, Module, Value

# LLVM turns some divisions into multiplications, which inherit their flags.
_CONTRACTIBLE = ("fadd", "fsub", "fmul", "fdiv")


def lower_multiply_adds(module: Module, *, inlined: bool, has_flags: bool = True) -> None:
    """Each multiply-add becomes what the function's own target would have made of it.

    What may be inlined into a function whose target fuses has to wait until the module is `inlined`. A caller
    that knows the module to have no `contract` flags can save the search for them.
    """
    calls = [call for each in module.functions if each.intrinsic == "fmuladd" for call in each.callers]
    flagged = [
        each for function in (module.definitions if has_flags else ()) for each in contractible(function)
    ]
    unfused = [each for each in (*calls, *flagged) if not _would_fuse(each)]
    for call in filter(_would_fuse, calls):
        call.callee = module.intrinsic("fma", call.type)
    waiting = set() if inlined else _called_by_fusing({each.function for each in unfused})
    for each in (each for each in unfused if each.function not in waiting):
        each.replace(_rounded_apart(each))


def contractible(function: Function) -> list[Instruction]:
    """The operations that may be fused, although the user's flags do not allow reassociation."""
    return [
        each
        for each in function.instructions
        if each.opcode in _CONTRACTIBLE and each.has("contract") and not each.has("reassoc")
    ]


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


def _would_fuse(operation: Instruction) -> bool:
    scalar = str(operation.type.scalar)
    if scalar == "half":
        return bool(features(operation.function) & {"fullfp16", "avx512fp16"})
    return scalar in ("float", "double") and _has_fma(operation.function)


def _rounded_apart(original: Instruction) -> Value:
    """The same arithmetic without `contract`. It is built anew, since the C API cannot take a flag away."""
    builder, flags = Builder(original), original.fast_math_without("contract")

    def compute(opcode: str, left: Value, right: Value) -> Value:
        result = builder.binary(opcode, left, right)
        if isinstance(result, Instruction):
            result.fast_math = flags
        return result

    if isinstance(original, Call):
        left, right, addend = original.arguments
        return compute("fadd", compute("fmul", left, right), addend)
    return compute(original.opcode, *original.operands)
