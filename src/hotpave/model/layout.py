"""The order of machine blocks and functions, and what it gained."""

from typing import Annotated, Literal

from pydantic import Field

from hotpave.model.record import Record
from hotpave.model.timing import Interval

Stage = Literal["llvm", "layout", "cloning"]
"""LLVM's own placement, hotpave's layout alone, and its layout with cloning."""

_BLOCK = r"(0|[1-9][0-9]{0,8})(\.[1-9][0-9]{0,8})?"


class FunctionLayout(Record):
    """A block is named by LLVM's id for it, and the second clone of block 7 is "7.2"."""

    fingerprint: str
    """Of the machine code that the ids belong to."""
    paths: tuple[tuple[int, ...], ...] = ()
    """The first block of each path stays, and goes on to clones of the others."""
    order: str = Field(pattern=rf"^{_BLOCK}( {_BLOCK})*$")
    """The blocks that are left out go to a cold part of the function."""
    aligned: tuple[str, ...] = ()
    """The blocks that start on 16 bytes."""
    loops: dict[str, Annotated[int, Field(ge=1, lt=64)]] = {}
    """The blocks that move to the next cache line, if no more than so many bytes of padding get them there."""

    @property
    def clones(self) -> int:
        return sum(len(path) - 1 for path in self.paths)


class Layout(Record):
    functions: dict[str, FunctionLayout] = {}
    """By symbol."""
    order: tuple[str, ...] = ()
    """The symbols of the functions that come first in the binary."""


class StageFigures(Record):
    """The counts are for one run of each training workload."""

    taken: int
    not_taken: int
    functions: int
    """How many have their blocks in a new order."""
    clones: int
    text_bytes: int
    cache_misses: int
    """From a model of the instruction cache."""
    seconds: float | None = None
    speedup: Interval | None = None
    """Over LLVM's placement."""


class LayoutFigures(Record):
    stages: dict[Stage, StageFigures]
    kept: Stage
    refused: tuple[str, ...] = ()
    """The decisions that could not be carried out."""
