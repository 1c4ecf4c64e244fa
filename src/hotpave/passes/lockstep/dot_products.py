"""Dot products in straight-line code, as unrolling leaves them: sums of products of neighbouring elements."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from hotpave.analysis.aliasing import distance, may_load_later
from hotpave.analysis.bundles import (
    INTEGER_OPERATIONS,
    SLOWER_OPERATIONS,
    Bundle,
    Bundler,
    Scalars,
    elements_of,
    lane_operands,
)
from hotpave.analysis.expressions import Multiple, back_substitute, operation_of
from hotpave.analysis.linear import Linear, linear
from hotpave.analysis.loops import Loop
from hotpave.analysis.ranges import Range
from hotpave.ir import Block, Instruction, Value
from hotpave.passes.lockstep.products import FACTOR_BITS, Product, as_product

FEWEST_LANES = 8
_DEPTH_LIMIT = 6


class _Packer(Bundler):
    """Bundles the factors of one block. What does not change in the loop around it is known beforehand."""

    operations = (*INTEGER_OPERATIONS, *SLOWER_OPERATIONS)
    depth_limit = _DEPTH_LIMIT + 1

    def __init__(self, block: Block, loop: Loop | None) -> None:
        super().__init__()
        self._block, self._loop = block, loop

    def is_known(self, value: Value) -> bool:
        return value.integer is not None or bool(self._loop and value not in self._loop)

    def step(self, loads: Sequence[Instruction], apart: int | None) -> int | None:
        # No guard shows that an index does not wrap, so the distances must be proved.
        return apart if all(distance(*pair) == apart for pair in pairwise(loads)) else None

    def make(self, values: tuple[Value, ...]) -> Bundle | None:
        if not all(value.type.is_integer for value in values):
            return None
        if len(set(values)) == 1 or all(map(self.is_known, values)):
            # Only the factors themselves may differ in width, since each is narrowed on its own.
            return Scalars(values) if self._depth == 1 or len({each.type for each in values}) == 1 else None
        is_local = all(isinstance(value, Instruction) and value.block is self._block for value in values)
        return super().make(values) if is_local else None


class Chunk(NamedTuple):
    """The products that one multiply-add computes."""

    products: tuple[Product, ...]
    left: Bundle
    right: Bundle


@dataclass(frozen=True)
class DotProduct:
    """A sum of products: `root` is `scale` times the sum of the chunks, plus the rest."""

    root: Instruction
    scale: int
    chunks: list[Chunk]
    rest: list[Multiple]

    @property
    def products(self) -> list[Product]:
        return [product for chunk in self.chunks for product in chunk.products]

    @property
    def range(self) -> Range:
        return Range(sum(p.range.low for p in self.products), sum(p.range.high for p in self.products))

    @property
    def site(self) -> int | None:
        return min(
            filter(None, (load.site for chunk in self.chunks for load in loads_of(chunk.left))), default=None
        )


class _Member(NamedTuple):
    offset: int
    product: Product
    term: Multiple


def dot_products(block: Block, loop: Loop | None, most_lanes: int) -> Iterator[DotProduct]:
    """Yields the dot products of a block. `loop` is the innermost one around it."""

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
    root: Instruction, terms: list[Multiple], loop: Loop | None, most_lanes: int
) -> DotProduct | None:
    arrays: dict[tuple[Linear, int, int], dict[Multiple, _Member]] = {}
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


def _orientations(term: Multiple) -> list[Product]:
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
    return next(filter(None, loads), None) if value.operation in _Packer.operations else None


def _chunk(root: Instruction, products: list[Product], loop: Loop | None) -> Chunk | None:
    """The loads of a chunk move down to the root."""
    packer, body = _Packer(root.block, loop), root.block.instructions
    left, right = (
        packer.bundle([each.left for each in products]),
        packer.bundle([each.right for each in products]),
    )
    if not left or not right:
        return None
    movable = all(
        may_load_later(load, body[body.index(load) : body.index(root)]) for load in loads_of(left, right)
    )
    return Chunk(tuple(products), left, right) if movable else None


def loads_of(*bundles: Bundle) -> list[Instruction]:
    return [load for elements in elements_of(bundles) for load in elements.loads]
