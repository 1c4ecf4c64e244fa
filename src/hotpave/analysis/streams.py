"""Streams: addresses at constant distances from each other, and the windows through which they are read early.

`a[i]` and `a[i + 1]` are neighbours only if `i + 1` does not wrap, which is in doubt for an unsigned index or
for one that is masked to fit a ring buffer. Such an index is kept whole, so that a guard needs one comparison.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from hotpave.analysis.cpu import protection_granule
from hotpave.analysis.induction import Induction
from hotpave.analysis.linear import Decomposer, Linear, NoWrap, Term
from hotpave.ir import Function, Instruction, Value

_NARROWEST_MASK = 6
# The guard of a wider window would fail too often.
_WIDEST_WINDOW = 256


class NarrowIndex(NamedTuple):
    """A narrow integer without its constant part."""

    form: Linear
    bits: int
    signed: bool


class Index(NamedTuple):
    value: Value
    constant: int
    scale: int


@dataclass(frozen=True)
class Position:
    """`rest + constant` plus each index, scaled."""

    rest: Linear
    constant: int
    indices: dict[NarrowIndex, Index]

    @property
    def stream(self) -> object:
        return self.rest, frozenset((counter, index.scale) for counter, index in self.indices.items())

    @property
    def offset(self) -> int:
        """The position's distance from the origin of its stream, if no index wraps on the way."""
        return self.constant + sum(index.constant * index.scale for index in self.indices.values())


@dataclass(frozen=True)
class Window:
    """The bytes from `low` up to but not including `high`, counted from the address of `anchor`.

    They include one that the original certainly reads, so all can be read if they lie in one granule.
    """

    anchor: Instruction
    position: Position
    low: int
    high: int
    assumptions: tuple[NoWrap, ...]

    def fits(self, function: Function) -> bool:
        return self.high - self.low <= min(protection_granule(function), _WIDEST_WINDOW)


def locate(forms: Decomposer, address: Value) -> Position:
    form = forms.exact(address)
    rest: dict[Term, int] = {}
    indices: dict[NarrowIndex, Index] = {}
    for term, scale in form.terms.items():
        narrow = _narrow(forms, term)
        if narrow and narrow[0] not in indices:
            indices[narrow[0]] = Index(term.value, narrow[1], scale)
        else:
            rest[term] = scale
    return Position(Linear(rest), form.constant, indices)


def _narrow(forms: Decomposer, term: Term) -> tuple[NarrowIndex, int] | None:
    value, signed, bits = term.value, term.signed, term.value.type.bits
    mask = (value.operands[1].integer or 0) if value.opcode == "and" else 0
    if mask > 0 and not mask & mask + 1 and mask.bit_length() >= _NARROWEST_MASK:
        value, signed, bits = value.operands[0], False, mask.bit_length()
    if bits >= 64:
        return None
    form, half = forms.modular(value), 1 << bits - 1
    return NarrowIndex(Linear(form.terms), bits, signed), (form.constant + half) % (2 * half) - half


def stride(induction: Induction, position: Position) -> tuple[int, dict[NarrowIndex, int]] | None:
    """The bytes that a position moves in each iteration, and the steps of those of its indices that may wrap."""
    rest = induction.evolve(position.rest)
    if not rest or rest.stride is None:
        return None
    total, wrapping = rest.stride, {}
    for counter, index in position.indices.items():
        exact = induction.affine(index.value, signed=counter.signed)
        evolution = exact or induction.evolve(counter.form, counter.bits)
        if not evolution or evolution.stride is None:
            return None
        total += evolution.stride * index.scale
        if not exact and evolution.stride:
            wrapping[counter] = evolution.stride
    return total, wrapping


def no_wrap(
    anchor: Position, members: Iterable[Position], steps: dict[NarrowIndex, int], iterations: range = range(1)
) -> tuple[NoWrap, ...]:
    """What keeps the members at their distances from the anchor, in these iterations counted from this one."""
    found, others = [], list(members)
    for counter, index in anchor.indices.items():
        apart = [0, *(member.indices[counter].constant - index.constant for member in others)]
        moved = [steps.get(counter, 0) * iteration for iteration in (iterations[0], iterations[-1])]
        down, up = min(apart) + min(moved), max(apart) + max(moved)
        if down or up:
            lowest = Linear({Term(index.value, counter.signed): 1}, down)
            found.append(NoWrap(lowest, counter.bits, counter.signed, up - down))
    return tuple(found)
