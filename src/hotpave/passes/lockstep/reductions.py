"""Loops that do nothing but combine the elements of arrays into a few accumulators.

The arrays may be read in either direction, the loop may have any number of exits that can be counted in advance,
and a sum may saturate or be tested for overflow, if that is rare.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from hotpave.analysis.aliasing import may_load_later
from hotpave.analysis.bundles import (
    INTEGER_OPERATIONS,
    SLOWER_OPERATIONS,
    Bundle,
    Bundler,
    Counting,
    Elements,
)
from hotpave.analysis.effects import has_side_effects, is_hint, may_not_return
from hotpave.analysis.expressions import Multiple, back_substitute, operation_of
from hotpave.analysis.induction import Affine, Induction
from hotpave.analysis.linear import linear
from hotpave.analysis.loop_body import LoopBody
from hotpave.analysis.loops import Loop
from hotpave.analysis.ranges import Range, value_range
from hotpave.analysis.secrecy import is_secret
from hotpave.ir import Block, Instruction, Phi, Value
from hotpave.passes.definition import Refusal
from hotpave.passes.lockstep.partial_sums import PartialSum, PartialSums

_LARGEST_LOOP = 300
_RARE = 0.002
_WIDEST_CHECKED_TERM = 40
_MOST_CHECKED_TERMS = 8


@dataclass(frozen=True)
class Reduction:
    phi: Phi
    operation: str
    terms: tuple[Multiple, ...]
    window: Range | None = None
    """The range, if any, that all partial sums must stay in for the reduction to be a plain sum."""


class ReductionLoop(Bundler):
    """An innermost loop with a preheader, whose iterations become the lanes of vectors. Raises Refusal."""

    operations = (*INTEGER_OPERATIONS, *SLOWER_OPERATIONS)
    depth_limit = 100

    def __init__(self, loop: Loop) -> None:
        super().__init__()
        if len(loop.latches) > 1 or len(loop.instructions) > _LARGEST_LOOP:
            raise Refusal("it is too large")
        path, checks = _usual_path(LoopBody(loop))
        self.loop, self._induction = loop, Induction(loop, assume=True)
        self.body = body = LoopBody(loop, path)
        self.counters, self.exits = body.inductions, body.counted
        self.joins: dict[Value, Value] = {phi: phi.value_from(a) for a, b in pairwise(path) for phi in b.phis}
        """The values of the phis outside the header, on the usual path."""
        others = [phi for phi in loop.header.phis if phi not in self.counters]
        self.elements: dict[Value, Affine] = {
            phi: at for phi in others if (at := _handed_on(phi, self._induction))
        }
        """The addresses of the loads, and of the phis that hand a loaded element to the next iteration."""
        accumulators = [phi for phi in others if phi not in self.elements]
        carried = body.dependents(accumulators, across=False)
        self.bets = [check for check in checks if check[0] not in carried]
        """Branch conditions on the elements alone, with the outcomes that they nearly always have."""
        self.reductions = _reductions(self, accumulators, carried, [c for c in checks if c[0] in carried])
        for value in (*(term.value for each in self.reductions for term in each.terms), *dict(self.bets)):
            self.lanes_of(value)
        if not self.elements:
            raise Refusal("it reads no array")

    def lanes_of(self, value: Value) -> Bundle:
        if bundle := self.bundle([value]):
            return bundle
        raise Refusal("it reads other memory than consecutive elements, or calls a function")

    def is_known(self, value: Value) -> bool:
        return value not in self.loop

    def step(self, loads: Sequence[Instruction], apart: int | None) -> int | None:
        if address := _array_address(loads[0], self._induction):
            self.elements[loads[0]] = address
        return address.stride if address else None

    def join(self, phi: Phi) -> Bundle | None:
        if phi in self.elements:
            return Elements((phi,), (), self.elements[phi].step.constant)
        if phi in self.counters:
            return Counting(phi)
        return self.bundle([self.joins[phi]]) if phi in self.joins else None

    def make(self, values: tuple[Value, ...]) -> Bundle | None:
        if not values[0].type.is_integer or values[0].type.bits > 64:
            raise Refusal("it computes with more than integers")
        return super().make(values)

    @property
    def is_checked(self) -> bool:
        return bool(self.bets) or any(reduction.window for reduction in self.reductions)

    @property
    def results(self) -> dict[Instruction, Phi]:
        """The accumulators' last values, if they are all that an unchecked loop's last iteration adds."""
        loop = self.loop
        busy = [block for block in loop.blocks if len(block.instructions) > 1]
        if self.is_checked or [source for source, _ in loop.exits] != busy[-1:]:
            return {}
        phis = {each.phi.value_from(loop.latches[0]): each.phi for each in self.reductions}
        used = [each for each in loop.instructions if any(user not in loop for user in each.users)]
        return {each: phis[each] for each in used} if all(each in phis for each in used) else {}

    @property
    def is_irregular(self) -> bool:
        """Whether the loop has several exits or reads backwards."""
        return len(self.exits) > 1 or any((address.stride or 0) < 0 for address in self.elements.values())


def _usual_path(body: LoopBody) -> tuple[list[Block], list[tuple[Value, bool]]]:
    """The blocks of an iteration in which nothing saturates, and the outcomes that lead along them."""
    loop, path, checks = body.loop, [body.loop.header], []
    while True:
        branch = path[-1].terminator
        staying = [block for block in branch.successors if block in loop]
        if branch.opcode != "br":
            raise Refusal("it has a switch, or a call that may throw")
        following = staying[0]
        if branch.condition and len(staying) == 2:
            weights = branch.weights or [1, 0]
            if min(weights) > _RARE * sum(weights):
                raise Refusal("it has a branch that goes both ways")
            following = staying[weights[1] > weights[0]]
            checks.append((branch.condition, following is staying[0]))
        elif path[-1] in body.side_exits:
            raise Refusal("its iterations cannot be counted in advance")
        if following in path:
            break
        path.append(following)
    # Elements are read ahead, which is safe only if no rare path can keep the original from reading them.
    leaves = any(source not in path for source, _ in loop.exits)
    if (
        following is not loop.header
        or not body.counted
        or leaves
        or any(map(may_not_return, loop.instructions))
    ):
        raise Refusal("it may end early")
    if any(has_side_effects(each) and not is_hint(each) for block in path for each in block):
        raise Refusal("it writes to memory")
    return path, checks


def _handed_on(phi: Phi, induction: Induction) -> Affine | None:
    """The address of the element that a phi hands to the next iteration.

    LLVM keeps `a[i]` in a phi to save the next iteration from loading `a[i - 1]`.
    """
    loop = induction.loop
    (preheader,) = loop.entries
    first, later = phi.value_from(preheader), phi.value_from(loop.latches[0])
    if (
        not isinstance(first, Instruction)
        or not isinstance(later, Instruction)
        or first.block is not preheader
    ):
        return None
    if not first.is_plain_access or later not in loop or not (address := _array_address(later, induction)):
        return None
    instructions = preheader.instructions
    if not may_load_later(first, instructions[instructions.index(first) :]):
        return None
    start = address.start - address.step
    return Affine(start, address.step, address.assumptions) if linear(first.address) == start else None


def _array_address(load: Instruction, induction: Induction) -> Affine | None:
    if (
        load.opcode != "load"
        or not load.is_plain_access
        or not induction.loop.runs_every_iteration(load.block)
    ):
        return None
    address = induction.affine(load.address)
    whole_bytes = load.type.is_integer and load.type.bits in (8, 16, 32, 64)
    return address if address and whole_bytes and abs(address.stride or 0) == load.type.size else None


def _reductions(
    found: ReductionLoop, phis: list[Phi], carried: set[Instruction], checks: list[tuple[Value, bool]]
) -> list[Reduction]:
    sums, tests = PartialSums(carried, found.joins), []
    for condition, outcome in checks:
        if not (ensuring := sums.ensuring(condition, outcome)):
            raise Refusal("it branches on more than the size of a sum")
        tests += ensuring
    reductions = []
    for phi in phis:
        result = phi.value_from(found.loop.latches[0])
        own = [test for test in tests if test.phi is phi]
        if (total := sums.of(result)) and total.phi is phi:
            reductions.append(_sum(total, own, result))
        elif not own and (other := _other_reduction(phi, result, carried)):
            reductions.append(other)
        else:
            raise Refusal("it carries a value that is no sum, minimum, maximum or bitwise combination")
    if not any(reduction.terms for reduction in reductions):
        raise Refusal("it accumulates nothing")
    return reductions


def _sum(total: PartialSum, tests: list[PartialSum], result: Value) -> Reduction:
    for test in tests:
        total = total.given(test)
    if total.is_plain:
        return Reduction(total.phi, "add", total.terms)
    # A loop that branches on its sum has already given that away.
    if not tests and is_secret(result):
        raise Refusal("it may be constant-time on purpose, and a range guard would branch on its data")
    small = all(value_range(term.value).fits(_WIDEST_CHECKED_TERM) for term in total.terms)
    bounded = small and len(total.terms) <= _MOST_CHECKED_TERMS and total.window.low < total.window.high
    if not bounded or not total.covers_tests:
        raise Refusal("its partial sums cannot be bounded")
    return Reduction(total.phi, "add", total.terms, total.window)


def _other_reduction(phi: Phi, result: Value, carried: set[Instruction]) -> Reduction | None:
    operation = operation_of(result)
    if not isinstance(result, Instruction) or not phi.type.is_integer or operation in (None, "add", "mul"):
        return None
    assert operation
    terms = back_substitute(result, lambda each: each in carried).terms
    if [term.value for term in terms if term.value in carried] != [phi]:
        return None
    return Reduction(phi, operation, tuple(term for term in terms if term.value is not phi))
