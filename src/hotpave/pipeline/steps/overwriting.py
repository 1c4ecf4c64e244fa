"""Which existing file an output may replace: an earlier result of its kind, and never an input."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hotpave.measure.command import named_files
from hotpave.model.errors import HotpaveError
from hotpave.model.files import write_atomically

_HEAD_BYTES = 1 << 20
_FOLDER_MARK = ".hotpave"
LIBRARY_MARK = b"\0written by hotpave\n"
"""Ends each library that is written beside a result. The user did not name it, so only this lets it be replaced."""


@dataclass(frozen=True)
class Kind:
    noun: str
    start: bytes
    """A pattern for how such a file begins."""
    suffixes: tuple[str, ...] = ()

    def has(self, path: Path) -> bool:
        with path.open("rb") as file:
            return path.suffix in self.suffixes or bool(
                re.match(self.start, file.read(_HEAD_BYTES), re.DOTALL)
            )


PROGRAM = Kind("a program", rb"\x7fELF.{12}(\x02|\x03)|!<arch>")
SCHEDULED = Kind("a program", rb"\x7fELF", (".s",))
IR = Kind("LLVM IR", rb"BC\xc0\xde|; ModuleID|source_filename", (".ll", ".bc"))
PICTURE = Kind("a picture", rb"(?!)", (".svg", ".png", ".pdf", ".dot"))
PROFILE = Kind("a profile", rb'(?=.*"format":)(?!.*"source":)(?=.*"functions":|[^,]*$)')
RECIPE = Kind("a recipe", rb'(?=.*"format":).*"(source|programs)":')
REPORT = Kind("a report of hotpave's", rb"<!doctype html>.*<title>(Schedule of |[^<]*hotpave)")
BESIDE = {".recipe.json": RECIPE, ".report.html": REPORT}


def is_occupied(path: Path) -> bool:
    """Whether writing there would lose anything."""
    return path.is_file() and path.absolute().parent != Path("/dev") and path.stat().st_size > 0


def is_among(path: Path, others: Iterable[Path]) -> bool:
    """By any name, link or spelling."""
    return any(other.exists() and path.samefile(other) for other in others)


def is_named(path: Path, commands: Iterable[str], root: Path) -> bool:
    """A result with its report beside it is not meant: `--preset fast` does not read the file `fast`."""
    if any(path.with_name(path.name + suffix).exists() for suffix in BESIDE):
        return False
    return is_among(path, (root / name for command in commands for name in named_files(command, root)))


def refusal(path: Path, what: str, option: str = "-o") -> HotpaveError:
    return HotpaveError(f"{option} would overwrite {what} {path}; name another place, or remove it first")


def check_output(
    path: Path | None,
    kind: Kind,
    sources: Iterable[Path | None],
    commands: Sequence[str] = (),
    option: str = "-o",
) -> None:
    """Refuses an output that would replace one of `sources`, a file that a command names, or one of another kind."""
    if path and path.is_file() and is_among(path, filter(None, sources)):
        raise refusal(path, "the source or input", option)
    if not path or not is_occupied(path):
        return
    if is_named(path, commands, Path.cwd()):
        raise refusal(path, "a command's input,", option)
    if not kind.has(path):
        raise refusal(path, f"something that is not {kind.noun},", option)


def is_written_library(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - len(LIBRARY_MARK)))
        return file.read() == LIBRARY_MARK


def check_folder(folder: Path | None, option: str) -> None:
    """For outputs whose names are not known beforehand. Nothing in the folder may be the user's."""
    if not folder or not folder.exists():
        return
    if not folder.is_dir():
        raise HotpaveError(f"{option} has to name a folder, and {folder} is not one")
    if any(folder.iterdir()) and not (folder / _FOLDER_MARK).exists():
        raise HotpaveError(f"{option} could overwrite files in {folder}; name a new or empty folder")


def mark_folder(folder: Path) -> None:
    write_atomically(folder / _FOLDER_MARK, "hotpave wrote this folder, and may replace what is in it.\n")


class Tripwire:
    """Tells whether commands read a file of the private copy, by its time of access."""

    def __init__(self, copy: Path) -> None:
        self._copy = copy
        status = copy.stat()
        self.was_read_before = status.st_atime_ns > status.st_ctime_ns
        self._set()
        with copy.open("rb") as file:
            file.read(1)
        self.works = self.was_read
        """Not where the file system keeps no such times."""
        self._set()

    def _set(self) -> None:
        os.utime(self._copy, ns=(0, self._copy.stat().st_mtime_ns))

    @property
    def was_read(self) -> bool:
        return not self._copy.exists() or self._copy.stat().st_atime_ns != 0
