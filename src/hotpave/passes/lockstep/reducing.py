"""What `narrow` and `vector-reduce` share: which loops are reductions, and what their vector form saves."""

from collections.abc import Iterator, Sequence
from typing import Literal

from hotpave.analysis.cpu import vector_bytes
from hotpave.analysis.effects import may_write
from hotpave.analysis.expressions import operation_of
from hotpave.analysis.heat import block_heat
from hotpave.analysis.loops import Loop, Loops, hottest
from hotpave.ir import Function
from hotpave.ir.marks import REDUCED
from hotpave.model.recipe import Change
from hotpave.passes.definition import Finding, Refusal, Schema
from hotpave.passes.lockstep.reductions import ReductionLoop
from hotpave.passes.lockstep.vector_loops import vectorize
from hotpave.passes.lockstep.vector_steps import parts_of
from hotpave.passes.migrate.migrate import migrate_first
from hotpave.passes.places import named_headers, named_loops
from hotpave.rewrite.edges import ensure_preheader
from hotpave.rewrite.preheaders import can_have_preheader, innermost_with_preheaders

_FEWEST_TRIPS = 8
_MOST_MIGRATED = 6
"""The most loops whose accumulators are migrated on trial.

Looking takes a rewrite of each loop, and a decoder can have a hundred that refill a bit buffer.
"""


class ReductionSchema(Schema):
    scope: str = "reduction"
    lanes: Literal[4, 8, 16, 32, 64] = 32


def reduction_loops(function: Function) -> list[tuple[Loop, ReductionLoop | str]]:
    """Each innermost loop, as a reduction or with the reason why it is none."""
    _migrate_accumulators(function, hottest(Loops(function).innermost)[:_MOST_MIGRATED])
    found = [(loop, _reduction(loop)) for loop in innermost_with_preheaders(function)[1] if loop.site]
    reduced = {loop.site for loop, each in found if isinstance(each, ReductionLoop)}
    return [
        (loop, each) for loop, each in found if isinstance(each, ReductionLoop) or loop.site not in reduced
    ]


def _migrate_accumulators(function: Function, loops: Sequence[Loop]) -> None:
    """`this->total += a[i]` stores in every iteration, since the array might hold the total."""
    writes = {loop: [each for each in loop.instructions if may_write(each)] for loop in loops}
    migrated = {loop.site for loop in loops if not writes[loop]}
    for loop in loops:
        at_fixed_places = all(each.is_plain_access and each.address not in loop for each in writes[loop])
        totals = any(each.opcode == "store" and operation_of(each.operands[0]) for each in writes[loop])
        if loop.site and loop.site not in migrated and at_fixed_places and totals:
            migrated.add(loop.site)
            migrate_first(function, loop, stores=True)


def _reduction(loop: Loop) -> ReductionLoop | str:
    if not vector_bytes(loop.function):
        return "the build's flags allow no vector instructions"
    for phi in loop.header.phis:
        if not phi.users:
            phi.erase()
    try:
        return ReductionLoop(loop)
    except Refusal as reason:
        return str(reason)


def multiplies_narrow_values(found: ReductionLoop) -> bool:
    return any(part.product and part.product.right.integer is None for part in parts_of(found))


def reduction_findings(loop: Loop, doubt: str | None = None) -> Iterator[Finding]:
    trips = loop.trips
    if trips < _FEWEST_TRIPS:
        doubt = "its loop is too short for vectors"
    heat = sum(loop.count(block) * block_heat(block) for block in loop.blocks)
    saving = heat / 4 * max(1 - _FEWEST_TRIPS / 2 / max(trips, 1), 0)
    # Vectors much wider than the loop is long only add to the cost of combining their lanes.
    choices = [16, 32] if trips < 24 else [32, 16] if trips < 64 else [32]
    for rank, lanes in enumerate(choices[: 1 if doubt else None], 1):
        yield Finding(loop.site or 0, {"scope": "reduction", "lanes": lanes}, saving / rank, doubt=doubt)


def vectorize_reductions(function: Function, changes: Sequence[Change]) -> int:
    count = 0
    own = [change for change in changes if ReductionSchema.of(change).scope == "reduction"]
    loops = Loops(function)
    _migrate_accumulators(function, [loops.headed_by(header) for header in named_headers(loops, own)])
    for loop, change in named_loops(function, own):
        if (
            loop.is_innermost
            and can_have_preheader(loop)
            and not loop.latches[0].terminator.metadata(REDUCED)
        ):
            found = _reduction(ensure_preheader(loop))
            if isinstance(found, ReductionLoop):
                vectorize(found, ReductionSchema.of(change).lanes)
                count += 1
    return count
