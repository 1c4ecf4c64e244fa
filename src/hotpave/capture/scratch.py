"""The temporary folder of one run of hotpave."""

import contextlib
import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from hotpave.capture.trees import private_trees, remove
from hotpave.capture.workspace import LEAST_FREE_BYTES
from hotpave.model.errors import HotpaveError
from hotpave.model.program import Source

PREFIX = "hotpave-run-"
LOCK = "in-use"
_SECONDS_TO_LOCK = 60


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
    except (HotpaveError, OSError) as error:
        # Compilers, builds and profiled programs each fail in their own way on a full disk.
        is_elsewhere = not Path(getattr(error, "filename", None) or folder).is_relative_to(folder)
        if not is_elsewhere and shutil.disk_usage(parent).free < LEAST_FREE_BYTES:
            raise HotpaveError(f"the disk that holds {parent} is full; TMPDIR can name another") from error
        raise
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
            if not (folder / LOCK).exists() and time.time() - folder.stat().st_mtime > _SECONDS_TO_LOCK:
                # The run ended before it had made its lock, or after it had removed it.
                (folder / LOCK).touch()
            with (folder / LOCK).open() as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                remove(folder)
