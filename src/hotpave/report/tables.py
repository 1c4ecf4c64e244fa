"""The deeper profiles by source line, for the terminal and the page alike."""

from collections.abc import Mapping
from typing import NamedTuple

from hotpave.model.location import Location
from hotpave.model.profile import FunctionProfile
from hotpave.report import control, values

_MOST_ROWS = 20


class Table(NamedTuple):
    title: str
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]


def deeper_tables(profile: FunctionProfile, places: Mapping[int, Location]) -> list[Table]:
    """Each table has its weightiest rows only, and is left out if it has none."""

    def where(site: int) -> str:
        return str(places.get(site) or f"site {site}")

    tables = (
        Table(
            "Branches and selects",
            ("branch or select", "samples", "taken", "mispredicted"),
            control.branch_rows(profile.control, where),
        ),
        Table(
            "Paths through loops",
            ("loop", "share", "path by its lines", "end"),
            control.path_rows(profile.control, where, places),
        ),
        Table("Trip counts", ("loop", "visits", "iterations"), control.trip_rows(profile.control, where)),
        Table("Values", ("value", "samples", "usually", "fits in"), values.value_rows(profile.values, where)),
        Table("Aliases", ("load", "samples", "overwritten by"), values.alias_rows(profile.aliases, where)),
        Table(
            "Reads that wait for a store",
            ("load or copy", "samples", "blocked", "by stores with an edge at byte"),
            values.forwarding_rows(profile.forwarding, where),
        ),
    )
    return [table._replace(rows=table.rows[:_MOST_ROWS]) for table in tables if table.rows]
