"""Makes every exception that leaves a function pass through a `resume` in it."""

from collections.abc import Callable

from hotpave.ir.api import llvm
from hotpave.ir.attributes import WHOLE, Attributes
from hotpave.ir.builder import Builder
from hotpave.ir.function import Block, Function
from hotpave.ir.instructions import Call, Instruction


def resume_all_exceptions(function: Function, split_block: Callable[[Instruction, str], Block]) -> None:
    """The function must be as clang wrote it: later, a handler may count on the types that it has listed."""
    if "nounwind" in function.attributes:
        return
    for instruction in function.instructions:
        if instruction.opcode == "landingpad":
            llvm.SetCleanup(instruction.handle, 1)
    if throwing := [call for call in function.calls if _unwinds_past(call)]:
        pad = _add_cleanup(function)
        for call in throwing:
            _invoke(call, split_block(call.next, "returned"), pad)


def _unwinds_past(call: Call) -> bool:
    plain = call.opcode == "call" and not (call.must_be_tail or call.intrinsic or call.asm)
    return plain and not call.promises("nounwind")


def _add_cleanup(function: Function) -> Block:
    context, module = function.context, function.module
    if not llvm.HasPersonalityFn(function.handle):
        # Only functions with the same personality are inlined into each other.
        known = module.find_function("__gxx_personality_v0") or module.find_function("__gcc_personality_v0")
        personality = known or module.add_function(
            "__gcc_personality_v0", context.i32.function(variadic=True)
        )
        llvm.SetPersonalityFn(function.handle, personality.handle)
    builder = Builder(function.add_block("unwinding"))
    caught = builder._build(
        llvm.BuildLandingPad, context.struct([context.ptr, context.i32]).handle, 0, 0, b""
    )
    llvm.SetCleanup(caught.handle, 1)
    builder._build(llvm.BuildResume, caught.handle)
    return builder.block


def _invoke(call: Call, returned: Block, pad: Block) -> None:
    call.block.terminator.erase()
    arguments = [argument.handle for argument in call.arguments]
    invoke = Builder(call.block, like=call)._build(
        llvm.BuildInvoke2,
        *(call.signature.handle, call.callee.handle, arguments, len(arguments)),
        *(returned.handle, pad.handle, b""),
    )
    llvm.SetInstructionCallConv(invoke.handle, llvm.GetInstructionCallConv(call.handle))
    for index in (WHOLE, *range(len(arguments) + 1)):
        Attributes(invoke, index).copy_from(Attributes(call, index))
    call.replace(invoke)
