"""How a scan is to be widened: what a step may read, what its guard tests, and how the scan ends."""

from collections.abc import Sequence
from dataclasses import dataclass

from hotpave.analysis.bundles import Elements
from hotpave.analysis.cpu import protection_granule
from hotpave.analysis.effects import is_movable
from hotpave.analysis.linear import NoWrap
from hotpave.analysis.streams import NarrowIndex, Position, Window, no_wrap, stride
from hotpave.ir import Block, Instruction, Value
from hotpave.passes.definition import Refusal
from hotpave.passes.scan.exit_merging import MergedExit
from hotpave.passes.scan.exit_runs import Head, is_two_way, may_reveal_secret
from hotpave.passes.scan.scans import Scan, Scanner


@dataclass(frozen=True)
class Plan:
    scan: Scan
    lanes: int
    after_first: bool
    """Whether the first iteration is left to the original, so that a step can rest on the iteration before."""
    steady: set[Value]
    """What a step takes from that iteration, since the loop never changes it."""
    windows: Sequence[Window]
    hazards: Sequence[tuple[Instruction, range]]
    """Each load, with the distances from it to the store at which a step would read what it should write."""
    store_assumptions: Sequence[NoWrap]
    merged: MergedExit | None
    """The scan's exits as one, with a lane for each test of an unrolled loop.

    Otherwise lane 0 is the data's exit, and lane 1 the count's.
    """

    @property
    def iterations(self) -> int:
        return self.lanes // self.scan.unrolled

    @property
    def needs_room(self) -> bool:
        """Whether a step rests on loads that the original makes only if the counts allow."""
        return not self.after_first and any(
            each.anchor.block is not self.scan.loop.header for each in self.windows
        )


def make_plan(scanner: Scanner, scan: Scan, step_bytes: int, *, after_first: bool) -> Plan:
    """Takes a narrower step if the windows of this one would not fit a granule. Raises Refusal."""
    lanes = max(step_bytes // scan.element_size, 2)
    if lanes < scan.unrolled:
        raise Refusal("one iteration already covers more than a vector")
    uses_steady = any(user in scan.loop for value in scanner.steady for user in value.users)
    _check_tables(scan)
    after_first = (
        after_first
        or uses_steady
        or bool(scan.tables)
        or _windows(scanner, scan, lanes, after_first=False) is None
    )
    if (windows := _windows(scanner, scan, lanes, after_first=after_first)) is None:
        raise Refusal("it reads one of its arrays in some iterations only")
    if not all(window.fits(scan.loop.function) for window in windows):
        if lanes > max(scan.unrolled, 2):
            return make_plan(scanner, scan, step_bytes // 2, after_first=after_first)
        raise Refusal("a step would often reach into memory that may not be readable")
    written = [scan.output.position] if scan.output else []
    stores = [each for at in written for each in no_wrap(at, [], _wrapping(scanner, [at]), range(lanes))]
    hazards, merged = _hazards(scanner, scan, lanes), _merged(scanner, scan)
    return Plan(scan, lanes, after_first, scanner.steady, windows, hazards, stores, merged)


def _check_tables(scan: Scan) -> None:
    if not all(scan.loop.runs_every_iteration(each.load.block) for each in scan.tables):
        raise Refusal("it reads a table in some iterations only")
    granule = protection_granule(scan.loop.function)
    if any(each.size > granule and not each.always_exists for each in scan.tables):
        raise Refusal("a table would often reach into memory that may not be readable")


def _windows(scanner: Scanner, scan: Scan, lanes: int, *, after_first: bool) -> list[Window] | None:
    streams: dict[object, list[Elements]] = {}
    for elements in scan.elements:
        streams.setdefault(elements.positions[0].stream, []).append(elements)
    blocks = filter(scan.loop.runs_every_iteration, scan.loop.blocks) if after_first else _opening(scanner)
    loads = [each for block in blocks for each in block if each.opcode == "load" and is_movable(each)]
    windows = []
    for stream, reads in streams.items():
        if not (anchor := next((load for load in loads if scanner.position(load).stream == stream), None)):
            return None
        at, members = scanner.position(anchor), [position for each in reads for position in each.positions]
        witness = -reads[0].step * scan.unrolled if after_first else 0
        low = min(witness, *(each.extent(lanes).start - at.offset for each in reads))
        high = max(witness + 1, *(each.extent(lanes).stop - at.offset for each in reads))
        iterations = range(-after_first, lanes // scan.unrolled)
        assumed = no_wrap(at, members, _wrapping(scanner, [at, *members]), iterations)
        windows.append(Window(anchor, at, low, high, assumed))
    return windows


def _opening(scanner: Scanner) -> list[Block]:
    """The blocks that an iteration runs unless a count ends it."""
    loop = scanner.loop
    blocks = [loop.header]
    while any(count.block is blocks[-1] for count in scanner.counts) and not scanner.data_tests(blocks[-1]):
        (following,) = (each for each in blocks[-1].successors if each in loop)
        if following is loop.header:
            break
        blocks.append(following)
    return blocks


def _wrapping(scanner: Scanner, positions: Sequence[Position]) -> dict[NarrowIndex, int]:
    """The steps of the positions' indices that may wrap."""
    moves = filter(None, (stride(scanner.induction, position) for position in positions))
    return {counter: step for _, steps in moves for counter, step in steps.items()}


def _hazards(scanner: Scanner, scan: Scan, lanes: int) -> list[tuple[Instruction, range]]:
    if not (output := scan.output):
        return []
    if any(each.step != output.step for each in scan.elements):
        raise Refusal("it reads and writes at different paces")
    size, found = abs(output.step), []
    for load in dict.fromkeys(each.loads[0] for each in scan.elements):
        reads_first = scan.loop.cfg.is_available(load, output.store)
        nearest, beyond = 1 if reads_first else 1 - size, lanes * size
        distances = range(nearest, beyond) if output.step > 0 else range(1 - beyond, 1 - nearest)
        apart = (scanner.forms.exact(output.store.address) - scanner.forms.exact(load.address)).number
        if apart is None:
            found.append((load, distances))
        elif apart in distances:
            raise Refusal("it reads elements that it has just written")
    return found


def _merged(scanner: Scanner, scan: Scan) -> MergedExit | None:
    loop = scan.loop
    merger = Head(loop.cfg, loop.header).merger
    if not scan.only_stops_to_leave:
        return None
    if scan.unrolled > 1:
        usable = scan.tests and not may_reveal_secret(scan.tests)
        return merger.merge([test.exit for test in scan.tests]) if usable else None
    by_data = [edge for edge in loop.exits if not is_two_way(edge[0]) or scanner.data_tests(edge[0])]
    by_count = [edge for count in scan.counts for edge in loop.exits if edge[0] is count.block]
    if len(by_data) > 1 or len(by_count) > 1:
        return None
    return merger.merge(by_data + by_count) if loop.runs_every_iteration(by_data[0][0]) else None
