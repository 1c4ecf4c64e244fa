"""Runs several iterations of a loop in lockstep, one in each lane of a vector, where LLVM's vectorizer gives up.

    for (j = 0; j < n; j++) {               for (j = 0; j + 8 <= n; j += 8) {
        for (s = 0, k = 0; k < m; k++)          for (s[0:8] = 0, k = 0; k < m; k++)
            s += a[k] * b[k][j];       =>           s[0:8] += a[k] * b[k][j:8];
        c[j] = s;                               c[j:8] = s[0:8];
    }                                       }

Each iteration does its own arithmetic in its own order, so floats round as they did.
"""

from collections.abc import Iterator, Sequence

from hotpave.analysis.cpu import vector_bytes
from hotpave.analysis.frequency import Frequencies
from hotpave.analysis.lane_costs import lockstep_cycles, novelty, scalar_cycles, serial_part, widest_bytes
from hotpave.analysis.lockstep import Lockstep, plan_lockstep
from hotpave.analysis.loops import Loop, Loops
from hotpave.analysis.step_flow import NoLockstep
from hotpave.ir import Function
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change, Parameters
from hotpave.passes.definition import Finding, Pass
from hotpave.passes.places import named_headers, size_limit
from hotpave.passes.scopes import migrate_first
from hotpave.rewrite.edges import bypass_block
from hotpave.rewrite.lanes import has_masks
from hotpave.rewrite.lockstep import run_in_lockstep

_LANES = (2, 4, 8, 16, 32, 64)
_LARGEST_LOOP = 600
_FEWEST_TRIPS = 3.5
_MOST_LOOPS, _MOST_MIGRATED = 16, 4
# Blocks that this share of the iterations reach are left to the original loop: the first share that works.
_RARE_SHARES = (0.0005, 0.04)
_MOST_REGISTERS = 4
"""For one value."""


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    loops = _simplified(function)
    frequencies = Frequencies(loops.cfg)
    ranked = sorted(loops, key=lambda loop: -scalar_cycles(loop, frequencies))
    refused: dict[int, str] = {}
    reloading = []
    for loop in ranked[:_MOST_LOOPS]:
        if site := loop.site:
            try:
                yield from _findings(site, loops, loop, frequencies, {})
            except NoLockstep as reason:
                refused[site] = str(reason)
                reloading += [site] if reason.may_migrate and frequencies.trips(loop) > _FEWEST_TRIPS else []
    for site in reloading[:_MOST_MIGRATED]:
        change = Change(name=PASS.name, site=site, parameters={"migrate": True})
        if plan := _named_plan(function, change):
            flow = plan.flow
            yield from _findings(site, flow.loops, flow.loop, Frequencies(flow.cfg), change.parameters)
            del refused[site]
    yield from (Finding(site, obstacle=reason) for site, reason in refused.items())


def _findings(
    site: int, loops: Loops, loop: Loop, frequencies: Frequencies, given: Parameters
) -> list[Finding]:
    first = _plan(loops, loop, frequencies, _LANES[1])
    trips, findings = frequencies.trips(loop), []
    natural = 64 // widest_bytes(first)
    # An inner loop's sums are chains, and several vectors at a time hide their latency.
    wishes = [natural, natural // 2] if loop.is_innermost else [2 * natural, natural, 4 * natural]
    for lanes in dict.fromkeys(min(wish, _at_most(trips)) for wish in wishes):
        try:
            plan = _plan(loops, loop, frequencies, lanes)
        except NoLockstep:
            continue
        saving = scalar_cycles(loop, frequencies) - lockstep_cycles(plan, frequencies)
        doubt = None
        if trips < _FEWEST_TRIPS:
            doubt = "its loop is too short for vectors"
        elif saving <= 0:
            doubt = "too little of it would run in vectors"
        elif not given and not novelty(plan, trips):
            doubt = "LLVM's vectorizer takes loops like this"
        findings.append(
            Finding(site, given | {"lanes": lanes}, max(saving, 0) / (1 + len(findings)), doubt=doubt)
        )
    return findings or [
        Finding(site, given | {"lanes": first.lanes}, doubt="its iterations depend on close ones")
    ]


def _at_most(trips: float) -> int:
    return max(lanes for lanes in _LANES if lanes <= max(1.4 * trips, _LANES[1]))


def _plan(loops: Loops, loop: Loop, frequencies: Frequencies, lanes: int) -> Lockstep:
    if not vector_bytes(loop.function):
        raise NoLockstep("the build's flags allow no vector instructions")
    if len(loop.instructions) > _LARGEST_LOOP:
        raise NoLockstep("it is too large")
    iterations = frequencies.count(loop.header)
    choices = [tuple(b for b in loop.blocks if frequencies.count(b) < s * iterations) for s in _RARE_SHARES]
    *earlier, last = dict.fromkeys(choices)
    for rare in earlier:
        try:
            return plan_lockstep(loops, loop, lanes, rare)
        except NoLockstep:
            continue
    return plan_lockstep(loops, loop, lanes, last)


def _simplified(function: Function) -> Loops:
    function.run_passes("mem2reg,loop-simplify,lcssa")
    return Loops(function)


def _drop_empty_latches(function: Function) -> None:
    """`migrate` leaves one after the test that ends a loop."""
    for loop in Loops(function):
        latch, sources = loop.latches[0], loop.latches[0].predecessors
        empty = len(latch.instructions) == len(sources) == len(latch.successors) == 1
        if empty and sources[0].terminator.opcode == "br" and loop.header not in sources[0].successors:
            bypass_block(latch)


def _named_plan(function: Function, change: Change) -> Lockstep | None:
    """For the most frequent of the loop's copies that can have one. A loop that has its steps cannot."""
    lanes = change.number("lanes", _LANES[1])
    if lanes not in _LANES:
        return None
    for migrating in (False, True)[: 1 + bool(change.number("migrate", False))]:
        if migrating:
            loops = Loops(function)
            for header in list(named_headers(loops, [change]))[:1]:
                migrate_first(function, loops.headed_by(header), stores=True)
            function.run_passes("instsimplify,simplifycfg")
            _drop_empty_latches(function)
        loops = _simplified(function)
        frequencies = Frequencies(loops.cfg)
        for header in sorted(named_headers(loops, [change]), key=lambda block: -frequencies.count(block))[:1]:
            loop = loops.headed_by(header)
            try:
                plan = _plan(loops, loop, frequencies, lanes)
                fitting = _MOST_REGISTERS * vector_bytes(function) // widest_bytes(plan)
                return plan if lanes <= fitting else _plan(loops, loop, frequencies, fitting)
            except NoLockstep:
                continue
    return None


def apply(function: Function, changes: Sequence[Change]) -> int:
    """Of a nest, only the outermost loop that can is taken."""
    loops, count, limit = Loops(function), 0, size_limit(function)
    named = named_headers(loops, changes)
    covered: set[int | None] = set()
    for change in dict.fromkeys(named[loop.header] for loop in loops if loop.header in named):
        fits = change.site not in covered and len(function.instructions) <= limit
        if fits and (plan := _named_plan(function, change)):
            covered.update(instruction.site for instruction in plan.flow.loop.instructions)
            # A recurrence takes as long in a partial step as in a whole one.
            run_in_lockstep(
                plan, partial=has_masks(function) and bool(plan.flow.inner or not serial_part(plan))
            )
            count += 1
    function.run_passes("mem2reg,instsimplify,adce")
    return count


PASS = Pass(
    "lockstep",
    "early",
    "vectorizes outer loops, and loops with ordered sums, tables, square roots or rare paths",
    find,
    apply,
    cleanup="simplifycfg,early-cse,instcombine<no-verify-fixpoint>,jump-threading,simplifycfg",
    counts="loops vectorized",
)
