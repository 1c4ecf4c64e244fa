"""Rows of text for mispredictions, paths and trip counts, the weightiest first."""

from collections.abc import Callable, Mapping

from hotpave.model.control_profile import EXACT_TRIPS, ControlProfile
from hotpave.model.location import Location

Rows = list[tuple[str, ...]]
Where = Callable[[int], str]
"""Names a site."""

_MOST_PATHS = 4
_MOST_TRIP_COUNTS = 5


def branch_rows(profile: ControlProfile, where: Where) -> Rows:
    worst = sorted(profile.branches.items(), key=lambda item: (-item[1].mispredicted, -item[1].runs))
    return [
        (where(site), str(each.runs), f"{each.taken_rate:.1%}", f"{each.miss_rate:.1%}")
        for site, each in worst
    ]


def path_rows(profile: ControlProfile, where: Where, places: Mapping[int, Location]) -> Rows:
    totals = {site: sum(path.count for path in paths) for site, paths in profile.paths.items()}
    rows: Rows = []
    for site in sorted(totals, key=lambda site: -totals[site]):
        for path in profile.paths[site][:_MOST_PATHS]:
            lines = dict.fromkeys(str(places[each].line) for each in path.sites if each in places)
            share = f"{path.count / totals[site]:.1%}"
            rows.append((where(site), share, " ".join(lines) or "-", "repeats" if path.repeats else "leaves"))
    return rows


def trip_rows(profile: ControlProfile, where: Where) -> Rows:
    def iterations(site: int) -> int:
        return sum(trips * visits for trips, visits in profile.trips[site].counts.items())

    rows: Rows = []
    for site in sorted(profile.trips, key=iterations, reverse=True):
        seen = profile.trips[site]
        usual = sorted(sorted(seen.counts, key=seen.counts.__getitem__, reverse=True)[:_MOST_TRIP_COUNTS])
        shares = (f"{_bucket(trips)}: {seen.counts[trips] / seen.visits:.0%}" for trips in usual)
        rows.append((where(site), str(seen.visits), ", ".join(shares)))
    return rows


def _bucket(trips: int) -> str:
    return str(trips) if trips < EXACT_TRIPS else f"{trips}–{2 * trips - 1}"
