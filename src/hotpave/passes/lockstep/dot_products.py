"""Dot products in straight-line code, as unrolling leaves them: sums of products of neighbouring elements."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from hotpave.analysis.aliasing import may_load_later
from hotpave.analysis.expressions import Term, back_substitute, operation_of
from hotpave.analysis.linear import Linear, linear
from hotpave.analysis.loops import Loop
from hotpave.analysis.ranges import Range
from hotpave.ir import Block, Call, Instruction, Value
from hotpave.passes.lockstep.products import FACTOR_BITS, Product, as_product
from hotpave.passes.lockstep.reductions import is_lanewise, lane_operands

FEWEST_LANES = 8
_DEPTH_LIMIT = 6


class Pack(NamedTuple):
    """How to get some scalars into the lanes of a vector."""

    kind: Literal["same", "fixed", "rising", "falling", "operation"]
    """Fixed values are constants or come from before the loop. Loads rise or fall in address."""
    values: tuple[Value, ...]
    operands: tuple["Pack", ...] = ()

    @property
    def loads(self) -> list[Instruction]:
        own = (
            [v for v in self.values if isinstance(v, Instruction)]
            if self.kind in ("rising", "falling")
            else []
        )
        return own + [load for operand in self.operands for load in operand.loads]


class Chunk(NamedTuple):
    """The products that one multiply-add computes."""

    products: tuple[Product, ...]
    left: Pack
    right: Pack


@dataclass(frozen=True)
class DotProduct:
    """`root` is `scale` times the sum of the chunks, plus the rest."""

    root: Instruction
    scale: int
    chunks: list[Chunk]
    rest: list[Term]

    @property
    def products(self) -> list[Product]:
        return [product for chunk in self.chunks for product in chunk.products]

    @property
    def range(self) -> Range:
        return Range(sum(p.range.low for p in self.products), sum(p.range.high for p in self.products))

    @property
    def site(self) -> int | None:
        return min(
            filter(None, (load.site for chunk in self.chunks for load in chunk.left.loads)), default=None
        )


class _Member(NamedTuple):
    offset: int
    product: Product
    term: Term


def dot_products(block: Block, loop: Loop | None, most_lanes: int) -> Iterator[DotProduct]:
    """`loop` is the innermost one around the block."""

    def is_inner(value: Instruction) -> bool:
        users = value.users
        return value.block is block and len(users) == 1 and users[0].block is block and _is_sum(users[0])

    for root in block.instructions:
        if _is_sum(root) and not is_inner(root) and root.users:
            terms = back_substitute(root, is_inner).terms
            if len(terms) >= FEWEST_LANES and (found := _dot_product(root, terms, loop, most_lanes)):
                yield found


def _is_sum(value: Value) -> bool:
    return operation_of(value) == "add" and value.type.is_integer and value.type.bits in (32, 64)


def _dot_product(
    root: Instruction, terms: list[Term], loop: Loop | None, most_lanes: int
) -> DotProduct | None:
    arrays: dict[tuple[Linear, int, int], dict[Term, _Member]] = {}
    for term in terms:
        for product in _orientations(term):
            if load := _first_load(product.left, root.block):
                address = linear(load.address)
                members = arrays.setdefault((address - address.constant, load.type.size, product.scale), {})
                member = _Member(address.constant, product, term)
                members[term] = min(members.get(term, member), member, key=lambda each: each.offset)
    if not arrays:
        return None
    (_, size, scale), members = max(arrays.items(), key=lambda pair: len(pair[1]))
    pending, chunks, used = sorted(members.values(), key=lambda member: member.offset), [], set()
    while len(pending) >= FEWEST_LANES:
        for lanes in (lanes for lanes in (32, 16, FEWEST_LANES) if lanes <= min(most_lanes, len(pending))):
            consecutive = pending[lanes - 1].offset - pending[0].offset == (lanes - 1) * size
            if consecutive and (chunk := _chunk(root, [member.product for member in pending[:lanes]], loop)):
                chunks.append(chunk)
                used |= {member.term for member in pending[:lanes]}
                pending = pending[lanes:]
                break
        else:
            pending = pending[1:]
    return DotProduct(root, scale, chunks, [term for term in terms if term not in used]) if chunks else None


def _orientations(term: Term) -> list[Product]:
    """The term as a product with either factor on the left. Constants become the right factor."""
    if not (product := as_product(term.value)):
        return []
    left, right, scale = product.left, product.right, product.scale * term.factor
    if right.integer is None:
        return [Product(left, right, scale), Product(right, left, scale)]
    weight = right.integer * scale
    return (
        [Product(left, left.context.i16.constant(weight))] if Range(weight, weight).fits(FACTOR_BITS) else []
    )


def _first_load(value: Value, block: Block, depth: int = _DEPTH_LIMIT) -> Instruction | None:
    if not isinstance(value, Instruction) or value.block is not block or not depth:
        return None
    if value.opcode == "load":
        return value
    loads = (_first_load(operand, block, depth - 1) for operand in lane_operands(value))
    return next(filter(None, loads), None) if is_lanewise(value) else None


def _chunk(root: Instruction, products: list[Product], loop: Loop | None) -> Chunk | None:
    left = _pack([product.left for product in products], root.block, loop)
    right = _pack([product.right for product in products], root.block, loop)
    if not left or not right or not _may_load_at(root, left.loads + right.loads):
        return None
    return Chunk(tuple(products), left, right)


def _pack(values: Sequence[Value], block: Block, loop: Loop | None, depth: int = _DEPTH_LIMIT) -> Pack | None:
    first, lanes = values[0], tuple(values)
    if not all(value.type.is_integer for value in values):
        return None
    if all(value is first for value in values):
        return Pack("same", lanes)
    if all(value.integer is not None or (loop and value not in loop) for value in values):
        return Pack("fixed", lanes)
    instructions = [value for value in values if isinstance(value, Instruction) and value.block is block]
    if len(instructions) < len(values) or not depth or len({_shape(each) for each in instructions}) > 1:
        return None
    if first.opcode == "load":
        return _pack_loads(instructions)
    if not all(map(is_lanewise, instructions)):
        return None
    columns = zip(*(lane_operands(each) for each in instructions), strict=True)
    operands = [_pack(column, block, loop, depth - 1) for column in columns]
    return Pack("operation", lanes, tuple(filter(None, operands))) if all(operands) else None


def _shape(instruction: Instruction) -> tuple[object, ...]:
    detail = instruction.callee if isinstance(instruction, Call) else None
    predicate = instruction.predicate if instruction.opcode == "icmp" else None
    return (
        instruction.opcode,
        instruction.type,
        detail,
        predicate,
        *(each.type for each in instruction.operands),
    )


def _pack_loads(loads: list[Instruction]) -> Pack | None:
    kind = loads[0].type
    if not all(load.is_plain_access for load in loads) or kind.bits != 8 * kind.stride:
        return None
    steps = {(linear(b.address) - linear(a.address)).number for a, b in pairwise(loads)}
    if steps in ({kind.size}, {-kind.size}):
        return Pack("rising" if kind.size in steps else "falling", tuple(loads))
    return None


def _may_load_at(root: Instruction, loads: list[Instruction]) -> bool:
    """Whether the loads would read the same just before the root."""
    body = root.block.instructions
    return all(may_load_later(load, body[body.index(load) : body.index(root)]) for load in loads)
