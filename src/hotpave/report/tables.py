"""The deeper profiles by source line, for the terminal and the page alike."""

from collections.abc import Mapping
from typing import NamedTuple

from hotpave.model.location import Location
from hotpave.model.profile import FunctionProfile


class Table(NamedTuple):
    title: str
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]


def deeper_tables(profile: FunctionProfile, places: Mapping[int, Location]) -> list[Table]:
    return []
