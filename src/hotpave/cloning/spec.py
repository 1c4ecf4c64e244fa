"""What `hotpave clone` is asked for, and what it made."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StrictInt, model_validator

from hotpave.model.record import Record
from hotpave.model.settings import Texts

MOST_CLONES = 1000
MOST_EVENTS = 16
SELECTORS = ("fixed", "cpu", "round-robin", "random", "adaptive", "learned")
RESULT = "$result"
TIME = "time"

_IDENTIFIER = r"[A-Za-z_]\w*"
_PLACE = r"entry|exit|(before|after) (call \S.*|line [1-9]\d{0,8})"


class CloneSpec(Record):
    function: str
    file: str | None = None
    options: Texts = ("",)
    copies: StrictInt = Field(default=1, ge=1)
    suffix: str = Field(default="_clone_", pattern=r"^[A-Za-z0-9_.]{1,100}$")
    select: str = "adaptive"
    """One of `SELECTORS`, or the user's own function."""
    use: StrictInt = 0
    arguments: Texts | None = None
    counters: Texts = ()

    @property
    def clones(self) -> tuple[str, ...]:
        """The options of each clone."""
        return tuple(options for options in self.options for _ in range(self.copies))

    @property
    def own_selector(self) -> str | None:
        return None if self.select in SELECTORS else self.select

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        count = len(self.options) * self.copies
        if not 1 <= count <= MOST_CLONES:
            raise ValueError(f"a function can have 1 to {MOST_CLONES} clones, not {count}")
        if "use" in self.model_fields_set and self.select != "fixed":
            raise ValueError("'use' goes with select = \"fixed\"")
        if not 0 <= self.use < count:
            raise ValueError(f"'use' has to be a clone's number, from 0 to {count - 1}")
        if self.counters and self.select != "learned":
            raise ValueError("'counters' go with select = \"learned\"")
        if self.arguments and self.select != "learned" and not self.own_selector:
            raise ValueError("'arguments' go with select = \"learned\" or a selector of your own")
        return self


class HookSpec(Record):
    function: str
    file: str | None = None
    at: str
    call: str = Field(pattern=f"^{_IDENTIFIER}$")
    arguments: Texts = ()

    @model_validator(mode="after")
    def _names_a_place(self) -> Self:
        if not re.fullmatch(_PLACE, self.at):
            raise ValueError(
                f"'{self.at}' is no place; 'at' is entry, exit, before call NAME, after call NAME, "
                "before line NUMBER or after line NUMBER"
            )
        return self

    @property
    def variables(self) -> list[str]:
        return [argument for argument in self.arguments if not argument.startswith("$")]


class MonitorSpec(Record):
    functions: Texts = ()
    """Besides those that are cloned."""
    events: Texts = ()
    output: str = ""


def _switch(value: Any) -> Any:
    return ({} if value else None) if isinstance(value, bool) else value


def _tables(value: Any) -> Any:
    """[clone] does as well as [[clone]]."""
    return [value] if isinstance(value, dict) else value


class Spec(Record):
    clone: Annotated[tuple[CloneSpec, ...], BeforeValidator(_tables)] = ()
    hook: Annotated[tuple[HookSpec, ...], BeforeValidator(_tables)] = ()
    monitor: Annotated[MonitorSpec | None, BeforeValidator(_switch)] = None
    sources: Texts = ()
    libraries: Texts = ()
    train: Texts = ()

    @property
    def own_functions(self) -> list[str]:
        """The user's selectors and hooks."""
        names = [*(each.own_selector for each in self.clone), *(each.call for each in self.hook)]
        return [name for name in dict.fromkeys(names) if name]

    @property
    def events(self) -> list[str]:
        """All that PAPI is asked to count."""
        counters = [name for each in self.clone for name in each.counters if name != TIME]
        return list(dict.fromkeys([*(self.monitor.events if self.monitor else ()), *counters]))


class MadeClone(Record):
    symbol: str
    options: str
    needs: tuple[str, ...]
    """The CPU features that it uses beyond the build's own."""


class ClonedFunction(Record):
    function: str
    program: str
    select: str
    clones: tuple[MadeClone, ...]
    rule: str = ""
    """What a learned selector does."""


class Cloned(Record):
    outputs: tuple[Path, ...]
    functions: tuple[ClonedFunction, ...] = ()
    hooks: int = 0
    """The places that call one."""
    verified: bool = False
    notes: tuple[str, ...] = ()
