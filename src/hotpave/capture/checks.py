"""What holds for every capture, whether from source files or from a build."""

from collections.abc import Iterable
from pathlib import Path

from hotpave.model.errors import HotpaveError
from hotpave.toolchain import flags

UNOPTIMIZED = "Every file has -O0, which would leave nothing to optimize, so -O3 takes its place."


def refuse_instrumented(compilations: Iterable[list[str]]) -> None:
    if flag := next(filter(None, map(flags.instrumentation, compilations)), None):
        kind = "a sanitizer" if "sanitize" in flag else "instrumentation"
        raise HotpaveError(f"the program is built with {kind} ({flag}); give hotpave a release build")


def link_options(compilations: Iterable[list[str]]) -> list[str]:
    """Line tables that only hotpave asked for stay out of the binary."""
    return [] if any(map(flags.wants_debug_information, compilations)) else ["--strip-debug"]


def source_date(sources: Iterable[Path]) -> dict[str, str]:
    """Makes `__DATE__` and `__TIME__` those of the newest source, so that two captures agree."""
    return {"SOURCE_DATE_EPOCH": str(int(max((path.stat().st_mtime for path in sources), default=0)))}
