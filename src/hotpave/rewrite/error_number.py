"""Reaches the thread's `errno`, and keeps LLVM from setting it where the source does not."""

from hotpave.ir import Builder, Constant, Instruction, Module
from hotpave.ir.marks import KEEPS_ERRNO
from hotpave.rewrite.attributes import forget_inferences

_GUARDED = [name + suffix for name in ("log", "log2", "log10", "fmod") for suffix in ("", "f", "l")]


def errno_address(builder: Builder) -> Instruction:
    """Computes the address of errno, as <errno.h> does in glibc and in musl."""
    module, signature = builder.function.module, builder.context.ptr.function()
    locate = module.find_function("__errno_location") or module.add_function("__errno_location", signature)
    call = builder.call(locate, signature=signature)
    for attribute in ("nounwind", "willreturn", "memory"):
        call.attributes.add(attribute)
    forget_inferences([builder.function])
    return call


def keep_libm_calls_guarded(module: Module) -> None:
    """Keeps the call in `if (x > 0) y = log(x)` behind its test.

    LLVM would conclude from the test that it sets no errno, and then move it before the test. A call whose
    arguments have become constants is given back to LLVM, to be folded.
    """
    callees = (each for each in map(module.find_function, _GUARDED) if each and each.is_declaration)
    for call in (call for callee in callees for call in callee.callers):
        if all(isinstance(each, Constant) for each in call.arguments):
            if KEEPS_ERRNO in call.attributes:
                call.attributes.remove("nobuiltin", KEEPS_ERRNO)
        elif not (call.promises("nobuiltin") or call.promises("strictfp")):
            call.attributes.add("nobuiltin")
            call.attributes.add(KEEPS_ERRNO, "")
