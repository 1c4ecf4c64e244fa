"""Reaches the thread's `errno`."""

from hotpave.ir import Builder, Instruction
from hotpave.rewrite.attributes import forget_inferences


def errno_address(builder: Builder) -> Instruction:
    """Computes the address of errno, as <errno.h> does in glibc and in musl."""
    module, signature = builder.function.module, builder.context.ptr.function()
    locate = module.find_function("__errno_location") or module.add_function("__errno_location", signature)
    call = builder.call(locate, signature=signature)
    for attribute in ("nounwind", "willreturn", "memory"):
        call.attributes.add(attribute)
    forget_inferences([builder.function])
    return call
