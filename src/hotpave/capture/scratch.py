"""The temporary folder of one run of hotpave."""

import contextlib
import fcntl
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from hotpave.capture.trees import private_trees, remove
from hotpave.model.errors import HotpaveError
from hotpave.model.program import Source

PREFIX = "hotpave-run-"
LOCK = "in-use"


@contextlib.contextmanager
def scratch_folder(source: Source, root: Path) -> Iterator[Path]:
    """A new folder outside the trees that the build hides behind their copies."""
    parent = _parent(private_trees(source, root))
    _remove_abandoned(parent)
    folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
    try:
        with (folder / "starting").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            (folder / "starting").rename(folder / LOCK)
            yield folder
    finally:
        with contextlib.suppress(OSError):
            remove(folder)


def _parent(hidden: list[Path]) -> Path:
    # /tmp is often memory, and a workload's output may take gigabytes.
    for name in filter(None, (os.environ.get("TMPDIR"), "/var/tmp", "/tmp", "/dev/shm")):
        folder = Path(name).resolve()
        if any(folder.is_relative_to(tree) for tree in hidden) or not os.access(folder, os.W_OK):
            continue
        # Build systems do not quote the compiler's path, and the profile runtime expands `%`.
        plain = not any(character.isspace() or character in "%'\"$:;&()" for character in str(folder))
        if plain and not os.statvfs(folder).f_flag & os.ST_NOEXEC:
            return folder
    raise HotpaveError("found no temporary folder outside the project that can hold programs; set TMPDIR")


def _remove_abandoned(parent: Path) -> None:
    """Removes what a killed run left. A living run holds its lock."""
    for folder in parent.glob(f"{PREFIX}*"):
        with contextlib.suppress(OSError):
            if folder.is_symlink() or folder.stat().st_uid != os.geteuid():
                continue
            with (folder / LOCK).open() as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                remove(folder)
