"""Gathers what the report shows of each hot function, and the files for `--dump`."""

from pathlib import Path

from hotpave.analysis.picture import graph_of, heat_by_line, places_of_sites
from hotpave.build.split import Split
from hotpave.build.variants import after_early_passes, optimize_variant
from hotpave.ir.debug import function_location
from hotpave.model.files import write_atomically
from hotpave.model.location import Location
from hotpave.model.program import plain_name
from hotpave.model.recipe import Variant
from hotpave.model.result import HotFunction, SourceLine
from hotpave.pipeline.steps.overwriting import mark_folder
from hotpave.pipeline.steps.session import Session
from hotpave.pipeline.steps.source_view import at_users_lines, calling_line, is_library, loop_shares
from hotpave.toolchain.cache import digest
from hotpave.toolchain.compile import demangle, generate_code
from hotpave.tune.subject import Decision, Hot

_MOST_BLOCKS = 40
_MOST_LINES = 25
_DRAWN_SHARE = 0.01


def describe(session: Session, split: Split, hot: Hot, decision: Decision) -> HotFunction:
    function, widest = at_users_lines(hot.unit.open()), decision.shown
    place, heat = function_location(function), heat_by_line(function, hot.profile.blocks)
    lines_of_sites = places_of_sites(function)
    if place and is_library(place.file) and (call := calling_line(split, hot.unit)):
        # What it inlines of the user's, such as a comparator, keeps its own lines.
        inside = [heat.pop(line) for line in list(heat) if is_library(line.file)]
        heat[call] = (sum(share for share, _ in inside), max((count for _, count in inside), default=0))
        lines_of_sites = {
            site: call if is_library(line.file) else line for site, line in lines_of_sites.items()
        }
        place = call
    places = {site: _relative(session, line) for site, line in lines_of_sites.items()}
    after = optimize_variant(hot.unit, widest) if widest != Variant() else None
    drawn = hot.share >= _DRAWN_SHARE
    return HotFunction(
        program=hot.program,
        name=hot.unit.name,
        title=_title(hot.unit.name),
        location=place and _relative(session, place),
        share=hot.share,
        changes=(
            *dict.fromkeys(each.level for each in decision.variants if each.level != "baseline"),
            *(after.applied if after else ()),
            *widest.options,
        ),
        saved=decision.saved,
        candidates=tuple(
            c.model_copy(update={"location": places.get(c.site or 0)}) for c in decision.candidates
        ),
        lines=_lines(session, heat),
        profile=hot.profile,
        places=places,
        loop_shares=loop_shares(function, hot.profile.blocks),
        before=graph_of(function, _MOST_BLOCKS) if drawn else None,
        after=graph_of(at_users_lines(after.open()), _MOST_BLOCKS) if drawn and after else None,
    )


def _title(name: str) -> str:
    """As the user knows it. LLVM numbers the copies that it makes for constant arguments."""
    original, _, number = plain_name(name).partition(".specialized.")
    return demangle([original])[0] + (f" (copy {number})" if number else "")


def _lines(session: Session, heat: dict[Location, tuple[float, int]]) -> tuple[SourceLine, ...]:
    hottest = [
        place for place in sorted(heat, key=lambda p: -heat[p][0])[:_MOST_LINES] if heat[place][0] >= 0.003
    ]
    files = {
        file: (session.capture.read_source(file) or "").split("\n") for file in {p.file for p in hottest}
    }
    return tuple(
        SourceLine(
            location=_relative(session, place),
            share=heat[place][0],
            count=heat[place][1],
            text="".join(files[place.file][place.line - 1 : place.line]).rstrip()[:200],
        )
        for place in sorted(hottest)
    )


def _relative(session: Session, place: Location) -> Location:
    path = Path(place.file)
    return (
        Location(str(path.relative_to(session.root)), place.line)
        if path.is_relative_to(session.root)
        else place
    )


def dump(folder: Path, hot: Hot, decision: Decision) -> None:
    """The function after each stage, in its widest variant."""
    name, variant = hot.unit.name, decision.shown
    stem = name if len(name) < 200 else f"{name[:180]}{digest(name)[:8]}"
    late = optimize_variant(hot.unit, variant)
    final = late.open().module
    findings = (
        f"{c.name} at {c.site} {c.parameters}: {c.verdict}: {c.reason}\n" for c in decision.candidates
    )
    files: dict[str, str | bytes] = {
        "base.ll": str(hot.unit.open().module),
        "early.ll": str(after_early_passes(hot.unit, variant)[0].module),
        "late.ll": str(final),
        "findings.txt": "".join(findings),
        "profile.json": hot.profile.model_dump_json(indent=1),
    }
    final.strip_debug_information()
    files["s"] = generate_code(final.bitcode(), *late.llc_flags, form="asm")
    mark_folder(folder)
    for suffix, content in files.items():
        write_atomically(folder / f"{stem}.{suffix}", content)
