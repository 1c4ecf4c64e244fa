"""Lets linear recurrences advance several steps at once.

    h = h * m + x0                  t = (x0 * m + x1) * m**2 + (x2 * m + x3)
    h = h * m + x1        =>        h = h * m**4 + t
    h = h * m + x2
    h = h * m + x3

The loop is unrolled, and only the last line waits for the round before. In a counted loop that just wants the
final value, each step may get a lane of a vector instead.
"""

from collections.abc import Iterator, Sequence
from typing import Literal

from hotpave.analysis.cpu import vector_bytes
from hotpave.analysis.effects import has_side_effects
from hotpave.analysis.induction import CountedExit, Induction
from hotpave.analysis.invariants import may_be_secret
from hotpave.analysis.loops import Loop, Loops
from hotpave.ir import Function, Value
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change
from hotpave.passes.definition import Finding, Pass, Schema
from hotpave.passes.places import named_loops
from hotpave.passes.recurrence.lookahead import look_ahead, spread_over_lanes
from hotpave.passes.recurrence.recurrences import Recurrence, find_recurrences, upper_bound
from hotpave.passes.recurrence.rounds import LARGEST_BODY, simplify_loop, unroll_in_rounds
from hotpave.rewrite.dead import erase_dead_code
from hotpave.rewrite.unrolling import unrolling_obstacle
from hotpave.rewrite.versioning import version_loop

_MOST_LANES = 64
# A longer body takes so long to issue that it hides the recurrence.
_INSTRUCTIONS_A_CYCLE = 6


class _Schema(Schema):
    steps: Literal[2, 4, 8, 16] = 4
    vectors: Literal[0, 1, 2, 4] = 0


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    loops = Loops(function)
    for original in loops.innermost:
        site, size = original.site, len(original.instructions)
        if not site or size > LARGEST_BODY or unrolling_obstacle(original):
            continue
        count, trips = original.iterations, original.trips
        loop = simplify_loop(original)
        recurrences, refusals = _recurrences(loop)
        if not (chains := [each for each in recurrences if not each.only_accumulates]):
            yield from (Finding(site, obstacle=refusal) for refusal in refusals[:1])
            continue
        period = max(each.period for each in chains)
        saving = count * max(period - size / _INSTRUCTIONS_A_CYCLE / 2, 0)
        doubt = _doubt(count, trips, saving)
        if _fits_lanes(loop, recurrences) and trips >= 32:
            yield Finding(site, {"steps": 4, "vectors": 4 if trips >= 256 else 1}, count * period)
        longest = 16 if any(each.modulus for each in chains) else 8
        offers = [steps for steps in (longest, longest // 2, 4) if trips >= 2 * steps and steps * size <= 400]
        for steps in list(dict.fromkeys(offers))[:2] or [4 if size <= 50 else 2]:
            yield Finding(site, {"steps": steps}, saving * (1 - 1 / steps), doubt=doubt)


def apply(function: Function, changes: Sequence[Change]) -> int:
    count = 0
    for loop, change in named_loops(function, changes):
        if loop.is_innermost and len(loop.instructions) <= LARGEST_BODY and not unrolling_obstacle(loop):
            given = _Schema.of(change)
            count += _advance(loop, given.steps, given.vectors)
    if count:
        erase_dead_code(function)
    return count


def _doubt(count: float, trips: float, saving: float) -> str | None:
    if not count:
        return "the loop never ran"
    if trips < 4:
        return f"the loop runs only {trips:.1f} times on average"
    return None if saving else "the rest of the loop takes longer than its recurrence"


def _recurrences(loop: Loop) -> tuple[list[Recurrence], list[str]]:
    found, refusals = find_recurrences(loop)
    legal = [each for each in found if not _starts_in_secret(loop, each)]
    if len(legal) < len(found):
        refusals.insert(0, "its guard would branch on data that the source may keep secret on purpose")
    return legal, refusals


def _starts_in_secret(loop: Loop, recurrence: Recurrence) -> bool:
    starts = _unproved_starts(loop, recurrence)
    return any(may_be_secret(start, variable) for start in starts for variable in recurrence.updates)


def _unproved_starts(loop: Loop, recurrence: Recurrence) -> list[Value]:
    starts = [variable.value_from(loop.entries[0]) for variable in recurrence.updates]
    return [start for start in starts if recurrence.modulus and upper_bound(start) >= recurrence.modulus]


def _advance(loop: Loop, steps: int, vectors: int) -> bool:
    trips = loop.trips
    loop = simplify_loop(loop)
    recurrences, _ = _recurrences(loop)
    if all(each.only_accumulates for each in recurrences):
        return False
    if any(_unproved_starts(loop, each) for each in recurrences):
        loop = _guard_starts(loop, recurrences)
        recurrences, _ = _recurrences(loop)
    lanes = _lanes(loop, recurrences, vectors)
    if lanes >= 4 and _fits_lanes(loop, recurrences):
        unrolled = unroll_in_rounds(loop, lanes, trips)
        for recurrence in recurrences:
            spread_over_lanes(unrolled, recurrence, lanes)
        # The original loop is left with up to a round of iterations.
        loop, trips = simplify_loop(loop.anew()), lanes / 2
    look_ahead(unroll_in_rounds(loop, steps, trips), recurrences)
    return True


def _guard_starts(loop: Loop, recurrences: list[Recurrence]) -> Loop:
    """A version of the loop whose residues start below their modulus."""
    limits = [(start, each.modulus) for each in recurrences for start in _unproved_starts(loop, each)]
    versions = version_loop(loop, ".residues")
    builder = versions.builder
    # A start that is never used may be poison, which must not hide that another is too large.
    versions.take_fast_if(builder.all_of([builder.freeze(builder.icmp("ult", *limit)) for limit in limits]))
    return versions.fast


def _lanes(loop: Loop, recurrences: list[Recurrence], vectors: int) -> int:
    widest = max(variable.type.size for each in recurrences for variable in each.updates)
    return min(vectors * vector_bytes(loop.function) // widest, _MOST_LANES)


def _fits_lanes(loop: Loop, recurrences: list[Recurrence]) -> bool:
    """Whether the loop is a straight line that does nothing but feed the recurrences a known number of times."""
    exits: list[CountedExit] = Induction(loop, assume=True).counted_exits()
    if len(loop.blocks) > 1 or len(loop.instructions) > 40 or not exits:
        return False
    test = loop.header.terminator.condition
    is_plain = (
        test is not None and test.opcode == "icmp" and not any(map(has_side_effects, loop.instructions))
    )
    return is_plain and all(_is_reduction(loop, each) for each in recurrences)


def _is_reduction(loop: Loop, recurrence: Recurrence) -> bool:
    if recurrence.modulus or recurrence.chooses:
        return False
    if any(isinstance(factor, Value) and factor in loop for factor in recurrence.factors):
        return False
    members = (*recurrence.updates, *recurrence.links)
    return all(variable.type.bits in (8, 16, 32, 64) for variable in recurrence.updates) and all(
        recurrence.carries(user) or user not in loop for member in members for user in member.users
    )


PASS = Pass(
    "recurrence",
    "early",
    "lets linear recurrences, such as h = h * m + x and sums of sums, advance several steps at once",
    find,
    apply,
    _Schema,
    counts="loops rewritten",
)
