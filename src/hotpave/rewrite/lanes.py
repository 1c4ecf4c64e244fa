"""Writes vector code: bundles, the vector forms of scalar operations, and the multiply-add of 16-bit lanes."""

from collections.abc import Iterable, Sequence
from functools import reduce

from hotpave.analysis.bundles import FLAGGED_INTRINSICS, Bundle, Operation, Scalars
from hotpave.analysis.cpu import vector_bytes
from hotpave.analysis.ranges import Range, runs_of
from hotpave.ir import Builder, Function, Instruction, Type, Value
from hotpave.ir.instructions import OPCODES
from hotpave.ir.metadata import Node

_MULTIPLY_ADDS = {8: "x86.sse2.pmadd.wd", 16: "x86.avx2.pmadd.wd", 32: "x86.avx512.pmaddw.d.512"}


def allow_widest_vectors(function: Function) -> None:
    """Asks for 512-bit registers.

    Some CPUs prefer 256 bits, and LLVM then has no 512-bit registers unless a function asks for them.
    """
    if vector_bytes(function) == 64:
        function.attributes.add("min-legal-vector-width", "512")


def leave_alone(back_edge: Instruction) -> None:
    """Keeps LLVM from unrolling or vectorizing a loop that has only a few iterations."""
    context = back_edge.context
    whole = Node.of(context, ["llvm.loop.unroll.disable"])
    done = Node.of(context, ["llvm.loop.isvectorized", context.i32.constant(1)])
    back_edge.set_metadata("llvm.loop", Node.distinct(context, [whole, done]))


class Vectorizer:
    """Writes the vector of each bundle once. Subclasses say where the vectors of the leaves come from."""

    def __init__(self, builder: Builder, count: int) -> None:
        self.builder, self.count = builder, count
        self.vectors: dict[Bundle, Value] = {}

    def vector(self, bundle: Bundle) -> Value:
        if bundle not in self.vectors:
            self.vectors[bundle] = self.write(bundle)
        return self.vectors[bundle]

    def write(self, bundle: Bundle) -> Value:
        if isinstance(bundle, Scalars):
            return self.builder.splat(bundle.values[0], self.count)
        assert isinstance(bundle, Operation)
        return lanewise(self.builder, bundle, [self.vector(each) for each in bundle.operands])


def lanewise(builder: Builder, operation: Operation, operands: Sequence[Value]) -> Value:
    """The operation on vectors. It promises nothing, since some lanes may be of no iteration at all."""
    name, first = operation.name, operands[0]
    if name in ("icmp", "fcmp"):
        return (builder.icmp if name == "icmp" else builder.fcmp)(operation.predicate, first, operands[1])
    if name in ("not", "freeze"):
        return builder.not_(first) if name == "not" else builder.freeze(first)
    if name == "select":
        return builder.select(first, operands[1], operands[2])
    if name == "fneg":
        flipped = builder.binary("xor", as_integers(builder, first), 1 << operation.result.bits - 1)
        return builder.cast("bitcast", flipped, first.type)
    if name not in OPCODES:
        flags = [0] if name in FLAGGED_INTRINSICS else []
        return builder.intrinsic(name.removeprefix("llvm."), [first.type], *operands, *flags)
    if len(operands) == 1:
        return builder.cast(name, first, operation.result.vector(first.type.lanes))
    return builder.binary(name, first, operands[1])


def load_lanes(builder: Builder, kind: Type, first: Value, stride: int, mask: Value | None = None) -> Value:
    """Loads consecutive elements, from the first lane's address up or down. The mask is in the order of memory."""
    lowest = builder.offset(first, min(stride, 0) * (kind.lanes - 1))
    if not mask:
        return ordered(builder, builder.load(kind, lowest), stride)
    return ordered(
        builder, builder.intrinsic("masked.load", [kind, first.type], lowest, mask, kind.zero), stride
    )


def lane_numbers(kind: Type, count: int, *, falling: bool = False) -> Value:
    return kind.vector(count).constants(list(range(count))[:: -1 if falling else 1])


def in_runs(builder: Builder, vector: Value, members: Iterable[int]) -> Value:
    """Tests each lane for being one of the numbers, with a comparison for each run of consecutive ones."""
    tests = [builder.icmp("ule", builder.sub(vector, run.start), len(run) - 1) for run in runs_of(members)]
    return reduce(builder.or_, tests, builder.context.i1.vector(vector.type.lanes).zero)


def as_integers(builder: Builder, vector: Value) -> Value:
    kind = builder.context.integer(vector.type.element.bits).vector(vector.type.lanes)
    return builder.cast("ptrtoint" if vector.type.element.is_pointer else "bitcast", vector, kind)


def from_scalars(builder: Builder, scalars: Sequence[Value], count: int = 0) -> Value:
    """Builds a vector from scalars. With a `count` of lanes, those beyond the scalars are poison."""
    vector = scalars[0].type.vector(count or len(scalars)).poison
    for lane, scalar in enumerate(scalars):
        vector = builder.insert(vector, scalar, lane)
    return vector


def any_lane(builder: Builder, mask: Value) -> Value:
    return builder.icmp("ne", builder.cast("bitcast", mask, builder.context.integer(mask.type.lanes)), 0)


def with_width(builder: Builder, vector: Value, bits: int, *, signed: bool = True) -> Value:
    return builder.resize(vector, builder.context.integer(bits).vector(vector.type.lanes), signed=signed)


def ordered(builder: Builder, vector: Value, stride: int) -> Value:
    """The vector as it is, or reversed if the stride is negative."""
    return vector if stride > 0 else builder.shuffle(vector, None, range(vector.type.lanes)[::-1])


def halves(builder: Builder, vector: Value) -> tuple[Value, Value]:
    lanes = range(vector.type.lanes)
    middle = len(lanes) // 2
    return builder.shuffle(vector, None, lanes[:middle]), builder.shuffle(vector, None, lanes[middle:])


def combined(builder: Builder, operation: str, vector: Value) -> Value:
    """Reduces all the lanes of a vector to one scalar."""
    return builder.intrinsic(f"vector.reduce.{operation}", [vector.type], vector)


def multiply_add(builder: Builder, left: Value, right: Value) -> Value:
    """Multiplies 16-bit lanes into half as many 32-bit lanes, each the sum of two products."""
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
