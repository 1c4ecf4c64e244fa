"""Finds the project that a recipe is applied to: the one that the user is in, wherever the recipe lies."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from hotpave.measure.command import named_files
from hotpave.model.recipe import Recipe

BUILD_FILES = (
    "Makefile",
    "GNUmakefile",
    "makefile",
    "CMakeLists.txt",
    "meson.build",
    "configure",
    "setup.py",
)
_MOST_LANDMARKS = 5


def landmarks(root: Path, sources: Iterable[str]) -> tuple[str, ...]:
    """A few of a build's source files, by which any checkout of the project can be told from other folders."""
    own = sorted({name for name in sources if not name.startswith(("/", "..")) and (root / name).is_file()})
    own = [name for name in own if Path(name).suffix not in (".o", ".a")]
    return tuple(own[:: -(-len(own) // _MOST_LANDMARKS) or 1])


def project_folder(path: Path, recipe: Recipe) -> Path:
    """The current folder or the nearest above it that is the project. Only outside all is the recipe's word taken."""
    here, recorded = Path.cwd(), (path.parent / recipe.folder).resolve()
    if marks := recipe.source.files or recipe.landmarks:
        folders = [here, *here.parents, recorded]
        # A release may lack a file that was generated, or that has been renamed since.
        return next((f for f in folders if _has_most(f, marks)), here)
    folders = (
        [recorded, here] if here.is_relative_to(recorded) and _holds(recorded, path) else [here, recorded]
    )
    return next((folder for folder in folders if _has_build(folder, recipe)), here)


def _has_most(folder: Path, marks: Sequence[str]) -> bool:
    return 2 * sum((folder / mark).is_file() for mark in marks) > len(marks)


def _holds(folder: Path, path: Path) -> bool:
    """Without landmarks, a subfolder with a Makefile looks like a project. It is none if the recipe lies above it."""
    return not path.resolve().is_relative_to(Path.cwd()) and path.resolve().is_relative_to(folder)


def _has_build(folder: Path, recipe: Recipe) -> bool:
    command = recipe.source.build or ""
    named = [
        *named_files(command, folder),
        *(f"{w}/{name}" for w in (".", *command.split()) for name in BUILD_FILES),
    ]
    return any(not name.startswith("/") and os.path.isfile(folder / name) for name in named)  # noqa: PTH113
