"""Finds a loop's linear recurrences: variables whose next values are `A * variables + b`.

A and b may be anything that the iteration computes without the variables. One system holds all the variables
that feed each other, such as a sum and the sum of its running values.
"""

from dataclasses import dataclass, field

from hotpave.analysis.bitmaps import BitMap
from hotpave.analysis.bundles import CASTS
from hotpave.analysis.expressions import STRICT_FLOATS, may_reassociate
from hotpave.analysis.latency import latency
from hotpave.analysis.loop_body import LoopBody
from hotpave.analysis.loops import Loop
from hotpave.analysis.ranges import value_range
from hotpave.ir import Instruction, Phi, Value
from hotpave.passes.recurrence.linearity import Algebra, Summand, as_remainder, low_mask_bits, parts_of

_MOST_VARIABLES = 8
# The product of two residues must fit in 64 bits.
_LARGEST_MODULUS = (1 << 32) - 1
# With more, the powers of the map soon involve every bit, and cost more than the steps that they replace.
_MOST_SHIFTS = 2


class _Misfit(Exception):
    def __init__(self, variable: Phi, reason: str) -> None:
        self.variable, self.reason = variable, reason


@dataclass
class Recurrence:
    algebra: Algebra
    updates: dict[Phi, Value]
    """Each variable, and its value in the next iteration."""
    links: dict[Instruction, list[Summand]] = field(default_factory=dict)
    """The instructions between the two, in order. A phi or select that chooses among values has no parts."""
    modulus: int = 0
    """The modulus, in the algebra of residues. Each variable must start below it."""
    bits: int = 0
    """How many low bits hold the value, in the algebra of words. The others only extend it."""

    def carries(self, value: Value) -> bool:
        return value in self.updates or value in self.links

    @property
    def chooses(self) -> bool:
        return not all(self.links.values())

    @property
    def factors(self) -> list[int | Value | BitMap]:
        """What the variables are multiplied by on their way."""
        return [part.factor for parts in self.links.values() for part in parts if self.carries(part.operand)]

    def delays(self) -> dict[Value, dict[Phi, int]]:
        """For each link, how many cycles it comes after each variable that it depends on."""
        delays: dict[Value, dict[Phi, int]] = {variable: {variable: 0} for variable in self.updates}
        for link in self.links:
            own = delays[link] = {}
            for operand in link.operands:
                for variable, delay in delays.get(operand, {}).items():
                    own[variable] = max(own.get(variable, 0), delay + latency(link))
        return delays

    @property
    def period(self) -> int:
        """About how many cycles a step takes."""
        delays = self.delays()
        return max(delays[update].get(variable, 1) for variable, update in self.updates.items())

    @property
    def only_accumulates(self) -> bool:
        """Whether each variable is a plain sum, which needs no more than accumulator expansion."""
        if self.modulus or any(factor != 1 for factor in self.factors):
            return False
        delays = self.delays()
        return all(list(delays[update]) == [variable] for variable, update in self.updates.items())


def find_recurrences(loop: Loop) -> tuple[list[Recurrence], list[str]]:
    """The systems, and why other variables are in none. The loop has one entry and one latch."""
    body = LoopBody(loop)
    waiting = {
        phi: body.following(phi)
        for phi in loop.header.phis
        if (phi.type.is_integer and phi.type.bits > 1 and phi not in body.inductions) or phi.type.is_float
    }
    found, refusals = [], []
    while waiting:
        first = next(iter(waiting))
        attempts = [_largest_system(loop, algebra, first, waiting) for algebra in _algebras(first, waiting)]
        if system := next((each for each in attempts if isinstance(each, Recurrence)), None):
            found.append(system)
        elif waiting[first] in body.dependents([first], across=False):
            refusals.append(str(attempts[0]))
        for variable in system.updates if system else [first]:
            del waiting[variable]
    return found, refusals


def upper_bound(value: Value) -> int:
    """The most that an integer can be, read as unsigned."""
    if value.opcode == "urem" and (modulus := value.operands[1].unsigned):
        return modulus - 1
    low, high = value_range(value)
    return high if low >= 0 else (1 << value.type.bits) - 1


def _algebras(variable: Phi, updates: dict[Phi, Value]) -> list[Algebra]:
    if variable.type.is_float:
        return ["reals"]
    return ["residues"] if _modulus(updates[variable]) else ["words", "bits"]


def _modulus(update: Value) -> int:
    while update.opcode in CASTS:
        update = update.operands[0]
    remainder = as_remainder(update)
    return remainder.modulus if remainder else 0


def _largest_system(loop: Loop, algebra: Algebra, first: Phi, waiting: dict[Phi, Value]) -> Recurrence | str:
    """Starts from all the variables that are like the first, and leaves out those that do not fit."""
    modulus = _modulus(waiting[first])
    alike = [phi for phi in waiting if phi.type == first.type and _modulus(waiting[phi]) == modulus]
    updates = {phi: waiting[phi] for phi in alike[:_MOST_VARIABLES]}
    while True:
        try:
            return _system(loop, Recurrence(algebra, dict(updates), modulus=modulus))
        except _Misfit as refusal:
            if refusal.variable is not first:
                del updates[refusal.variable]
            elif len(updates) > 1:
                # What does not fit may be its use of another variable.
                updates.popitem()
            else:
                return refusal.reason


def _system(loop: Loop, system: Recurrence) -> Recurrence:
    dependents = LoopBody(loop).dependents(system.updates, across=False)
    links: dict[Value, list[Summand]] = {}
    for variable, update in reversed(system.updates.items()):
        if update not in dependents:
            raise _Misfit(variable, "it does not depend on earlier values")
        pending: list[Value] = [update]
        while pending:
            link = pending.pop()
            if link in dependents and link not in system.updates and link not in links:
                assert isinstance(link, Instruction)
                links[link] = _link(system, variable, link, dependents)
                pending += [part.operand for part in links[link]] or link.operands
    system.links = {each: links[each] for each in loop.instructions if each in links}
    # A cycle with two ways in is no inner loop, but its links are in no order either.
    if not system.links or next(reversed(system.links)) not in system.updates.values():
        raise _Misfit(next(reversed(system.updates)), "the variables are not computed in a straight order")
    check = {"words": _check_widths, "bits": _check_shifts, "residues": _check_bounds}.get(system.algebra)
    if check:
        check(system)
    return system


def _link(
    system: Recurrence, variable: Phi, link: Instruction, dependents: set[Instruction]
) -> list[Summand]:
    if link.type.kind == variable.type.kind:
        if parts := parts_of(system.algebra, link, dependents.__contains__):
            if not may_reassociate(link):
                raise _Misfit(variable, STRICT_FLOATS)
            return parts
        chooses = link.opcode == "phi" or (link.opcode == "select" and link.condition not in dependents)
        if chooses and system.algebra == "words":
            return []
    raise _Misfit(
        variable, f"a value that the loop carries passes through {link.opcode}, which is not linear"
    )


def _kept_bits(link: Value) -> int:
    mask = low_mask_bits(link) if isinstance(link, Instruction) else None
    return mask or (link.operands[0] if link.opcode in ("zext", "sext") else link).type.bits


def _check_widths(system: Recurrence) -> None:
    system.bits = min(_kept_bits(each) for each in (*system.updates, *system.links))
    for variable, update in reversed(system.updates.items()):
        if _kept_bits(update) != system.bits:
            raise _Misfit(variable, "the value that the loop carries mixes arithmetic of several widths")


def _check_shifts(system: Recurrence) -> None:
    distances: dict[Value, set[int]] = {variable: {0} for variable in system.updates}
    for link, parts in system.links.items():
        distances[link] = {
            (earlier + distance) % link.type.bits
            for operand, factor in parts
            for earlier in distances.get(operand, ())
            for distance, _ in (factor.masks if isinstance(factor, BitMap) else [(0, 0)])
        }
    for variable, update in reversed(system.updates.items()):
        if len(distances[update]) > _MOST_SHIFTS:
            raise _Misfit(variable, "its shifts mix the bits too thoroughly to be taken several at once")


def _check_bounds(system: Recurrence) -> None:
    """Refuses residues that may overflow. Variables that start below the modulus then stay below it."""
    last = next(reversed(system.updates))
    if not 1 < system.modulus <= min(_LARGEST_MODULUS, (1 << last.type.bits) - 1):
        raise _Misfit(last, "the modulus is too large")
    overflow = _Misfit(last, "the value may overflow or be negative before its remainder is taken")
    bounds: dict[Value, int] = dict.fromkeys(system.updates, system.modulus - 1)
    for link, parts in system.links.items():
        bound, limit = 0, 1 << min(link.type.bits, 64)
        for operand, factor in parts:
            assert isinstance(factor, int)
            bound += factor * (bounds[operand] if operand in bounds else upper_bound(operand))
        if link.opcode == "sext":
            limit = min(limit, 1 << link.operands[0].type.bits - 1)
        remainder = as_remainder(link)
        if bound >= limit or (
            remainder and (bound >= remainder.limit or remainder.modulus != system.modulus)
        ):
            raise overflow
        bounds[link] = system.modulus - 1 if remainder else bound
