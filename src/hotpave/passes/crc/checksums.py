"""Checksums: counted loops in which each bit of the new state is the xor of bits of the old state and of a block.

    state = A * state + B * block

That is what a CRC is, whether it takes a bit, a byte or several words at a time. If a polynomial m has
m(A) * B = 0, then the blocks, read as a polynomial's coefficients, leave the state that their remainder modulo m does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import lcm
from typing import NamedTuple

from hotpave.analysis.aliasing import is_dereferenceable
from hotpave.analysis.effects import has_side_effects, is_movable, may_read
from hotpave.analysis.induction import Affine, CountedExit, Induction
from hotpave.analysis.linear import Linear
from hotpave.analysis.loop_body import LoopBody
from hotpave.analysis.loops import Loop
from hotpave.analysis.tables import Table
from hotpave.ir import Instruction, Phi, Value
from hotpave.passes.crc.bit_forms import BitForms, Form
from hotpave.passes.crc.gf2 import Basis, Matrix, annihilator, image, ones, remainder
from hotpave.passes.crc.standards import Standard
from hotpave.passes.definition import Refusal

COMPARED_BYTES = 32
_DEGREES = range(5, 73)
_LARGEST_BLOCK = 64
_MOST_STATE_BITS = 512
_LARGEST_BODY = 1000
_SPARE_DEGREES = 24
# A load must not follow so closely on the stores that it reads that it has to wait for them.
_NEAREST_ALIGNED, _NEAREST_UNALIGNED = 4, 10


class Expected(NamedTuple):
    """What a table that may change must hold. All of it can be read."""

    start: Linear
    entries: list[Value]


@dataclass(frozen=True)
class Checksum:
    loop: Loop
    count: CountedExit
    counters: dict[Phi, Linear]
    """The loop's induction variables, with their steps."""
    state: list[Phi]
    block: Affine
    """The address of an iteration's block of input. Its stride is the block's size."""
    loads: dict[Instruction, int]
    """The loads of the block, with their offsets in it."""
    stores: list[Instruction]
    """The stores to fixed places, as in `file->crc = ...`."""
    arithmetic: set[Instruction]
    """The instructions that compute from the state and the block alone."""
    lookups: dict[Instruction, tuple[Table, Value]]
    expected: Expected | None
    polynomial: int
    seeds: Sequence[int]
    """For each bit of the state, the bits of the first blocks that have the same effect."""

    @property
    def size(self) -> int:
        return self.block.step.constant


class Folding(NamedTuple):
    """Long division by a multiple of the polynomial, `width` bytes at a time. All lengths are in bytes."""

    width: int
    taps: list[int]
    """The distances after each byte of the quotient at which it is added."""
    unit: int
    """The least length that is a whole number both of blocks and of steps."""

    @property
    def rest(self) -> int:
        return -(-max(self.taps) // self.unit) * self.unit


def find_checksum(loop: Loop, standard: Standard | None = None) -> Checksum | None:
    """Recognizes a checksum in a loop with a preheader. None if the loop is nothing like one. Raises Refusal.

    Tables that may change are taken to be the standard's.
    """
    header, induction = loop.header, Induction(loop, assume=True)
    body, counts = header.instructions, induction.counted_exits()
    if len(loop.blocks) > 1 or len(body) > _LARGEST_BODY or not any(each.opcode == "xor" for each in body):
        return None
    counters = {phi: each.step for phi, each in LoopBody(loop).inductions.items()}
    state = [phi for phi in header.phis if phi not in counters]
    addresses = {
        e: at for e in body if e.opcode == "load" and (at := induction.affine(e.address)) and at.stride
    }
    if not state or not addresses or not all(phi.type.is_integer and phi.type.bits <= 64 for phi in state):
        return None
    block, loads = _block(addresses) or (None, {})
    bits = sum(phi.type.bits for phi in state)
    if not block or bits > _MOST_STATE_BITS:
        return None
    forms = BitForms(_unknowns(state, loads), body, standard)
    following = [forms.of(phi.value_from(header)) for phi in state]
    if not all(following):
        if any(each.opcode == "load" and each not in loads for each in body):
            raise Refusal("its state is not an xor of bits and of entries of constant, linear tables")
        return None
    stores = list(filter(has_side_effects, body))
    only_sums = _only_keeps_up_to_date(loop, stores, {*loads, *forms.lookups})
    if not only_sums or [each.test for each in counts] != [header.terminator.condition]:
        raise Refusal("it does more than sum up a known number of bytes")
    rows = [row for form in following for row in form or ()]
    constant, *columns = _columns(rows, 1 + bits + 8 * block.step.constant)
    polynomial = annihilator(columns[:bits], columns[bits:], _DEGREES[-1]) or 0
    seeds = _seeds(columns[:bits], columns[bits:])
    # Without a constant term, the loop would forget its earlier blocks.
    if constant or polynomial.bit_length() - 1 not in _DEGREES or not polynomial & 1 or not seeds:
        return None
    expected = _expected(forms.assumed)
    if standard and (not expected or polynomial != standard.divisor):
        return None
    arithmetic = set(filter(forms.of, body))
    return Checksum(
        loop,
        counts[0],
        counters,
        state,
        block,
        loads,
        stores,
        arithmetic,
        forms.lookups,
        expected,
        polynomial,
        seeds,
    )


def _only_keeps_up_to_date(loop: Loop, effects: list[Instruction], known: set[Instruction]) -> bool:
    """Whether the last iteration overwrites all that the others store, and only the known loads could see that."""
    if not all(each.opcode == "store" and is_movable(each) and each.address not in loop for each in effects):
        return False
    return not effects or all(each in known for each in loop.instructions if may_read(each))


def _expected(assumed: dict[Linear, Value]) -> Expected | None:
    if not assumed:
        return None
    start = min(assumed, key=lambda address: address.constant)
    kind, base = assumed[start].type, start.base
    entries = [assumed.get(start + number * kind.size) for number in range(len(assumed))]
    size = len(entries) * kind.size
    if not base or size % COMPARED_BYTES or not is_dereferenceable(base, start.constant + size):
        return None
    whole = [entry for entry in entries if entry and entry.type == kind]
    return Expected(start, whole) if len(whole) == len(entries) else None


def _block(addresses: dict[Instruction, Affine]) -> tuple[Affine, dict[Instruction, int]] | None:
    """The block and its loads, if each iteration reads all of its block, as the division will."""
    first = min(addresses.values(), key=lambda address: address.start.constant)
    size = first.stride or 0
    loads = {load: (address.start - first.start).constant for load, address in addresses.items()}
    read = {at + byte for load, at in loads.items() for byte in range(load.type.size)}
    alike = all(
        (each.start.terms, each.step) == (first.start.terms, first.step) for each in addresses.values()
    )
    ordinary = all(is_movable(load) and load.type.is_integer for load in loads)
    if not (alike and ordinary and 0 < size <= _LARGEST_BLOCK and read == set(range(size))):
        return None
    assumptions = dict.fromkeys(each for address in addresses.values() for each in address.assumptions)
    return Affine(first.start, first.step, tuple(assumptions)), loads


def _unknowns(state: list[Phi], loads: dict[Instruction, int]) -> dict[Value, Form]:
    """Numbers the unknown bits.

    The bits of the state come first, and then those of the block, on a little-endian machine.
    """
    *firsts, block = accumulate((phi.type.bits for phi in state), initial=1)
    places = [*zip(state, firsts, strict=True), *((load, block + 8 * at) for load, at in loads.items())]
    return {value: [1 << first + bit for bit in range(value.type.bits)] for value, first in places}


def _columns(rows: list[int], count: int) -> list[int]:
    columns = [0] * count
    for number, row in enumerate(rows):
        for place in ones(row):
            columns[place] |= 1 << number
    return columns


def _seeds(transition: Matrix, inputs: Matrix) -> list[int] | None:
    """Compares the effects after enough blocks to hold a word. Mostly one bit stands for one."""
    effects, wanted = list(inputs), list(transition)
    while len(effects) < 64:
        effects = [*(image(transition, each) for each in effects[: len(inputs)]), *effects]
        wanted = [image(transition, each) for each in wanted]
    span, single = Basis(effects), {effect: 1 << place for place, effect in enumerate(effects) if effect}
    seeds = [single.get(each) or span.parts_of(each) for each in wanted]
    return None if None in seeds else [each or 0 for each in seeds]


def plan_folding(checksum: Checksum, width: int) -> Folding:
    """Chooses the multiple of the polynomial to divide by.

    Squaring a polynomial doubles its exponents, so its coefficients may lie any power of two blocks apart.
    """
    spacing, divisor = checksum.size, checksum.polynomial
    while spacing < width:
        spacing *= 2
    nearest = max(width * (_NEAREST_UNALIGNED if spacing % width else _NEAREST_ALIGNED), 2 * _LARGEST_BLOCK)
    gap, least = -(-nearest // spacing), divisor.bit_length() - 1
    tops = [
        1 << degree | second
        for degree in range(least + gap - 1, least + gap + _SPARE_DEGREES)
        for second in (0, *(1 << each for each in range(least, degree - gap + 1)))
    ]
    multiples = (top ^ remainder(top, divisor) for top in tops)
    best = min(multiples, key=lambda multiple: multiple.bit_count() + multiple.bit_length() / 6)
    *lower, degree = ones(best)
    return Folding(width, [(degree - each) * spacing for each in lower], lcm(checksum.size, width))
