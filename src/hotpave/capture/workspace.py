"""Where the build and the workloads run, and where candidates are put for them."""

import contextlib
import os
import re
import shutil
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path

from hotpave.capture.shell import Conditions, Finished, Shell
from hotpave.capture.trees import Snapshot, copy_tree, remove, walk
from hotpave.model.errors import HotpaveError
from hotpave.model.program import Binaries

MOST_LINKS = 40
LEAST_FREE_BYTES = 1 << 20


class Workspace:
    """The project's folder, with each of `trees` replaced by a private copy.

    The copies stand in a mirror of the file system. Where private mounts are allowed, commands see each
    copy at its tree's own path. Elsewhere they run in the mirror.
    """

    def __init__(self, root: Path, scratch: Path, trees: Sequence[Path] = ()) -> None:
        self.root = root
        self.trees = tuple(trees)
        self.mirror = scratch / "mirror"
        self.env: dict[str, str] = {}
        """What commands get on top of hotpave's own environment."""
        self.places: dict[str, Sequence[Path]] = {}
        """The files that each program's candidates replace."""
        self.entry = root
        """What `{bin}` stands for."""
        scratch.mkdir(parents=True, exist_ok=True)
        (scratch / "began").touch()
        self.began = (scratch / "began").stat().st_ctime_ns
        """A time before the copies were made, by the clock that stamps files."""
        self._scratch = scratch
        self._snapshots: list[Snapshot] = []
        self._built_at: dict[Path, int] = {}
        self._placed: list[Path] = []
        for tree in trees:
            if not tree.exists() and tree.parent.is_dir():
                # A copy can be mounted only on a folder that exists.
                tree.mkdir()
                weakref.finalize(self, _remove_if_empty, tree)
            copy_tree(tree, self.copy_of(tree))
        self._shell = Shell([(self.copy_of(tree), tree) for tree in trees])
        self.in_mirror = bool(trees) and not self._mount()
        if self.in_mirror:
            self._shell = Shell()
            self._complete_mirror()

    def _mount(self) -> bool:
        if os.environ.get("HOTPAVE_NO_MOUNTS"):
            return False
        try:
            self._shell.start()
        except HotpaveError:
            return False
        return True

    def _complete_mirror(self) -> None:
        """Makes paths such as ../data work, and keeps absolute links from leading back into the trees."""
        for tree in self.trees:
            for folder in tree.parents:
                for neighbour in folder.glob("*"):
                    if not os.path.lexists(self.copy_of(neighbour)):
                        self.copy_of(neighbour).symlink_to(neighbour)
            for link in [Path(entry) for entry in walk(self.copy_of(tree)) if entry.is_symlink()]:
                if self.is_private(target := link.readlink()):
                    link.unlink()
                    link.symlink_to(self.copy_of(target))

    def copy_of(self, path: Path) -> Path:
        return self.mirror / path.relative_to("/")

    def is_private(self, path: Path) -> bool:
        return any(path.is_relative_to(tree) for tree in self.trees)

    def users_path(self, path: Path) -> Path:
        """The path that the user knows a file by."""
        return "/" / path.relative_to(self.mirror) if path.is_relative_to(self.mirror) else path

    def commands_path(self, path: Path) -> Path:
        """The path that commands know one of the user's files by."""
        return self.copy_of(path) if self.in_mirror and self.is_private(path) else path

    def file(self, path: Path | str) -> Path:
        """Where hotpave finds the file that commands see at `path`, with links followed as they would."""
        found, links = Path("/"), 0
        parts = list(self.users_path(self.root / path).parts)
        while parts and links < MOST_LINKS:
            step = Path(os.path.normpath(found / parts.pop(0)))
            if (actual := self._actual(step)).is_symlink():
                parts[:0] = self.users_path(actual.readlink()).parts
                links += 1
            else:
                found = step
        return self._actual(found)

    def _actual(self, path: Path) -> Path:
        return self.copy_of(path) if self.is_private(path) else path

    def trees_named_in(self, text: bytes) -> list[Path]:
        """The trees that a build file or command would reach past their copies."""
        return [tree for tree in self.trees if self.in_mirror and _mention(tree).search(text)]

    def run(
        self, command: str, stdout: Path, stderr: Path, env: Mapping[str, str], conditions: Conditions
    ) -> Finished:
        text = os.fsencode(command)
        for tree in self.trees_named_in(text):
            text = _mention(tree).sub(lambda match: os.fsencode(self.mirror) + match[0], text)
        folder = self.commands_path(self.root)
        environment = {**os.environ, "PWD": str(folder), **self.env, **env}
        finished = self._shell.run(os.fsdecode(text), folder, environment, stdout, stderr, conditions)
        # Output that was cut short would pass for the program's own.
        if not finished.stopped and shutil.disk_usage(stdout.parent).free < LEAST_FREE_BYTES:
            raise HotpaveError(f"the disk that holds {self._scratch.parent} is full; TMPDIR can name another")
        return finished

    @property
    def warden(self) -> int | None:
        return self._shell.warden

    def add_program(self, name: str, files: Sequence[Path]) -> None:
        self.places[name] = files
        self._built_at |= {file: file.stat().st_mtime_ns for file in files}

    def place(self, binaries: Binaries) -> None:
        """Puts a candidate where the build left its programs, as old as they were, for `make check`."""
        self._placed = []
        for name, binary in binaries.items():
            for place in self.places[name]:
                place.parent.mkdir(parents=True, exist_ok=True)
                place.unlink(missing_ok=True)
                shutil.copyfile(binary, place)
                place.chmod(0o755)
                os.utime(place, ns=(self._built_at[place], self._built_at[place]))
                self._placed.append(place)

    def replaced(self) -> bool:
        """Whether a command has built the program again over the candidate."""
        return any(file.exists() and file.stat().st_mtime_ns != self._built_at[file] for file in self._placed)

    def remember(self) -> None:
        """Takes the present state of the copies as the one that `restore` goes back to."""
        leave = frozenset(self._built_at)
        remove(self._scratch / "built")
        self._snapshots = [
            Snapshot(tree, self.copy_of(tree), self._scratch / "built" / str(number), leave)
            for number, tree in enumerate(self.trees)
        ]

    def restore(self) -> bool:
        """Undoes what commands did to the copies, and says whether they did anything."""
        changed = [snapshot.restore() for snapshot in self._snapshots]
        return any(changed)

    def close(self) -> None:
        self._shell.close()


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def _mention(tree: Path) -> re.Pattern[bytes]:
    return re.compile(rb"(?:(?<![\w./})-])|(?<=-[A-Z]))%b(?![\w.-])" % re.escape(os.fsencode(tree)))
