"""A profile as text."""

from collections.abc import Iterator, Mapping

from hotpave.model.location import Location
from hotpave.model.profile import FunctionProfile, Profile
from hotpave.report.tables import deeper_tables


def counts_table(profile: Profile, places: Mapping[str, Mapping[int, Location]]) -> str:
    ran = {name: each for name, each in profile.functions.items() if each.calls}
    sections = ["\n".join(_function(name, each, places.get(name, {}))) for name, each in ran.items()]
    if idle := len(profile.functions) - len(ran):
        sections.append(f"{idle} function{'s' * (idle > 1)} never ran.")
    return "\n\n".join(sections)


def _function(name: str, profile: FunctionProfile, places: Mapping[int, Location]) -> Iterator[str]:
    yield f"{name}: {profile.calls} call{'s' * (profile.calls > 1)}"
    rows = [("block or edge", "count", "probability")]
    for block, count in profile.blocks.items():
        rows.append((block, str(count), ""))
        edges = profile.edges.get(block, {})
        rows += (
            (f"  -> {to}", str(taken), f"{taken / sum(edges.values()):.3f}") for to, taken in edges.items()
        )
    yield from _aligned(rows)
    for table in deeper_tables(profile, places):
        yield ""
        yield from _aligned([table.header, *table.rows])


def _aligned(rows: list[tuple[str, ...]] | list[tuple[str, str, str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *rest in rows:
        cells = (cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True))
        yield "  ".join(["", first.ljust(widths[0]), *cells]).rstrip()
