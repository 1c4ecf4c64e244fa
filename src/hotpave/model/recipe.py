"""The tuner's choices as plain data. A program and a recipe determine the binary."""

from typing import Literal

from pydantic import ConfigDict, Field

from hotpave.model.layout import Layout
from hotpave.model.profile import EdgeCounts
from hotpave.model.program import Source
from hotpave.model.record import Record

FORMAT = 2

Parameters = dict[
    str, bool | int | float | str | tuple[int, ...] | tuple[str, ...] | tuple[tuple[int, ...], ...]
]
Level = Literal["baseline", "x86-64-v2", "x86-64-v3", "x86-64-v4"]
LEVELS: tuple[Level, ...] = ("baseline", "x86-64-v2", "x86-64-v3", "x86-64-v4")
Road = Literal["hotpave", "pgo", "O3", "original"]
Allocator = Literal["system", "mimalloc"]
LARGEST_HEAP = 1024


class Change(Record):
    """One pass at one site."""

    model_config = ConfigDict(populate_by_name=True)

    name: str = Field(serialization_alias="pass", validation_alias="pass")
    site: int
    parameters: Parameters = {}

    def __hash__(self) -> int:
        return hash((self.name, self.site, frozenset(self.parameters.items())))


class Variant(Record):
    """One way to compile a function."""

    level: Level = "baseline"
    changes: tuple[Change, ...] = ()
    options: tuple[str, ...] = ()


class FunctionRecipe(Record):
    name: str
    file: str = ""
    """The source file that it is compiled in. Format 1 has none."""
    fingerprint: str
    variants: tuple[Variant, ...] = (Variant(),)
    """The widest level that the CPU can run is used. If it has several, the adaptive selector picks one."""
    shift: int = Field(default=0, ge=0, lt=64, multiple_of=16)
    """How many bytes after a 64-byte boundary its code begins."""
    edges: EdgeCounts = {}
    calls: int = Field(default=0, ge=0)


class HugePages(Record):
    """How many MiB may get huge pages."""

    heap: int = Field(ge=0, le=LARGEST_HEAP)
    """At the start of the C library's heap."""
    blocks: int = Field(ge=2, le=1 << 20)
    """In large blocks elsewhere, and in static arrays."""


class ProgramRecipe(Record):
    functions: tuple[FunctionRecipe, ...] = ()
    layout: Layout | None = None
    huge_pages: HugePages | None = None
    allocator: Allocator = "system"
    as_built: dict[str, str] = {}
    """The files that turned out not to survive clang, each with what went wrong."""
    pgo: str = ""
    """LLVM's profile in its text form, compressed with zlib and written in base 64."""


class Recipe(Record):
    format: int = FORMAT
    folder: str = "."
    """The project's folder, seen from the recipe's."""
    source: Source
    landmarks: tuple[str, ...] = ()
    """A few of a build's source files, by which its project's folder is recognized."""
    environment: dict[str, str] | None = None
    """The variables that shaped the build, if that is known."""
    keep: tuple[str, ...] = ()
    road: Road = "hotpave"
    """Which build won the final race."""
    programs: dict[str, ProgramRecipe]
