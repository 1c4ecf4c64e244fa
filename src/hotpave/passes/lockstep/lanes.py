"""Vector forms of scalar operations, and the multiply-add of 16-bit lanes."""

from collections.abc import Sequence

from hotpave.analysis.cpu import features, vector_bytes
from hotpave.analysis.expressions import EXTREMES
from hotpave.analysis.ranges import Range
from hotpave.ir import Builder, Call, Function, Instruction, Value
from hotpave.ir.metadata import Node
from hotpave.passes.lockstep.legality import CASTS, FLAGGED_INTRINSICS

_MULTIPLY_ADDS = {8: "x86.sse2.pmadd.wd", 16: "x86.avx2.pmadd.wd", 32: "x86.avx512.pmaddw.d.512"}


def allow_widest_vectors(function: Function) -> None:
    """Some CPUs prefer 256 bits, and LLVM then has no 512-bit registers unless a function asks for them."""
    if vector_bytes(function) == 64:
        function.attributes.add("min-legal-vector-width", "512")


def has_masks(function: Function) -> bool:
    """Whether vectors of every kind can be read and written in part."""
    return {"avx512bw", "avx512vl"} <= features(function)


def leave_alone(back_edge: Instruction) -> None:
    """Keeps LLVM from unrolling or vectorizing a loop that has only a few iterations."""
    context = back_edge.context
    whole = Node.of(context, ["llvm.loop.unroll.disable"])
    done = Node.of(context, ["llvm.loop.isvectorized", context.i32.constant(1)])
    back_edge.set_metadata("llvm.loop", Node.distinct(context, [whole, done]))


def lanewise(builder: Builder, like: Instruction, operands: Sequence[Value]) -> Value:
    """The operation on vectors. It promises nothing, since some lanes may be of no iteration at all."""
    if isinstance(like, Call):
        flags = [0] if like.intrinsic in FLAGGED_INTRINSICS else []
        return builder.intrinsic(like.intrinsic, [operands[0].type], *operands, *flags)
    if like.opcode in CASTS:
        return builder.cast(like.opcode, operands[0], like.type.vector(operands[0].type.lanes))
    if like.opcode == "icmp":
        return builder.icmp(like.predicate, operands[0], operands[1])
    if like.opcode == "fcmp":
        return builder.fcmp(like.predicate, operands[0], operands[1])
    if like.opcode == "fneg":
        flipped = builder.binary("xor", as_integers(builder, operands[0]), 1 << like.type.bits - 1)
        return builder.cast("bitcast", flipped, operands[0].type)
    if like.opcode == "select":
        return builder.select(operands[0], operands[1], operands[2])
    return (
        builder.freeze(operands[0])
        if like.opcode == "freeze"
        else builder.binary(like.opcode, operands[0], operands[1])
    )


def as_integers(builder: Builder, vector: Value) -> Value:
    kind = builder.context.integer(vector.type.element.bits).vector(vector.type.lanes)
    return builder.cast("ptrtoint" if vector.type.element.is_pointer else "bitcast", vector, kind)


def from_scalars(builder: Builder, scalars: Sequence[Value]) -> Value:
    vector = scalars[0].type.vector(len(scalars)).poison
    for lane, scalar in enumerate(scalars):
        vector = builder.insert(vector, scalar, lane)
    return vector


def any_lane(builder: Builder, mask: Value) -> Value:
    return builder.icmp("ne", builder.cast("bitcast", mask, builder.context.integer(mask.type.lanes)), 0)


def with_width(builder: Builder, vector: Value, bits: int, *, signed: bool = True) -> Value:
    return builder.resize(vector, builder.context.integer(bits).vector(vector.type.lanes), signed=signed)


def backwards(builder: Builder, vector: Value) -> Value:
    return builder.shuffle(vector, None, range(vector.type.lanes)[::-1])


def halves(builder: Builder, vector: Value) -> tuple[Value, Value]:
    lanes = range(vector.type.lanes)
    middle = len(lanes) // 2
    return builder.shuffle(vector, None, lanes[:middle]), builder.shuffle(vector, None, lanes[middle:])


def combine(builder: Builder, operation: str, left: Value, right: Value) -> Value:
    if operation in EXTREMES:
        return builder.intrinsic(operation, [left.type], left, right)
    return builder.binary(operation, left, right)


def combined(builder: Builder, operation: str, vector: Value) -> Value:
    """All lanes as one scalar."""
    return builder.intrinsic(f"vector.reduce.{operation}", [vector.type], vector)


def multiply_add(builder: Builder, left: Value, right: Value) -> Value:
    """From 16-bit lanes to half as many 32-bit lanes, each the sum of two products."""
    lanes = left.type.lanes
    if builder.function.module.is_x86 and lanes in _MULTIPLY_ADDS:
        return builder.intrinsic(_MULTIPLY_ADDS[lanes], [], left, right)
    products = builder.mul(with_width(builder, left, 32), with_width(builder, right, 32))
    return builder.add(*halves(builder, products))


def widened_pairs(builder: Builder, pairs: Value, product: Range) -> Value:
    """The result of `multiply_add` in half as many 64-bit lanes, without loss."""
    if product.low >= 0:
        return builder.add(*halves(builder, with_width(builder, pairs, 64, signed=False)))
    if product.fits(31):
        return builder.add(*halves(builder, with_width(builder, pairs, 64)))
    # Two products of -32768 and -32768 make 2**31, which does not fit 32 bits. Its negation does.
    return builder.sub(0, builder.add(*halves(builder, with_width(builder, builder.sub(0, pairs), 64))))
