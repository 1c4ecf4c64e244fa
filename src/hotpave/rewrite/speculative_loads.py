"""Loads that run before the original is sure to read their bytes, and the guard that keeps them from faulting.

Such a load may pass the end of its object. As an ordinary load it would be undefined behaviour, from which LLVM
concludes that earlier stores are dead, so it is inline assembly. Its address is a memory operand: with a register
operand the code generator would not know that it reads, and would move it across stores.
"""

from collections.abc import Callable, Sequence

from hotpave.analysis.cpu import features, protection_granule, vector_bytes
from hotpave.analysis.streams import Window
from hotpave.ir import Builder, Function, Type, Value
from hotpave.ir.asm_operands import set_pointee
from hotpave.ir.attributes import READS
from hotpave.rewrite.guard import no_wrap_checks

_X86 = {1: "movzbq", 2: "movzwq", 4: "movl", 8: "movq"}
_AARCH64 = {1: "ldrb", 2: "ldrh", 4: "ldr", 8: "ldr"}
_CAREFUL_LOADS = {"lvi-load-hardening", "seses", "strict-align"}


def speculation_obstacle(function: Function) -> str | None:
    module = function.module
    if not module.is_x86 and not module.triple.startswith("aarch64-"):
        return "loads can run early only on x86-64 and AArch64"
    # The code generator cannot look into assembly, so it would neither harden nor align these loads.
    if "speculative_load_hardening" in function.attributes or features(function) & _CAREFUL_LOADS:
        return "its flags ask for hardened or aligned loads"
    if not vector_bytes(function):
        return "the function may not use vector registers"
    # Assembly loses the segment of a `__seg_gs` pointer, whose offset also says nothing about pages.
    if any(each.opcode == "load" and each.address.type != each.context.ptr for each in function.instructions):
        return "the function reads from another address space"
    return None


def speculative_load(builder: Builder, kind: Type, address: Value) -> Value:
    """Reads a scalar, or a vector whose size is a power of two, at any alignment. The result is never poison."""
    if kind.scalar.is_pointer:
        word = builder.context.i64
        loaded = speculative_load(builder, word.vector(kind.lanes) if kind.is_vector else word, address)
        return builder.cast("inttoptr", loaded, kind)
    load = _vector if kind.is_vector and kind.size >= 8 else _word
    return builder.cast("bitcast", load(builder, kind.size, address), kind)


def _word(builder: Builder, size: int, address: Value) -> Value:
    context = builder.context
    if builder.function.module.is_x86:
        template, result = f"{_X86[size]} $1, $0", context.i32 if size == 4 else context.i64
    else:
        template, result = f"{_AARCH64[size]} ${{0:{'x' if size == 8 else 'w'}}}, $1", context.i64
    return builder.resize(_read(builder, template, "r", result, size, address), context.integer(8 * size))


def _vector(builder: Builder, size: int, address: Value) -> Value:
    byte, widest = builder.context.i8, min(vector_bytes(builder.function), 32)
    if size > widest:
        low, high = (_vector(builder, size // 2, builder.offset(address, at)) for at in (0, size // 2))
        return builder.shuffle(low, high, range(size))
    if not builder.function.module.is_x86:
        return _read(
            builder, f"ldr ${{0:{'d' if size == 8 else 'q'}}}, $1", "w", byte.vector(size), size, address
        )
    mnemonic = ("v" if widest > 16 else "") + ("movq" if size == 8 else "movdqu")
    loaded = _read(builder, f"{mnemonic} $1, $0", "x", byte.vector(max(size, 16)), size, address)
    return builder.shuffle(loaded, None, range(size)) if size == 8 else loaded


def _read(builder: Builder, template: str, register: str, result: Type, size: int, address: Value) -> Value:
    call = builder.asm(template, f"={register},*m", result, address, memory=READS)
    set_pointee(call, 0, builder.context.i8.array(size))
    return call


def within_granule(builder: Builder, low: Value, size: int) -> Value:
    """Whether `size` bytes from the address `low` on are all readable if one of them is."""
    granule = protection_granule(builder.function)
    if size > granule:
        return builder.context.i1.zero
    if size == 2:
        second = builder.resize(builder.offset(low, 1), builder.context.i32)
        return builder.icmp("ne", builder.and_(second, granule - 1), 0)
    place = builder.and_(builder.resize(low, builder.context.i32), granule - 1)
    return builder.icmp("ule", place, granule - size)


def window_checks(
    builder: Builder, windows: Sequence[Window], resolve: Callable[[Value], Value]
) -> list[Value]:
    """The tests that let the windows be read.

    `resolve` gives what stands for one of the original's values at the builder's place.
    """
    checks = no_wrap_checks(builder, (each for window in windows for each in window.assumptions), resolve)
    for window in windows:
        if window.low < 0 or window.high > window.anchor.alignment:
            low = builder.offset(resolve(window.anchor.address), window.low)
            checks.append(within_granule(builder, low, window.high - window.low))
    return checks


def readable_beside(builder: Builder, address: Value, size: int, witness: Value) -> tuple[Value, Value]:
    """An address at which `size` bytes, at most a granule, can be read, and whether it is `address`.

    It is if they lie in the same granule as `witness`, which must be readable.
    """
    word, granule = builder.context.i64, protection_granule(builder.function)
    start = builder.intrinsic("ptrmask", [witness.type, word], witness, -granule)
    within = builder.sub(builder.resize(address, word), builder.resize(start, word))
    is_near = builder.icmp("ule", within, granule - size)
    return builder.select(is_near, address, start), is_near
