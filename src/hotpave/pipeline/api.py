"""The Python API: `hotpave.optimize`, `hotpave.apply` and `hotpave.clone`."""

from pathlib import Path
from typing import Any

from hotpave.cloning.command import clone
from hotpave.model.files import PathLike
from hotpave.model.progress import Progress
from hotpave.model.result import Applied, Result
from hotpave.model.settings import Settings
from hotpave.pipeline import apply as applying
from hotpave.pipeline import optimize as optimizing

__all__ = ["apply", "clone", "optimize"]


def optimize(sources: Any = (), *, progress: Progress | None = None, **options: Any) -> Result:
    """Does what `hotpave optimize` does in the current folder. The keywords are the command's options.

    >>> hotpave.optimize(["a.c", "b.c"], cflags="-lm", train="{bin} small.txt", output="fast")

    Raises HotpaveError for bad input.
    """
    return optimizing.optimize(
        Settings.of({"sources": sources, **options}), Path.cwd(), progress or Progress()
    )


def apply(
    recipe: PathLike,
    output: PathLike | None = None,
    *,
    install: bool = False,
    strict: bool = False,
    progress: Progress | None = None,
) -> Applied:
    """Does what `hotpave apply` does."""
    path = Path(output) if output else None
    return applying.apply(Path(recipe), path, progress or Progress(), install=install, strict=strict)
