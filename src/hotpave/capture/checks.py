"""What holds for every capture, whether from source files or from a build."""

import platform
import re
from collections.abc import Iterable
from pathlib import Path

from hotpave.capture.survey import Survey
from hotpave.model.errors import HotpaveError


def refuse_unfit(name: str, found: Survey, link_arguments: list[str]) -> None:
    runtimes = " ".join(word for word in link_arguments if "libclang_rt." in word)
    if found.sanitized or re.search(r"libclang_rt\.\w*san", runtimes):
        raise HotpaveError(f"{name} is built with a sanitizer; give hotpave a release build")
    if "libclang_rt.profile" in runtimes:
        raise HotpaveError(f"{name} is built for coverage or profiling; give hotpave a release build")
    if not found.triple.startswith(f"{platform.machine()}-"):
        raise HotpaveError(f"{name} is built for {found.triple}, and hotpave has to run it on this machine")


def source_date(sources: Iterable[Path]) -> dict[str, str]:
    """Makes `__DATE__` and `__TIME__` those of the newest source, so that two captures agree."""
    return {"SOURCE_DATE_EPOCH": str(int(max((path.stat().st_mtime for path in sources), default=0)))}
