"""Global variable migration: keep globals and fields in registers through a loop.

                                   if (out[0..n) is apart from s->sum) {
    for (i = 0; i < n; i++)            for (sum = s->sum, i = 0; i < n; i++)
        out[i] = s->sum += i;   =>         out[i] = sum += i;
                                       s->sum = sum;
                                   } else the original loop

Before a rare call, or an access that is found to touch a cell, the cells are written back and the fast loop
bails out. So it holds no call that can throw, longjmp or look at them.
"""

from collections.abc import Iterator, Sequence

from hotpave.analysis.footprints import reach
from hotpave.analysis.induction import Induction
from hotpave.analysis.loops import Loop, Loops, hottest
from hotpave.analysis.migration import RARE_SHARE, Migration, plan_migration
from hotpave.ir import Function, Instruction
from hotpave.model.alias_profile import AliasProfile
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change, Parameters
from hotpave.passes.definition import Finding, Pass, Schema, Sites
from hotpave.passes.migrate.overlap_tests import OverlapTests
from hotpave.passes.migrate.promotion import Promotion
from hotpave.passes.places import named_headers, named_loops
from hotpave.rewrite.bailouts import BAILOUT_COST, RegionVersions, version_region
from hotpave.rewrite.edges import can_redirect
from hotpave.rewrite.guard import Guard
from hotpave.rewrite.speculative_loads import speculation_obstacle
from hotpave.rewrite.versioning import versioning_obstacle

_LARGEST_LOOP = 3000
_LONG_LOOP = 16
_OFTEN = 0.05
# Rough cycles: a load, a store, a store that a load waits for, a test at an access, and a test in the guard.
_LOAD, _STORE, _ROUND_TRIP, _CHECK, _RANGE_TEST = 0.3, 0.5, 2.0, 0.5, 2.0


class _Schema(Schema):
    defer: bool = True
    bound: bool = True
    unswitch: bool = False
    stay: Sites = ()


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    loops = Loops(function)
    for loop in hottest(loops):
        if loop.site and len(loop.instructions) <= _LARGEST_LOOP:
            yield from _alternatives(loop.site, loop, profile.aliases)


def _alternatives(site: int, loop: Loop, aliases: AliasProfile) -> list[Finding]:
    findings: list[Finding] = []
    obstacle = None
    for defers in (True, False):
        migration = plan_migration(loop, defers=defers)
        if staying := _seen_to_overlap(migration, aliases) if migration else ():
            migration = plan_migration(loop, defers=defers, staying=staying)
        if not migration:
            obstacle = "every iteration has a call, an atomic or a volatile access that may change any memory"
            continue
        if not migration.cells:
            obstacle = "its loads might fault if they ran before the loop" if migration.unreadable else None
            continue
        if obstacle := _obstacle(migration):
            break
        usual: Parameters = {"defer": defers} | ({"stay": staying} if staying else {})
        for parameters in _choices(migration)[: 1 if findings else None]:
            saving = _saving(migration, bounds_cursors=bool(parameters.get("bound", True)))
            doubt = None if saving > 0 else "the tests would cost more than the registers save"
            findings.append(Finding(site, usual | parameters, max(saving, 0.0), doubt=doubt))
        if not any(cell.stores for cell in migration.cells):
            break
    return findings or ([Finding(site, obstacle=obstacle)] if obstacle else [])


def _choices(migration: Migration) -> list[Parameters]:
    """The likeliest parameters, and then each of them the other way."""
    likeliest: Parameters = {}
    if any(not each.is_regular and each.share >= RARE_SHARE for each in migration.suspects):
        # A rare path often empties a buffer, and then a cursor's range over the whole loop is far too wide.
        likeliest["bound"] = not _detours(migration)
    if migration.bets:
        likeliest["unswitch"] = True
    return [likeliest, *(likeliest | {name: not value} for name, value in likeliest.items())]


def _detours(migration: Migration) -> float:
    outside = set(migration.loop.blocks) - set(migration.region)
    edges = ((block, to) for block in migration.region for to in block.successors if to in outside)
    return sum(migration.loop.frequencies.edge_count(*edge) for edge in edges)


def _seen_to_overlap(migration: Migration, aliases: AliasProfile) -> tuple[int, ...]:
    """A site for each cell that other accesses really touch."""
    sites = []
    for cell in migration.cells:
        others = [suspect.footprint.instruction for suspect in migration.suspects if cell in suspect.cells]
        others += [access for other in migration.cells if other is not cell for access in other.accesses]
        overwritten = (aliases.share(load.site, (each.site for each in others)) for load in cell.loads)
        read = (aliases.share(each.site, (store.site for store in cell.stores)) for each in others)
        if max((*overwritten, *read), default=0) > _OFTEN and (site := cell.accesses[0].site):
            sites.append(site)
    return tuple(sites)


def _obstacle(migration: Migration) -> str | None:
    loop = migration.loop
    edges = [(block, to) for block in loop.blocks for to in block.successors if to is loop.header]
    edges += [(block, to) for block in migration.region for to in block.successors]
    if not all(can_redirect(*edge) for edge in edges):
        return "the loop has a computed goto, or goes round through an exception"
    if _copied(migration) > _LARGEST_LOOP:
        return "the copies of the loop would be too large"
    if any(cell.witness for cell in migration.cells) and (obstacle := speculation_obstacle(loop.function)):
        return obstacle
    return versioning_obstacle(loop)


def _copied(migration: Migration) -> int:
    """An upper bound on the instructions copied: the fast loop, the rest of an iteration, and the warm-up."""
    fast, whole = sum(len(block.instructions) for block in migration.region), len(migration.loop.instructions)
    bails_out = fast < whole or any(not each.is_regular for each in migration.suspects)
    return fast + whole * (bails_out + bool(migration.awaited))


def _saving(migration: Migration, *, bounds_cursors: bool) -> float:
    loop, cells = migration.loop, migration.cells
    gain = 0.0
    for cell in cells:
        gain += sum(loop.count(load.block) for load in cell.loads) * _LOAD
        stores = sum(loop.count(store.block) for store in cell.stores)
        gain += stores * (_STORE * migration.defers + _ROUND_TRIP * bool(cell.loads))
    # This takes an index that is kept in a cell to be an induction variable, which it may not be.
    held = {value for cell in cells for value in (*cell.loads, cell.carrier)}
    induction = Induction(loop, assume=True, is_invariant=held.__contains__)
    checked = [
        each
        for each in migration.suspects
        if not each.is_regular and not (bounds_cursors and reach(each.footprint, induction, counted=True))
    ]
    checks = sum(loop.count(each.footprint.instruction.block) for each in checked)
    starts = loop.visits + _detours(migration)
    guard = len(cells) * _STORE + (1 + len(migration.suspects) - len(checked)) * _RANGE_TEST
    if migration.awaited:
        gain *= 1 - starts / max(loop.iterations, 1)
    return gain - checks * _CHECK - starts * guard


def apply(function: Function, changes: Sequence[Change]) -> int:
    migrated = 0
    for loop, change in named_loops(function, _one_for_each_nest(function, changes)):
        given = _Schema.of(change)
        migration = plan_migration(loop, defers=given.defer, staying=given.stay)
        if migration and migration.cells and not _obstacle(migration):
            _migrate(migration, loop.trips, given)
            migrated += len(migration.cells)
    return migrated


def migrate_first(function: Function, loop: Loop, *, stores: bool = False) -> None:
    """Gives the loop a guarded copy that keeps what it reads, and perhaps what it writes, in registers."""
    apply(function, [Change(name=PASS.name, site=loop.site or 0, parameters={"defer": stores})])


def _one_for_each_nest(function: Function, changes: Sequence[Change]) -> list[Change]:
    """A long inner loop does better with its own range guard than with the outer loop's tests at each access."""
    loops = Loops(function)
    named = {loops.headed_by(header): change for header, change in named_headers(loops, changes).items()}
    long = [loop for loop in named if loop.trips >= _LONG_LOOP]
    kept = [loop for loop in named if not any(each is not loop and each.header in loop for each in long)]
    return [
        named[loop] for loop in kept if not any(each is not loop and loop.header in each for each in kept)
    ]


def _migrate(migration: Migration, trips: float, given: _Schema) -> None:
    suspected = list(dict.fromkeys(suspect.footprint.instruction for suspect in migration.suspects))
    versions = version_region(migration.loop, migration.region, suspected, migration.awaited, ".migrated")
    promotion = Promotion(versions, migration.cells)
    promotion.promote(defers=migration.defers)
    promotion.hoist_invariants()
    if given.unswitch:
        _unswitch(migration, versions, promotion.guard)
    tests = OverlapTests(versions, promotion.guard)
    checked = tests.add(migration, bounds_cursors=given.bound)
    versions.take_fast_if(promotion.guard.condition)
    seen_rarely = [each.footprint.instruction for each in checked if 0 < each.share < 1 / BAILOUT_COST]
    retrying = [*versions.detours, *(versions.bailout_before[each] for each in seen_rarely)]
    # Enough for a few early bail-outs, but little compared with the whole loop.
    versions.finish(retrying, credit=int(min(trips, 1 << 16) / BAILOUT_COST))
    promotion.guard_write_backs()


def _unswitch(migration: Migration, versions: RegionVersions, guard: Guard) -> None:
    builder = guard.builder
    for bet in migration.bets:
        condition, outcome = versions.copy.value(bet.condition), builder.context.i1.constant(bet.outcome)
        if isinstance(condition, Instruction) and condition.is_erased:
            continue
        users = [user for user in versions.fast.instructions if condition in user.operands]
        if condition not in versions.fast and users:
            guard.require(builder.icmp("eq", builder.freeze(condition), outcome))
            for user in users:
                user.replace_operand(condition, outcome)


PASS = Pass(
    "migrate",
    "early",
    "keeps globals and fields in registers through a loop, past stores that only may alias",
    find,
    apply,
    _Schema,
    needs=("aliases",),
    counts="variables kept in registers",
)
