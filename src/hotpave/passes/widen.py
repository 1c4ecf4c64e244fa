"""Widens a loop that leaves early, such as a search or a comparison, to a word or a vector a step.

    while (i < n && a[i] == b[i]) i++;

compares 16 elements at once, skips those that are equal, and lets the original find that it has to leave.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hotpave.analysis.frequency import Frequencies
from hotpave.analysis.loops import Loop
from hotpave.analysis.scan_flow import NoScan
from hotpave.analysis.scan_plans import make_plan
from hotpave.analysis.scans import Scan, Scanner
from hotpave.analysis.usual_paths import usual_paths
from hotpave.ir import Function
from hotpave.model.control_profile import TripCounts
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change, Parameters
from hotpave.passes.definition import Finding, Pass
from hotpave.passes.places import named_loops
from hotpave.rewrite.preheaders import innermost_with_preheaders, with_preheader
from hotpave.rewrite.speculative_loads import speculation_obstacle
from hotpave.rewrite.usual_paths import nest, nested_loops
from hotpave.rewrite.widening import widen

_STEP_BYTES = (8, 16, 32, 64)
_STEP_CYCLES = 4
_MISS_CYCLES = 15
_MOST_NESTED = 16


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    loops, innermost = innermost_with_preheaders(function)
    frequencies, refused, others = Frequencies(loops.cfg), dict[int, Finding](), list[Change]()
    for loop in sorted(loops, key=lambda loop: -frequencies.count(loop.header)):
        if not (site := loop.site):
            continue
        findings = (
            _findings(site, loop, frequencies, profile.control.trips.get(site)) if loop in innermost else []
        )
        if findings and not findings[0].obstacle:
            yield from findings
            continue
        refused |= {each.site: each for each in findings}
        if len(others) < _MOST_NESTED and frequencies.count(loop.header) and usual_paths(loop, frequencies):
            others.append(Change(name="widen", site=site))
    sites = {header: change.site for header, change in _nest(function, others).items()}
    for header, loop in nested_loops(function, sites):
        for finding in _findings(sites[header], loop, Frequencies(loop.cfg), None):
            if finding.obstacle:
                refused[finding.site] = finding
            else:
                refused.pop(finding.site, None)
                yield replace(finding, parameters={**finding.parameters, "usual": True})
    yield from refused.values()


def _findings(site: int, loop: Loop, frequencies: Frequencies, seen: TripCounts | None) -> list[Finding]:
    scanner = Scanner(loop)
    try:
        return _alternatives(site, scanner, frequencies, seen) if scanner.looks_like_scan() else []
    except NoScan as reason:
        return [Finding(site, obstacle=str(reason))]


def _alternatives(
    site: int, scanner: Scanner, frequencies: Frequencies, seen: TripCounts | None
) -> list[Finding]:
    scan, loop = scanner.scan(), scanner.loop
    if reason := speculation_obstacle(loop.function):
        raise NoScan(reason)
    visits, trips = frequencies.entries(loop), frequencies.trips(loop)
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
    saving = visits * (scalar - _STEP_CYCLES * (1 + trips / plan.iterations))
    doubt = None if saving > 0 and trips * scan.unrolled > 1.2 else "it nearly always leaves at once"
    return [Finding(site, parameters, max(saving, 0), doubt=doubt) for parameters in choices]


def _default_bytes(scan: Scan) -> int:
    needed = max(16 if scan.element_size == 1 else 32, scan.unrolled * scan.element_size)
    return next((size for size in _STEP_BYTES if size >= needed), _STEP_BYTES[-1])


def apply(function: Function, changes: Sequence[Change]) -> int:
    if speculation_obstacle(function):
        return 0
    in_part = [change for change in changes if change.number("usual", False)]
    whole = named_loops(function, [change for change in changes if change not in in_part])
    widened = sum(_widen(with_preheader(loop), change) for loop, change in whole)
    nested = _nest(function, in_part)
    return widened + sum(_widen(loop, nested[header]) for header, loop in nested_loops(function, nested))


def _nest(function: Function, changes: Sequence[Change]) -> dict[str, Change]:
    """By the names of the new loops' headers."""
    nested = {}
    for loop, change in named_loops(function, changes):
        if (paths := usual_paths(loop, Frequencies(loop.cfg))) and (header := nest(paths)):
            nested[header] = change
    return nested


def _widen(loop: Loop | None, change: Change) -> bool:
    if not loop or not (scanner := Scanner(loop)).looks_like_scan():
        return False
    try:
        scan, wanted = scanner.scan(), change.number("bytes", 0)
        step_bytes = wanted if wanted in _STEP_BYTES else _default_bytes(scan)
        plan = make_plan(scanner, scan, step_bytes, after_first=bool(change.number("after_first", 0)))
    except NoScan:
        return False
    widen(plan, Frequencies(loop.cfg).trips(loop))
    return True


PASS = Pass(
    "widen",
    "early",
    "makes loops that search, compare or skip take a word or a vector a step",
    find,
    apply,
    needs=("control",),
    counts="loops widened",
)
