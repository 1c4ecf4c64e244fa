"""The options of `optimize`, as the command line, hotpave.toml and the Python API all give them."""

import os
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from hotpave.model.errors import HotpaveError
from hotpave.model.program import Source
from hotpave.model.recipe import Allocator, Level
from hotpave.model.record import Record, explain


def _texts(value: Any) -> Any:
    """One value stands for a list of one, and a path for its text."""
    values = [value] if isinstance(value, str | os.PathLike) else value
    if not isinstance(values, list | tuple):
        return values
    return [os.fspath(each) if isinstance(each, os.PathLike) else each for each in values]


def _names(value: Any) -> Any:
    """Each item may hold several names, with commas between them."""
    values = _texts(value)
    if not isinstance(values, list) or not all(isinstance(each, str) for each in values):
        return values
    return [name.strip() for each in values for name in each.split(",") if name.strip()]


Texts = Annotated[tuple[str, ...], BeforeValidator(_texts)]


class Settings(Record):
    sources: Texts = ()
    cflags: str = ""
    build: str | None = None
    binary: Texts = ()
    tree: Texts = ()
    train: Texts = ()
    check: Texts = ()
    score: str | None = None
    output: Path | None = None
    install: bool = False
    baseline: Path | None = None
    budget: float = Field(default=300, ge=0, allow_inf_nan=False)
    force: Annotated[tuple[str, ...], BeforeValidator(_names)] = ()
    level: Annotated[tuple[Level, ...], BeforeValidator(_names)] = ()
    keep: Texts = ()
    allocator: Allocator = "system"
    dump: Path | None = None
    cluster: str | None = None

    @classmethod
    def of(cls, options: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(options)
        except ValidationError as error:
            raise HotpaveError(explain(error)) from None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if bool(self.sources) == bool(self.build):
            raise ValueError("give either source files or --build")
        if self.build and not self.binary:
            raise ValueError("--build needs --binary, the program or shared library that it makes")
        if self.sources and (self.binary or self.tree or self.install):
            raise ValueError("--binary, --tree and --install go with --build, not with source files")
        if self.build and self.cflags:
            raise ValueError("--cflags goes with source files; with --build, give the flags to the build")
        if not self.train:
            raise ValueError("give a workload, such as --train '{bin} input.txt'")
        return self

    def source(self, root: Path) -> Source:
        """With relative paths, so that the recipe can move with the project."""

        def relative(paths: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(os.path.relpath(path, root) if Path(path).is_absolute() else path for path in paths)

        return Source(
            files=relative(self.sources),
            cflags=self.cflags,
            build=self.build,
            binaries=relative(self.binary),
            trees=relative(self.tree),
        )
