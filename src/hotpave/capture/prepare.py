"""Gets the copy of a tree that may be configured or built ready to be built again, by the stand-ins."""

import os
import re
from pathlib import Path

from hotpave.capture import archives, elf
from hotpave.capture.trees import edit_unnoticed, walk
from hotpave.capture.workspace import Workspace
from hotpave.model.errors import HotpaveError
from hotpave.toolchain import flags
from hotpave.toolchain.standin import BITCODE_MAGIC, magic
from hotpave.toolchain.standins import StandIns

_BUILD_FILE = re.compile(
    r"(GNUm|[Mm])akefile.*|.*\.(mk|mak|make|cmake|ninja)|CMakeCache\.txt|link\.txt|libtool|config\.status"
)
_PRODUCT = re.compile(r".*\.(o|obj|os|a|so(\.[\d.]+)?)")
_PRODUCT_MAGIC = (elf.MAGIC, BITCODE_MAGIC, archives.PLAIN[:4], archives.THIN[:4])
LONG_AGO = 1

MOUNTS_ADVICE = (
    "Private mounts are not allowed here, so the build runs in a copy at another path. "
    "Allow user namespaces (for Docker: --security-opt seccomp=unconfined)"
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
                _redirect(Path(entry), workspace, tools)
            elif is_product(entry):
                # Removing it would lose vendors' objects, and touching sources would set off generators.
                os.utime(entry, (LONG_AGO, LONG_AGO))
    return sources


def is_product(entry: os.DirEntry[str]) -> bool:
    if entry.name.endswith((".lo", ".la", ".gch", ".pch")):
        return True
    likely = _PRODUCT.fullmatch(entry.name) or entry.stat().st_mode & 0o100
    return bool(likely) and magic(entry.path) in _PRODUCT_MAGIC


def _redirect(path: Path, workspace: Workspace, tools: StandIns) -> None:
    text = path.read_bytes()
    if trees := workspace.trees_named_in(text):
        raise HotpaveError(
            f"{workspace.users_path(path)} names the path {trees[0]}, so the build would change your own files. "
            f"{MOUNTS_ADVICE}, or start from a tree that is not configured and configure it in --build."
        )
    if (redirected := tools.redirect(text)) != text:
        edit_unnoticed(path, redirected)
