"""Widens a loop that leaves early, such as a search or a comparison, to a word or a vector a step.

    while (i < n && a[i] == b[i]) i++;

compares 16 elements at once, skips those that are equal, and lets the original find that it has to leave.
"""

from collections.abc import Iterator, Sequence

from hotpave.analysis.frequency import Frequencies
from hotpave.analysis.scan_plans import make_plan
from hotpave.analysis.scans import NoScan, Scan, Scanner
from hotpave.ir import Function
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change, Parameters
from hotpave.passes.definition import Finding, Pass
from hotpave.passes.places import named_loops
from hotpave.rewrite.preheaders import innermost_with_preheaders, with_preheader
from hotpave.rewrite.speculative_loads import speculation_obstacle
from hotpave.rewrite.widening import widen

_STEP_BYTES = (8, 16, 32, 64)
_STEP_CYCLES = 4
_MISS_CYCLES = 15


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    loops, innermost = innermost_with_preheaders(function)
    frequencies = Frequencies(loops.cfg)
    for loop in sorted(innermost, key=lambda loop: -frequencies.count(loop.header)):
        scanner = Scanner(loop)
        if (site := loop.site) and scanner.looks_like_scan():
            try:
                yield from _alternatives(site, scanner, frequencies, profile)
            except NoScan as reason:
                yield Finding(site, obstacle=str(reason))


def _alternatives(
    site: int, scanner: Scanner, frequencies: Frequencies, profile: FunctionProfile
) -> list[Finding]:
    scan, loop = scanner.scan(), scanner.loop
    if reason := speculation_obstacle(loop.function):
        raise NoScan(reason)
    visits, trips = frequencies.entries(loop), frequencies.trips(loop)
    usual, reach = _usual_bytes(scan), trips * scan.unrolled * scan.element_size
    plan = make_plan(scanner, scan, usual, after_first=False)
    choices: list[Parameters] = [{"bytes": usual}]
    if reach > 2 * usual:
        choices.insert(0, {"bytes": 2 * usual})
    elif reach < 6 and not scan.output and scan.unrolled * scan.element_size <= 4:
        choices.append({"bytes": 8})
    seen = profile.control.trips.get(site)
    if not plan.after_first and seen and seen.share_up_to(1) > 0.5:
        choices.append({"bytes": usual, "after_first": True})
    # Short scans gain little but a mispredicted exit, unless their length is always the same.
    varies = 1 - max(seen.counts.values()) / seen.visits if seen and seen.visits else 0.5
    scalar = trips * len(loop.instructions) / 4 + varies * _MISS_CYCLES
    saving = visits * (scalar - _STEP_CYCLES * (1 + trips / plan.iterations))
    doubt = None if saving > 0 and trips * scan.unrolled > 1.2 else "it nearly always leaves at once"
    return [Finding(site, parameters, max(saving, 0), doubt=doubt) for parameters in choices]


def _usual_bytes(scan: Scan) -> int:
    needed = max(16 if scan.element_size == 1 else 32, scan.unrolled * scan.element_size)
    return next((size for size in _STEP_BYTES if size >= needed), _STEP_BYTES[-1])


def apply(function: Function, changes: Sequence[Change]) -> int:
    if speculation_obstacle(function):
        return 0
    widened = 0
    for named, change in named_loops(function, changes):
        if not (loop := with_preheader(named)) or not (scanner := Scanner(loop)).looks_like_scan():
            continue
        try:
            scan, wanted = scanner.scan(), change.number("bytes", 0)
            step_bytes = wanted if wanted in _STEP_BYTES else _usual_bytes(scan)
            plan = make_plan(scanner, scan, step_bytes, after_first=bool(change.number("after_first", 0)))
        except NoScan:
            continue
        widen(plan, Frequencies(loop.cfg).trips(loop))
        widened += 1
    return widened


PASS = Pass(
    "widen",
    "early",
    "makes loops that search, compare or skip take a word or a vector a step",
    find,
    apply,
    needs=("control",),
    counts="loops widened",
)
