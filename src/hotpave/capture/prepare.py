"""Gets the copy of a tree that may be configured or built ready to be built again, through the stand-ins."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from hotpave.capture import archives, elf
from hotpave.capture.trees import edit_unnoticed, walk
from hotpave.capture.workspace import Workspace
from hotpave.model.errors import HotpaveError
from hotpave.toolchain import flags
from hotpave.toolchain.standins import StandIns

_BUILD_FILE = re.compile(
    r"(GNUm|[Mm])akefile.*|.*\.(mk|mak|make|cmake|ninja)|CMakeCache\.txt|link\.txt|libtool|config\.status"
)
_SETTINGS_FILE = re.compile(
    r"CMake(User)?Presets\.json|CMakeLists\.txt|SConstruct|setup\.(py|cfg)|.*\.(ini|sh)"
)
"""These may name a compiler by its path too."""
_PRODUCT = re.compile(r".*\.(o|obj|os|a|so(\.[\d.]+)?)")
_PRODUCT_MAGIC = (elf.MAGIC, elf.BITCODE, archives.PLAIN[:4], archives.THIN[:4])
LONG_AGO = 1

MOUNTS_ADVICE = (
    "Private mounts are not allowed here, so the build runs in a copy at another path. "
    "Allow user namespaces (for Docker: --security-opt seccomp=unconfined --security-opt apparmor=unconfined; "
    "on Ubuntu 24.04 and later, also for a container's host: sysctl kernel.apparmor_restrict_unprivileged_userns=0)"
)


def prepare(workspace: Workspace, tools: StandIns) -> list[Path]:
    """Returns the C and C++ sources that it came across."""
    sources = []
    for tree in workspace.trees:
        for entry in walk(workspace.copy_of(tree)):
            if not entry.is_file(follow_symlinks=False):
                continue
            if entry.name.endswith(flags.C_SUFFIXES + flags.CXX_SUFFIXES):
                sources.append(Path(entry))
            elif _BUILD_FILE.fullmatch(entry.name):
                _refuse_real_path(Path(entry), workspace)
                _redirect(Path(entry), tools)
            elif _SETTINGS_FILE.fullmatch(entry.name):
                _redirect(Path(entry), tools)
            elif is_product(entry):
                # Removing it would lose vendors' objects, and touching sources would set off generators.
                os.utime(entry, (LONG_AGO, LONG_AGO))
    return sources


def is_product(entry: os.DirEntry[str]) -> bool:
    if entry.name.endswith((".lo", ".la", ".gch", ".pch")):
        return True
    likely = _PRODUCT.fullmatch(entry.name) or entry.stat().st_mode & 0o100
    return bool(likely) and elf.magic(entry.path) in _PRODUCT_MAGIC


def source_date(sources: Iterable[Path]) -> dict[str, str]:
    """Makes `__DATE__` and `__TIME__` those of the newest source, so that two captures agree."""
    return {"SOURCE_DATE_EPOCH": str(int(max((path.stat().st_mtime for path in sources), default=0)))}


def _refuse_real_path(path: Path, workspace: Workspace) -> None:
    if trees := workspace.trees_named_in(path.read_bytes()):
        raise HotpaveError(
            f"{workspace.users_path(path)} names the path {trees[0]}, so the build would change your own files. "
            f"{MOUNTS_ADVICE}, or start from a tree that is not configured and configure it in --build."
        )


def _redirect(path: Path, tools: StandIns) -> None:
    text = path.read_bytes()
    if (redirected := tools.redirect(text)) != text:
        edit_unnoticed(path, redirected)
