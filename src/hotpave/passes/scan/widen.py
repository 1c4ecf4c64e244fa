"""Widens a loop that leaves early, such as a search or a comparison, to a word or a vector a step.

    while (i < n && a[i] == b[i]) i++;

compares 16 elements at once, skips those that are equal, and lets the original find that it has to leave. If only the
usual iterations of a loop are that simple, they first become an inner loop.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from hotpave.analysis.loops import Loop, Loops, hottest
from hotpave.ir import Function
from hotpave.model.control_profile import TripCounts
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change, Parameters
from hotpave.passes.definition import Finding, Pass, Refusal, Schema
from hotpave.passes.places import named_headers, named_loops
from hotpave.passes.scan.class_tests import has_shuffles
from hotpave.passes.scan.inner_loops import nest
from hotpave.passes.scan.plans import make_plan
from hotpave.passes.scan.scans import Scan, Scanner
from hotpave.passes.scan.widening import widen
from hotpave.rewrite.preheaders import innermost_with_preheaders, with_preheader
from hotpave.rewrite.speculative_loads import speculation_obstacle

_STEP_BYTES = (8, 16, 32, 64)
_STEP_CYCLES = 4
_TABLE_CYCLES = 8
_MISS_CYCLES = 15
_LEAST_HEAT = 0.01


class _Schema(Schema):
    bytes: Literal[8, 16, 32, 64] | None = None
    after_first: bool = False
    usual: bool = False


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    loops, innermost = innermost_with_preheaders(function)
    refused, others = dict[int, Finding](), dict[Loop, int]()
    for loop in hottest(loops):
        if site := loop.site:
            seen = profile.control.trips.get(site)
            findings = _findings(site, loop, seen) if loop in innermost else []
            if findings and not findings[0].obstacle:
                yield from findings
            else:
                refused |= {each.site: each for each in findings}
                others[loop] = site
    # Nesting a loop takes time in proportion to the whole function.
    least = max(map(loops.frequencies.count, loops.cfg.blocks)) * _LEAST_HEAT
    hot = [loop for loop in others if loop.iterations > least]
    for finding in _in_part({name: others[loop] for name, loop in nest(function, hot).items()}, function):
        if finding.obstacle:
            refused[finding.site] = finding
        else:
            refused.pop(finding.site, None)
            yield replace(finding, parameters={**finding.parameters, "usual": True})
    yield from refused.values()


def _in_part(sites: dict[str, int], function: Function) -> Iterator[Finding]:
    if sites:
        _, innermost = innermost_with_preheaders(function)
        for loop in innermost:
            if site := sites.get(loop.header.name):
                yield from _findings(site, loop, None)


def _findings(site: int, loop: Loop, seen: TripCounts | None) -> list[Finding]:
    scanner = Scanner(loop)
    try:
        return _alternatives(site, scanner, seen) if scanner.looks_like_scan() else []
    except Refusal as reason:
        return [Finding(site, obstacle=str(reason))]


def _alternatives(site: int, scanner: Scanner, seen: TripCounts | None) -> list[Finding]:
    scan, loop = scanner.scan(), scanner.loop
    if reason := speculation_obstacle(loop.function):
        raise Refusal(reason)
    visits, trips = loop.visits, loop.trips
    usual, reach = _default_bytes(scan), trips * scan.unrolled * scan.element_size
    plan = make_plan(scanner, scan, usual, after_first=False)
    choices: list[Parameters] = [{"bytes": usual}]
    if reach > 2 * usual:
        choices.insert(0, {"bytes": 2 * usual})
    elif reach < 6 and not scan.output and scan.unrolled * scan.element_size <= 4:
        choices.append({"bytes": 8})
    if not plan.after_first and (not seen or seen.share_up_to(1) > 0.5):
        choices.append({"bytes": usual, "after_first": True})
    # Short scans gain little but a mispredicted exit, unless their length is always the same.
    varies = 1 - max(seen.counts.values()) / seen.visits if seen and seen.visits else 0.5
    scalar = trips * len(loop.instructions) / 4 + varies * _MISS_CYCLES
    saving = visits * (
        scalar - _STEP_CYCLES * (1 + trips / plan.iterations) - _TABLE_CYCLES * len(scan.tables)
    )
    doubt = None if saving > 0 and trips * scan.unrolled > 1.2 else "it nearly always leaves at once"
    return [Finding(site, parameters, max(saving, 0), doubt=doubt) for parameters in choices]


def _default_bytes(scan: Scan) -> int:
    needed = max(16 if scan.element_size == 1 else 32, scan.unrolled * scan.element_size)
    return next((size for size in _STEP_BYTES if size >= needed), _STEP_BYTES[-1])


def apply(function: Function, changes: Sequence[Change]) -> int:
    if speculation_obstacle(function):
        return 0
    in_part = [change for change in changes if _Schema.of(change).usual]
    whole = named_loops(function, [change for change in changes if change not in in_part])
    widened = sum(_widen(loop, change) for loop, change in whole)
    if in_part:
        loops = Loops(function)
        named = named_headers(loops, in_part)
        wanted = {loops.headed_by(header): change for header, change in named.items()}
        for name, outer in nest(function, list(wanted)).items():
            inner = next((each for each in Loops(function).innermost if each.header.name == name), None)
            widened += _widen(inner, wanted[outer])
    return widened


def _widen(named: Loop | None, change: Change) -> bool:
    loop = with_preheader(named) if named else None
    if not loop or not (scanner := Scanner(loop)).looks_like_scan():
        return False
    try:
        scan, given = scanner.scan(), _Schema.of(change)
        plan = make_plan(scanner, scan, given.bytes or _default_bytes(scan), after_first=given.after_first)
    except Refusal:
        return False
    if scan.tables and not has_shuffles(loop.function):
        return False
    widen(plan)
    return True


PASS = Pass(
    "widen",
    "early",
    "makes loops that search, compare or skip take a word or a vector a step",
    find,
    apply,
    _Schema,
    needs=("control",),
    counts="loops widened",
)
