"""Results as tables, for the terminal, Markdown and JSON."""

import sys
from collections.abc import Iterator, Sequence
from statistics import geometric_mean, median

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.results import COPY, HOTPAVE, NATIVE, O3, PGO, PORTABLE, Optimization, Race, Result

MISSING = "–"
_NOTABLE_GAIN, _MOST_GAINS = 0.01, 3


def tables(results: Sequence[Result], *, markdown: bool) -> Iterator[tuple[str, Table]]:
    costs = [
        "written",
        "what saved time in training",
        "size",
        "of clang PGO's",
        "time",
        "memory",
        "compiling",
        "of clang's",
    ]
    return filled(
        (
            "Speed of the peers over clang -O3, with 95% intervals",
            ["workload", O3, *PORTABLE[1:], NATIVE, COPY],
            [_peer_row(name, race) for name, race in named_races(results)],
        ),
        (
            "Speed of hotpave over each peer, with 95% intervals",
            ["workload", "best peer", *PORTABLE, NATIVE],
            [_hotpave_row(name, race) for name, race in named_races(results) if entered(race)],
        ),
        (
            "What hotpave did and what it cost",
            ["program", *costs],
            [_cost_row(result) for result in results if result.optimization],
        ),
        markdown=markdown,
    )


def filled(*contents: tuple[str, list[str], list[list[str]]], markdown: bool) -> Iterator[tuple[str, Table]]:
    """Each table that has rows, with its title."""
    for title, columns, rows in contents:
        table = Table(*columns, box=box.MARKDOWN if markdown else box.SIMPLE_HEAD)
        for row in rows:
            table.add_row(*row)
        if rows:
            yield title, table


def show(titled: Iterator[tuple[str, Table]], *, markdown: bool) -> None:
    plain = markdown or not sys.stdout.isatty()
    console = Console(width=1000 if plain else None, color_system=None if plain else "auto", markup=False)
    for title, table in titled:
        print(f"{title}:")
        console.print(table)


def over_best_peer(result: Result) -> float | None:
    """The geometric mean over the program's workloads, each against the peer that is fastest on it."""
    if not result.races or any(HOTPAVE not in race.seconds for race in result.races):
        return None
    return geometric_mean(race.speedup(HOTPAVE, race.best_peer()).estimate for race in result.races)


def mean_over_best_peer(results: Sequence[Result]) -> float | None:
    """There is no mean while any program failed, is wrong or has not raced: that would hide the losses."""
    figures = [over_best_peer(result) for result in results]
    return geometric_mean(figures) if figures and None not in figures else None


def failures(results: Sequence[Result]) -> Iterator[str]:
    for result in results:
        if result.error:
            yield f"{result.program} failed: {result.error}"
        elif result.incorrect:
            yield f"{result.program}: hotpave's binary is incorrect."


def summary(results: Sequence[Result]) -> Iterator[str]:
    yield from failures(results)
    for kind, group in _groups(results).items():
        if mean := mean_over_best_peer(group):
            lowest = min(group, key=over_best_peer)
            yield (
                f"Geometric mean over the best peer, {kind} ({len(group)}): {mean:.3f}×; "
                f"lowest {over_best_peer(lowest):.3f}× ({lowest.program})."
            )
        elif any(over_best_peer(result) for result in group):
            lacking = ", ".join(result.program for result in group if not over_best_peer(result))
            yield f"No geometric mean for the {kind}: there is no figure for {lacking}."


def as_json(results: Sequence[Result]) -> dict[str, object]:
    return {
        "geometric_mean": {kind: mean_over_best_peer(group) for kind, group in _groups(results).items()},
        "results": [{**result.model_dump(), "over_best_peer": over_best_peer(result)} for result in results],
    }


def _groups(results: Sequence[Result]) -> dict[str, list[Result]]:
    """Each case was written for one pass, so they are kept out of the real programs' mean."""
    return {
        "programs": [result for result in results if not result.is_case],
        "cases": [result for result in results if result.is_case],
    }


def named_races(results: Sequence[Result]) -> list[tuple[str, Race]]:
    return [
        (f"{result.program} {race.workload}".strip(), race) for result in results for race in result.races
    ]


def entered(race: Race) -> bool:
    return HOTPAVE in race.seconds or HOTPAVE in race.incorrect


def speedup(race: Race, contender: str, over: str) -> str:
    if contender in race.incorrect or over in race.incorrect:
        return "incorrect"
    ratio = race.speedup(contender, over)
    return f"{ratio.estimate:.2f} ({ratio.low:.2f}–{ratio.high:.2f})"


def _peer_row(name: str, race: Race) -> list[str]:
    peers = (*PORTABLE[1:], NATIVE, COPY)
    return [name, f"{median(race.seconds[O3]):.2f} s", *(speedup(race, peer, O3) for peer in peers)]


def _hotpave_row(name: str, race: Race) -> list[str]:
    best = speedup(race, HOTPAVE, race.best_peer())
    # In this table "incorrect" must only ever be about hotpave.
    return [
        name,
        best,
        *(
            MISSING if peer in race.incorrect else speedup(race, HOTPAVE, peer)
            for peer in (*PORTABLE, NATIVE)
        ),
    ]


def _gains(run: Optimization) -> str:
    """A forced run has timed nothing, so it gets its counts."""
    if not run.gains:
        return ", ".join(f"{name} {count}" for name, count in run.applied.items() if count) or MISSING
    large = [(names, saved) for names, saved in run.gains.items() if saved >= _NOTABLE_GAIN][:_MOST_GAINS]
    rest = sum(run.gains.values()) - sum(saved for _, saved in large)
    shown = [*large, ("others" if large else "small changes", rest)] if rest >= 0.005 else large
    return "; ".join(f"{names} {saved:.0%}" for names, saved in shown) or MISSING


def _cost_row(result: Result) -> list[str]:
    run, size = result.optimization, result.sizes[HOTPAVE]
    return [
        result.program,
        run.written,
        _gains(run),
        f"{size / 1024:.0f} KiB",
        f"{size / result.sizes[PGO]:.2f}×",
        f"{run.wall_seconds:.0f} s",
        f"{run.peak_bytes / 2**20:.0f} MiB",
        f"{run.seconds['compiling']:.1f} s",
        f"{run.seconds['compiling'] / run.clang_seconds:.1f}×",
    ]
