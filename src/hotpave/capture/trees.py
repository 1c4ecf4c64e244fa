"""Copies of the folders that a build writes to, and putting them back as they were."""

import os
import shutil
import stat
import subprocess
from collections.abc import Iterator
from pathlib import Path

from hotpave.model.errors import HotpaveError, last_lines
from hotpave.model.files import write_atomically
from hotpave.model.program import Source

MOST_FILES = 500_000
MOST_BYTES = 20 << 30


def private_trees(source: Source, root: Path) -> list[Path]:
    """The outermost of the folders that the build and the workloads may write to."""
    trees = {(root / name).resolve() for name in (".", *source.trees)}
    return sorted(tree for tree in trees if trees.isdisjoint(tree.parents))


def walk(folder: Path | str) -> Iterator[os.DirEntry[str]]:
    """Everything below a folder, parents first, without following links."""
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        yield entry
        if entry.is_dir(follow_symlinks=False) and os.access(entry.path, os.R_OK | os.X_OK):
            yield from walk(entry.path)


def remove(path: Path) -> None:
    """Removes a file or a folder, read-only folders included."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    path.chmod(0o700)
    for child in path.iterdir():
        remove(child)
    path.rmdir()


def edit_unnoticed(path: Path, content: bytes) -> None:
    """Keeps the file's time: a newer build file would make the build configure or link again."""
    before = path.stat()
    write_atomically(path, content)
    path.chmod(before.st_mode)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def copy_tree(tree: Path, copy: Path) -> None:
    if not tree.is_dir():
        raise HotpaveError(f"{tree} is not a folder")
    size = 0
    for count, entry in enumerate(walk(tree)):
        size += entry.stat(follow_symlinks=False).st_size
        if count > MOST_FILES or size > MOST_BYTES:
            raise HotpaveError(
                f"{tree} holds more than {MOST_FILES:,} files or {MOST_BYTES >> 30} GB, too much to copy "
                "for the build and the workloads. Start hotpave in the project's own folder, "
                "and keep large data outside it."
            )
    copy.parent.mkdir(parents=True, exist_ok=True)
    command: list[str | Path] = ["cp", "-aT", "--reflink=auto", tree, copy]
    done = subprocess.run(command, env={**os.environ, "LC_ALL": "C"}, capture_output=True)
    # What the user may not read, their build cannot need.
    if done.returncode and not all(line.endswith(b"Permission denied") for line in done.stderr.splitlines()):
        raise HotpaveError(f"cannot copy {tree} for the build:{last_lines(done.stderr, 3)}")


def _state(entry: os.DirEntry[str] | Path) -> tuple[int, ...]:
    status = os.lstat(entry)
    if stat.S_ISDIR(status.st_mode):
        return (stat.S_IFDIR,)
    return status.st_mode, status.st_size, status.st_mtime_ns


class Snapshot:
    """The state of a copy. Files that the user's tree has too are not saved again."""

    def __init__(self, tree: Path, copy: Path, store: Path, leave: frozenset[Path]) -> None:
        self._copy = copy
        self._leave = {str(path) for path in leave}
        self._states = self._list()
        self._saved: dict[str, Path] = {}
        store.mkdir(parents=True)
        for number, (name, state) in enumerate(self._states.items()):
            if stat.S_ISREG(state[0]) or stat.S_ISLNK(state[0]):
                saved = tree / name[len(str(copy)) + 1 :]
                if not os.path.lexists(saved) or _state(saved) != state:
                    saved = store / str(number)
                    shutil.copy2(name, saved, follow_symlinks=False)
                self._saved[name] = saved

    def _list(self) -> dict[str, tuple[int, ...]]:
        return {entry.path: _state(entry) for entry in walk(self._copy) if entry.path not in self._leave}

    def restore(self) -> bool:
        """Undoes every change since the snapshot, and says whether there was one."""
        now = self._list()
        for name, state in now.items():
            if self._states.get(name) != state:
                remove(Path(name))
        for name, state in self._states.items():
            if now.get(name) == state:
                continue
            if name in self._saved:
                shutil.copy2(self._saved[name], name, follow_symlinks=False)
            elif stat.S_ISDIR(state[0]):
                Path(name).mkdir()
        return now != self._states
