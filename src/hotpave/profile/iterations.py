"""Probes for what loops do: how many iterations a visit has, and which path an iteration takes."""

from collections.abc import Callable, Sequence

from hotpave.analysis.loops import Loop
from hotpave.analysis.paths import PathNumbers, has_acyclic_body
from hotpave.ir import Block, Builder, Instruction, Value
from hotpave.model.control_profile import EXACT_TRIPS, Path, TripCounts
from hotpave.profile.bursts import during_bursts
from hotpave.profile.probe import Counters
from hotpave.rewrite.edges import can_redirect, edges_into, split_edge

_EXACT_BITS = EXACT_TRIPS.bit_length()
_BUCKETS = [*range(EXACT_TRIPS), *(EXACT_TRIPS << shift for shift in range(65 - _EXACT_BITS))]
_MOST_PATHS = 4096
_KEPT_PATHS = 8


class EdgeProbes:
    """Gives an edge one block for all its probes. Loops are analysed before any is made, so they wait."""

    def __init__(self) -> None:
        self._waiting: dict[tuple[Block, Block], list[Callable[[Instruction], None]]] = {}

    def add(self, source: Block, target: Block, write: Callable[[Instruction], None]) -> None:
        if can_redirect(source, target):
            self._waiting.setdefault((source, target), []).append(write)

    def write(self) -> None:
        for (source, target), writers in self._waiting.items():
            place = split_edge(source, target, f"{source.name}.edge").terminator
            for write in writers:
                write(place)


def count_trips(loop: Loop, counters: Counters, edges: EdgeProbes) -> Callable[[Sequence[int]], TripCounts]:
    first, word = counters.allocate(len(_BUCKETS)), loop.header.context.i64
    builder = Builder(loop.header.start)
    before = builder.phi(word, name="trips")
    trips = builder.add(before, 1)
    for source in edges_into(loop.header):
        before.add(trips if source in loop else word.zero, source)

    def record(place: Instruction) -> None:
        builder = Builder(place)
        width = builder.sub(64, builder.intrinsic("ctlz", [word], trips, 0))
        rounded = builder.add(width, EXACT_TRIPS - _EXACT_BITS)
        bucket = builder.select(builder.icmp("ult", trips, EXACT_TRIPS), trips, rounded)
        counters.add(builder, builder.add(bucket, first))

    for source, target in loop.exits:
        edges.add(source, target, record)
    return lambda words: TripCounts(
        counts={trips: count for index, trips in enumerate(_BUCKETS) if (count := words[first + index])}
    )


def count_paths(
    loop: Loop, counters: Counters, edges: EdgeProbes
) -> Callable[[Sequence[int]], tuple[Path, ...]] | None:
    """None for a loop with inner cycles, with too many paths, or with only one way round."""
    if not loop.is_innermost or not has_acyclic_body(loop):
        return None
    numbers = PathNumbers(loop)
    forks = any(sum(to in loop for to in loop.cfg.successors[block]) > 1 for block in loop.blocks)
    if not forks or numbers.total > _MOST_PATHS:
        return None
    first, so_far = counters.allocate(numbers.total), _number_paths(numbers)
    for (source, target), increment in numbers.increments.items():
        if numbers.ends_path(target):

            def record(place: Instruction, number: Value = so_far[source], rest: int = increment) -> None:
                builder = Builder(during_bursts(place))
                counters.add(builder, builder.add(number, first + rest))

            edges.add(source, target, record)
    sites = {block: [each.site for each in block if each.site] for block in loop.blocks}

    def read(words: Sequence[int]) -> tuple[Path, ...]:
        def path(number: int) -> Path:
            edges = numbers.edges(number)
            passed = tuple(site for source, _ in edges for site in sites[source])
            return Path(sites=passed, repeats=edges[-1][1] is loop.header, count=counts[number])

        counts = words[first : first + numbers.total]
        frequent = sorted((n for n in range(numbers.total) if counts[n]), key=lambda n: -counts[n])
        return tuple(map(path, frequent[:_KEPT_PATHS]))

    return read


def _number_paths(numbers: PathNumbers) -> dict[Block, Value]:
    """For each block, the sum of the increments from the header to it."""
    loop, word = numbers.loop, numbers.loop.header.context.i64
    so_far = {loop.header: word.zero}
    for block in loop.blocks[1:]:
        arriving = {
            source: Builder(source.terminator).add(so_far[source], numbers.increments[source, block])
            for source in loop.cfg.predecessors[block]
        }
        incoming = [(arriving.get(source, word.zero), source) for source in edges_into(block)]
        so_far[block] = Builder(block).phi(word, incoming, "path")
    return so_far
