"""What `optimize` did, for the summary, the JSON and the report."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from hotpave.model.errors import UNSTEADY
from hotpave.model.graph import Graph
from hotpave.model.layout import LayoutFigures
from hotpave.model.location import Location
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Level, Parameters, Road
from hotpave.model.record import Record
from hotpave.model.timing import Compared, Interval

Verdict = Literal["kept", "beaten", "slower", "no gain", "not timed", "not worth timing", "not legal", "bug"]
TIMED: tuple[Verdict, ...] = ("kept", "beaten", "bug", "slower", "no gain")


class Candidate(Record):
    """A pass at a site, a CPU level or an LLVM option, and what became of it."""

    name: str
    site: int | None = None
    parameters: Parameters = {}
    location: Location | None = None
    verdict: Verdict
    reason: str


class SourceLine(Record):
    location: Location
    share: float
    """Of the function's work."""
    count: int
    text: str


class HotFunction(Record):
    program: str
    name: str
    title: str
    """The name as the source has it."""
    location: Location | None
    share: float
    """Of the program's work, estimated from the counts."""
    changes: tuple[str, ...] = ()
    saved: Interval | None = None
    """The part of the whole run time that its changes saved, averaged over four placements."""
    candidates: tuple[Candidate, ...] = ()
    lines: tuple[SourceLine, ...] = Field(default=(), exclude=True)
    profile: FunctionProfile = Field(default=FunctionProfile(), exclude=True)
    places: dict[int, Location] = Field(default={}, exclude=True)
    loop_shares: dict[int, float] = Field(default={}, exclude=True)
    """By site, the part of the function's work that the loop around it does."""
    before: Graph | None = Field(default=None, exclude=True)
    after: Graph | None = Field(default=None, exclude=True)

    @property
    def was_searched(self) -> bool:
        return any(each.verdict in TIMED for each in self.candidates)

    def unchanged(self) -> Self:
        """The function as it is in a binary that has none of hotpave's changes."""
        lost = {"verdict": "beaten", "reason": "it was chosen, but hotpave's build was not the one written"}
        candidates = tuple(c.model_copy(update=lost) if c.verdict == "kept" else c for c in self.candidates)
        return self.model_copy(update={"changes": (), "saved": None, "after": None, "candidates": candidates})


class HugePageFigures(Record):
    kept: bool = False
    speedup: Interval | None = None
    """Of the original with them over that without. None if there was a problem."""
    cold_seconds: float = 0
    """What that charges a run for huge pages that a virtual machine must first get back from its host."""
    problem: str | None = None
    peak_before: int
    peak_after: int
    """Resident bytes, without mapped files."""


class Footprint(Record):
    size: int
    """Of all its files, in bytes."""
    peak_memory: int | None = None
    """The most resident bytes in any of the workloads that were raced, without mapped files."""


class Seconds(Record):
    compiling: float
    running: float
    tuning: float
    total: float


class Result(Record):
    outputs: tuple[Path, ...]
    recipe: Path
    report: Path
    written: Road
    forced: bool
    speedups: dict[str, Interval]
    """Of the written binary over the other builds that raced: "original", "O3", "pgo" and "baseline"."""
    held_out: bool
    """Whether the speed-ups were measured on workloads that were not trained on."""
    applied: dict[str, int]
    as_built: dict[str, str] = {}
    """The files that stay as the build made them, each with the reason."""
    verified: bool
    levels_run: tuple[Level, ...]
    levels_not_run: tuple[Level, ...]
    compared: tuple[Compared, ...]
    functions: tuple[HotFunction, ...]
    layout: LayoutFigures | None
    huge_pages: HugePageFigures | None = None
    mimalloc_gain: Interval | None = None
    """What `--allocator mimalloc` would add, where that was measured. It is no part of `speedups`."""
    footprint: Footprint | None = None
    original_footprint: Footprint | None = None
    interrupted: bool = False
    """Whether Ctrl-C cut the search short."""
    bugs: tuple[str, ...]
    notes: tuple[str, ...]
    seconds: Seconds

    @property
    def searched(self) -> float:
        """The part of the work that is in functions whose variants were timed."""
        return sum(each.share for each in self.functions if each.was_searched)

    @model_validator(mode="before")
    @classmethod
    def _only_proved_bugs(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """One unsteady run of a trial drops many variants, so only the first and the last such loss are told."""
        unsteady = [bug for bug in fields["bugs"] if UNSTEADY in bug]
        told = dict.fromkeys(unsteady[:1] + unsteady[-1:])
        bugs = [bug for bug in fields["bugs"] if bug not in unsteady]
        return fields | {"bugs": bugs, "notes": [*fields["notes"], *told]}

    @field_validator("functions")
    @classmethod
    def _as_written(cls, functions: tuple[HotFunction, ...], info: ValidationInfo) -> tuple[HotFunction, ...]:
        """A result claims nothing that the written binary lacks."""
        is_ours = info.data.get("written") == "hotpave"
        return functions if is_ours else tuple(each.unchanged() for each in functions)

    @field_validator("layout", "huge_pages")
    @classmethod
    def _if_written(cls, figures: Record | None, info: ValidationInfo) -> Record | None:
        return figures if info.data.get("written") == "hotpave" else None


class Applied(Record):
    """What `apply` did."""

    outputs: tuple[Path, ...]
    applied: dict[str, int]
    stale: tuple[str, ...]
    """The functions that have changed since the recipe was made, and were left to LLVM."""
