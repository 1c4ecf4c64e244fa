"""The environment variables that shape a build, as a recipe records them and `apply` brings them back."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hotpave.measure.command import named_files
from hotpave.model.errors import HotpaveError
from hotpave.model.program import Source
from hotpave.model.progress import Progress
from hotpave.model.recipe import Recipe
from hotpave.model.secrets import concealed, is_secret, revealed_flags
from hotpave.pipeline.steps.project import BUILD_FILES
from hotpave.toolchain.cache import digest

_OF_COMPILERS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "LD_RUN_PATH")
_OF_BUILDS = (
    *("CC", "CXX", "CPPFLAGS", "CFLAGS", "CXXFLAGS", "ASFLAGS", "LDFLAGS", "LDLIBS", "LIBS", "TARGET_ARCH"),
    *("CMAKE_BUILD_TYPE", "CMAKE_PREFIX_PATH", "PKG_CONFIG_PATH"),
)
_OF_THE_MACHINE = re.compile(
    r"_|CI|(OLD)?PWD|HOME|(CD|LD_LIBRARY_|PYTHON|MAN)?PATH|SHELL|SHLVL|TERM|USER|LOGNAME|HOSTNAME|LANG(UAGE)?|TZ|TMP(DIR)?|"
    r"DESTDIR|MAKE\w*|MFLAGS|N?JOBS|NPROC|V|VERBOSE|SOURCE_DATE_EPOCH|(LC|XDG|HOTPAVE|CCACHE)_\w+"
)
_REFERENCE = re.compile(r"(?:\$(?:ENV)?[({]?|\bifn?def\s+|\benviron\W+(?:get\W+)?)([A-Za-z_]\w*)")
_ROOT, _DIGEST = "${PWD}", "digest:"


def shaping(source: Source, root: Path) -> dict[str, str]:
    """The usual variables with their values, and with a digest the others that the build's top files read.

    Those may hold anything, and a recipe gets published.
    """
    usual = _OF_COMPILERS + (_OF_BUILDS if source.build else ())
    own_path = re.compile(rf"(?:(?<![\w./-])|(?<=-[A-Z])){re.escape(str(root.resolve()))}(?![\w.-])")
    values = {
        name: own_path.sub(_ROOT, value)
        for name in sorted({*usual, *_referenced(source, root)})
        if (value := os.environ.get(name))
    }
    return {
        name: concealed(value) if name in usual else _DIGEST + digest(value)[:8]
        for name, value in values.items()
    }


def _referenced(source: Source, root: Path) -> set[str]:
    if not source.build:
        return set()
    files = [root / name for name in (*BUILD_FILES, *named_files(source.build, root)) if name != "configure"]
    texts = [source.build, *(file.read_text("latin-1") for file in files if _is_small(file))]
    names = {name for text in texts for name in _REFERENCE.findall(text)}
    return {name for name in names if not _OF_THE_MACHINE.fullmatch(name) and not is_secret(name)}


def _is_small(file: Path) -> bool:
    return file.is_file() and os.access(file, os.R_OK) and file.stat().st_size < 1 << 20


@contextmanager
def as_recorded(recipe: Recipe, root: Path, progress: Progress, *, strict: bool = False) -> Iterator[None]:
    """Sets the recipe's variables that are unset now. One that the user has set is theirs to decide, but is named."""
    recorded = recipe.environment or {}
    missing = {
        name: revealed_flags(value.replace(_ROOT, str(root.resolve())))
        for name, value in recorded.items()
        if name in _OF_COMPILERS + _OF_BUILDS and name not in os.environ and "\0" not in value
    }
    now = shaping(recipe.source, root) if recipe.environment is not None else {}
    if changed := sorted(
        name for name in {*now, *recorded} - missing.keys() if now.get(name) != recorded.get(name)
    ):
        problem = f"the environment differs from the recipe's in {', '.join(changed)}"
        if strict:
            raise HotpaveError(problem)
        progress.note(f"Note: {problem}, so this may not be the binary that was verified.")
    os.environ.update(missing)
    try:
        yield
    finally:
        for name in missing:
            del os.environ[name]
