"""What a pass is. The contract is valid IR in, valid IR out; the driver checks it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, StrictInt

from hotpave.ir import Function
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change, Parameters

Stage = Literal["early", "late"]
"""When a pass runs: before LLVM's last pipeline, which should fold or vectorize its work, or after it."""


Sites = Annotated[tuple[StrictInt, ...], "sites"]
"""The type of a parameter that names further places."""


class Schema(BaseModel):
    """The parameters of a pass, with their types and defaults. This one has none."""

    # One pass may hand its change on to another, which ignores the keys that are not its own.
    model_config = ConfigDict(frozen=True, extra="ignore", defer_build=True)

    @classmethod
    def of(cls, change: Change) -> Self:
        return cls.model_validate(change.parameters)


class Refusal(Exception):
    """Ends the analysis of a place. The message is the obstacle, in words for the report."""


@dataclass(frozen=True)
class Finding:
    """A place that a pass looked at. Several findings for one site are alternatives, the likeliest first."""

    site: int
    parameters: Parameters = field(default_factory=dict)
    saving: float = 0.0
    """A guess at the cycles saved over the whole profile. It decides only what is timed first."""
    obstacle: str | None = None
    """Why the change would not be legal, in words for the report."""
    doubt: str | None = None
    """Why the change is legal but not worth timing. `--force` and `hotpave opt` make it all the same."""


@dataclass(frozen=True)
class Pass:
    name: str
    stage: Stage
    summary: str
    find: Callable[[Function, FunctionProfile], Iterator[Finding]]
    """Looks for places, in a copy of the function that it may change. The profile's sites are the base's."""
    apply: Callable[[Function, Sequence[Change]], int]
    """Checks legality anew and says how many places it changed. Its only profile is the branch weights."""
    schema: type[Schema] = Schema
    """The driver checks each change against it before `apply` runs."""
    needs: tuple[str, ...] = ()
    """The deeper profiles that `find` reads, by their fields in FunctionProfile."""
    cleanup: str = ""
    """The passes of LLVM that follow this one in a build, but not in `hotpave opt`."""
    keeps_tails: bool = False
    """Whether the code generator must be stopped from merging the blocks that it duplicates."""
    llc_flags: tuple[str, ...] = ()
    counts: str = "places changed"
    """What the number from `apply` counts."""
