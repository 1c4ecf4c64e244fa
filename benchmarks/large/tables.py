"""The large programs' results as tables."""

from collections.abc import Iterator, Sequence
from statistics import median

from rich.table import Table

from benchmarks.large.results import ORIGINAL, ORIGINAL_COPY, THIN, LargeResult
from benchmarks.results import HOTPAVE, Race
from benchmarks.tables import MISSING, entered, filled, named_races, speedup


def tables(results: Sequence[LargeResult], *, markdown: bool) -> Iterator[tuple[str, Table]]:
    costs = ["CPU time", f"that of {THIN}", "ratio", "cores busy", "memory", "written", "verified"]
    speeds = [f"{THIN} over it", "its copy over it", "hotpave over it", f"hotpave over {THIN}"]
    return filled(
        (
            "What hotpave costs outside its budget",
            ["program", *costs],
            [_cost_row(result) for result in results if result.cost or result.peer_cpu_seconds],
        ),
        (
            "Speed on the held-out workload, with 95% intervals",
            ["workload", ORIGINAL, *speeds],
            [_speed_row(name, race) for name, race in named_races(results)],
        ),
        markdown=markdown,
    )


def _cost_row(result: LargeResult) -> list[str]:
    cost, delivery, peer = result.cost, result.delivery, result.peer_cpu_seconds
    cells = [
        cost and f"{cost.cpu_seconds:.0f} s",
        peer and f"{peer:.0f} s",
        cost and peer and f"{cost.cpu_seconds / peer:.2f}×",
        cost and f"{cost.busy:.0%} of {cost.cores}",
        delivery and f"{delivery.peak_bytes / 2**20:.0f} MiB",
        delivery and delivery.written,
        delivery and ("yes" if delivery.verified else "no"),
    ]
    return [result.program, *(cell or MISSING for cell in cells)]


def _speed_row(name: str, race: Race) -> list[str]:
    return [
        name,
        f"{median(race.seconds[ORIGINAL]):.2f} s",
        *(speedup(race, other, ORIGINAL) for other in (THIN, ORIGINAL_COPY)),
        *(
            speedup(race, HOTPAVE, over) if entered(race) and over in race.seconds else MISSING
            for over in (ORIGINAL, THIN)
        ),
    ]
