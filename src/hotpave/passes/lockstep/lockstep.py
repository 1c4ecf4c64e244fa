"""Runs several iterations of a loop in lockstep, one in each lane of a vector, where LLVM's vectorizer gives up.

    for (j = 0; j < n; j++) {               for (j = 0; j + 8 <= n; j += 8) {
        for (s = 0, k = 0; k < m; k++)          for (s[0:8] = 0, k = 0; k < m; k++)
            s += a[k] * b[k][j];       =>           s[0:8] += a[k] * b[k][j:8];
        c[j] = s;                               c[j:8] = s[0:8];
    }                                       }

Each iteration does its own arithmetic in its own order, so floats round as they did.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import islice

from hotpave.analysis.cpu import has_masks, vector_bytes
from hotpave.analysis.loops import Loop, Loops
from hotpave.ir import Function, Module
from hotpave.ir.marks import HAS_STEPS
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change, Parameters
from hotpave.passes.definition import Finding, Pass
from hotpave.passes.lockstep.lane_costs import (
    is_beyond_llvm,
    prefix_share,
    saved_cycles,
    scalar_cycles,
    serial_part,
    widest_bytes,
)
from hotpave.passes.lockstep.lane_prefix import run_prefix_ahead
from hotpave.passes.lockstep.legality import Lockstep
from hotpave.passes.lockstep.plans import (
    LARGEST_LOOP,
    LockstepSchema,
    compute_cursors,
    copies,
    cut_after_prefix,
    may_be_counted,
    plan,
    prepare,
    simplified,
)
from hotpave.passes.lockstep.step_flow import NoLockstep
from hotpave.passes.lockstep.step_loop import run_in_lockstep
from hotpave.passes.places import named_headers, size_limit
from hotpave.passes.specialize import specialize
from hotpave.rewrite.lanes import allow_widest_vectors

_LANES = (2, 4, 8, 16, 32, 64)
_USUAL_LANES = 4
_FEWEST_TRIPS, _FEWEST_REWRITTEN_TRIPS = 3.5, 7.5
_LONGEST_UNROLLED = 12
_LEAST_GAIN = 0.15
_LEAST_SHARE, _LEAST_REWRITTEN_SHARE = 0.01, 0.04
"""The least shares of the function's work that a loop needs to be looked at, and to be rewritten first."""
_MOST_LOOPS, _MOST_COPIES = 16, 4
_REWRITING_EFFORT = 5000
"""How many instructions may be copied, in all, to try rewritings."""
_MOST_REGISTERS = 4
"""The most vector registers that one value may take."""


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    shares = _promising(function)
    if not shares:
        return
    copy = partial(_reopen, function.module.bitcode(), function.name)
    settings = cache(lambda: list(specialize.find(copy(), profile)))
    compute_cursors(function)
    loops = simplified(function)
    ranked = sorted((loop for loop in loops if loop.site in shares), key=lambda loop: -shares[loop.site])
    refused: dict[int, NoLockstep] = {}
    rewritings: list[Change] = []
    for loop in ranked[:_MOST_LOOPS]:
        site = loop.site or 0
        try:
            yield from _findings(site, loop, {})
        except NoLockstep as reason:
            refused[site] = reason
        if shares[site] >= _LEAST_REWRITTEN_SHARE:
            ways = _ways(
                loop,
                refused.get(site),
                settings if profile.values.invariants.get(site) else list,
            )
            rewritings += (Change(name=PASS.name, site=site, parameters=way) for way in ways)
    # Each look takes a copy of the function.
    for change in rewritings[: max(_REWRITING_EFFORT // max(len(function.instructions), 800), 1)]:
        for finding in _after_rewriting(copy(), change):
            refused.pop(change.site, None)
            yield finding
    yield from (Finding(site, obstacle=str(reason)) for site, reason in refused.items())


def _promising(function: Function) -> dict[int | None, float]:
    """The sites of the loops that are small enough, each with its share of the function's time."""
    loops = Loops(function)
    if not any(loops):
        return {}
    work = {block: loops.frequencies.count(block) * len(block.instructions) for block in loops.cfg.blocks}
    total = max(sum(work.values()), 1)
    small = (loop for loop in loops if loop.site and len(loop.instructions) <= LARGEST_LOOP)
    shares = {loop.site: sum(map(work.__getitem__, loop.blocks)) / total for loop in small}
    return {site: share for site, share in shares.items() if share >= _LEAST_SHARE}


def _reopen(bitcode: bytes, name: str) -> Function:
    return Module.parse(bitcode).function(name)


def _ways(
    loop: Loop, refusal: NoLockstep | None, settings: Callable[[], list[Finding]]
) -> Iterator[Parameters]:
    """The rewritings that are worth a look. `settings` gives the findings of `specialize`."""
    if not may_be_counted(loop) or loop.trips < _FEWEST_REWRITTEN_TRIPS:
        return
    if (loop.children or refusal) and all(each.trips <= _LONGEST_UNROLLED for each in loop.children):
        own = (each.parameters for each in settings() if each.site == loop.site)
        yield from islice((each for each in own if each.get("scope") == "loop"), 1)
    if refusal and refusal.remedy:
        yield {refusal.remedy: True}
    if refusal and prefix_share(loop) > _LEAST_GAIN:
        yield {"prefix": True}


def _after_rewriting(function: Function, change: Change) -> list[Finding]:
    prepare(function, change)
    compute_cursors(function)
    loops = simplified(function)
    ways = [change.parameters]
    if "roots" in change.parameters:
        ways.append(change.parameters | {"prefix": True})
    for loop in copies(loops, change)[:1]:
        for way in ways:
            with suppress(NoLockstep):
                findings = _findings(change.site, loop, way)
                return [each for each in findings if not each.doubt]
    return []


def _planner(loop: Loop, given: Parameters) -> partial[Lockstep]:
    """Returns a function that makes a plan for a number of lanes."""
    if not given.get("prefix"):
        return partial(plan, loop)
    last = cut_after_prefix(loop)
    return partial(plan, loop.anew(), last=last)


def _findings(site: int, loop: Loop, given: Parameters) -> list[Finding]:
    planner = _planner(loop, given)
    first = planner(_USUAL_LANES)
    loop, trips = first.flow.loop, first.flow.loop.trips
    most = max(
        lanes for lanes in _LANES if lanes <= max(trips * (1 if first.flow.is_prefix else 1.4), _USUAL_LANES)
    )
    findings: list[Finding] = []
    for lanes in dict.fromkeys(min(wish, most) for wish in _wishes(first)):
        with suppress(NoLockstep):
            found = planner(lanes)
            saving = saved_cycles(found)
            doubt = _doubt(found, trips, saving / max(scalar_cycles(loop), 1), rewritten=bool(given))
            saving = max(saving, 0) / (1 + len(findings))
            findings.append(Finding(site, given | {"lanes": lanes}, saving, doubt=doubt))
    return findings or [
        Finding(site, given | {"lanes": first.lanes}, doubt="its iterations depend on close ones")
    ]


def _wishes(found: Lockstep) -> list[int]:
    """Numbers of lanes for the widest CPU, the likeliest first."""
    natural = 64 // widest_bytes(found)
    if found.flow.inner:
        # An inner loop's sums are chains, and several vectors at a time hide their latency.
        return [2 * natural, natural, 4 * natural]
    sizes = (each.accessed_type.size for each in found.flow.instructions if each.is_plain_access)
    return [2 * natural, natural] if max(sizes, default=4) <= 2 else [natural, natural // 2]


def _doubt(found: Lockstep, trips: float, gain: float, *, rewritten: bool) -> str | None:
    if trips < _FEWEST_TRIPS:
        return "its loop is too short for vectors"
    if gain < _LEAST_GAIN:
        return "too little of it would run in vectors"
    return None if rewritten or is_beyond_llvm(found, trips) else "LLVM's vectorizer takes loops like this"


def apply(function: Function, changes: Sequence[Change]) -> int:
    """Vectorizes the named loops. Of a nest, only the outermost loop that can be vectorized is."""
    loops, count, limit = Loops(function), 0, size_limit(function)
    named = named_headers(loops, changes)
    ordered = list(dict.fromkeys(named[loop.header] for loop in loops if loop.header in named))
    for change in ordered:
        if len(function.instructions) <= limit and copies(Loops(function), change):
            prepare(function, change)
            compute_cursors(function)
            count += len(list(islice(_rewrite_copies(function, change), _MOST_COPIES)))
    if count:
        allow_widest_vectors(function)
        function.run_passes("mem2reg,instsimplify,adce")
    return count


def _rewrite_copies(function: Function, change: Change) -> Iterator[None]:
    refused = 0
    while loop := next(iter(copies(simplified(function), change)[refused:]), None):
        try:
            planner = _planner(loop, change.parameters)
            found = planner(LockstepSchema.of(change).lanes)
            fitting = _MOST_REGISTERS * vector_bytes(function) // widest_bytes(found)
            _rewrite(found if found.lanes <= fitting else planner(fitting))
            yield
        except NoLockstep:
            refused += 1


def _rewrite(found: Lockstep) -> None:
    flow = found.flow
    for instruction in flow.loop.instructions:
        instruction.mark(HAS_STEPS)
    if flow.is_prefix:
        run_prefix_ahead(found)
    else:
        # A recurrence takes as long in a partial step as in a whole one.
        run_in_lockstep(
            found, partial=has_masks(flow.loop.function) and bool(flow.inner or not serial_part(found))
        )


PASS = Pass(
    "lockstep",
    "early",
    "vectorizes outer loops, and loops with ordered sums, tables, square roots or rare paths",
    find,
    apply,
    LockstepSchema,
    needs=("values",),
    cleanup="simplifycfg,early-cse,instcombine<no-verify-fixpoint>,jump-threading,simplifycfg",
    counts="loops vectorized",
)
