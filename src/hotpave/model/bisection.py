"""What `hotpave bisect` found."""

from pathlib import Path
from typing import Literal

from hotpave.model.location import Location
from hotpave.model.recipe import Parameters
from hotpave.model.record import Record

Blamed = Literal["nothing", "clang", "pgo", "hotpave"]
"""The first build that goes wrong: none, plain clang's, the one with LLVM's profile, or one with changes."""


class Culprit(Record):
    program: str
    function: str
    """Demangled. Empty for the order of functions."""
    name: str
    """Of a pass, a CPU level or an LLVM option."""
    site: int | None = None
    parameters: Parameters = {}
    location: Location | None = None


class Bisection(Record):
    blamed: Blamed
    problem: str | None = None
    culprits: tuple[Culprit, ...] = ()
    """Usually one. If there are more, the failure needs them all."""
    suspects: int = 0
    """How many decisions the recipe holds."""
    reproducer: Path | None = None
    notes: tuple[str, ...] = ()
