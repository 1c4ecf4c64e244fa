"""Keeps finished work on disk, by a digest of all that went into it.

An entry begins with its own checksum, so a damaged one is simply made again. Entries are written atomically,
so any number of runs can share the cache.
"""

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

from hotpave.model.files import write_atomically
from hotpave.toolchain.locate import find
from hotpave.toolchain.tools import run

LIMIT_BYTES = 2 << 30
_CHECKSUM_BYTES = 32
_HALF_WRITTEN = re.compile(r"\.[0-9a-f]{40}\.[0-9a-f]{8}")


def folder() -> Path:
    return Path(os.environ.get("HOTPAVE_CACHE") or platformdirs.user_cache_path("hotpave")) / "entries"


def digest(*parts: bytes | str) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(hashlib.sha256(os.fsencode(part)).digest())
    return total.hexdigest()[:40]


@cache
def own_source() -> str:
    """For the key of an entry that only this very hotpave can read."""
    return digest(*(path.read_bytes() for path in sorted(Path(__file__).parent.parent.rglob("*.py"))))


def load(key: str) -> bytes | None:
    entry = folder() / key
    try:
        content = entry.read_bytes()
        entry.touch()
    except OSError:
        return None
    checksum, value = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return value if hashlib.sha256(value).digest() == checksum else None


def store(key: str, value: bytes) -> None:
    # A full or read-only disk costs time later, but no result now.
    with suppress(OSError):
        write_atomically(folder() / key, hashlib.sha256(value).digest() + value)


def store_first(key: str, value: bytes) -> bool:
    """On a full disk, older entries make way for this one. Says whether it is stored."""
    store(key, value)
    if load(key) != value:
        with suppress(OSError):
            trim(sum(path.lstat().st_size for path in folder().glob("*")) - 2 * len(value))
        store(key, value)
    return load(key) == value


def forget(key: str) -> None:
    with suppress(OSError):
        (folder() / key).unlink()


def cached(make: Callable[[], bytes], *inputs: bytes | str) -> bytes:
    library = find().library
    assert library
    key = digest(str(library), str(library.stat().st_mtime_ns), *inputs)
    if (value := load(key)) is None:
        store(key, value := make())
    return value


def filter_through(tool: str, content: bytes, *arguments: str) -> bytes:
    """Runs one of LLVM's programs from stdin to stdout, unless it has done the same before."""
    return cached(lambda: run(tool, *arguments, stdin=content), tool, content, *arguments)


def trim(limit: int = LIMIT_BYTES) -> int:
    """Removes the entries used longest ago until the rest fit, and says how many bytes that freed."""
    files, freed = [], 0
    for path in folder().glob("*"):
        # Another run may be trimming too.
        with suppress(OSError):
            files.append((path.lstat(), path))
    for status, path in sorted(files, key=lambda each: -each[0].st_mtime):
        limit -= status.st_size
        with suppress(OSError):
            if limit < 0 and _is_entry(path):
                path.unlink()
                freed += status.st_size
    return freed


def _is_entry(path: Path) -> bool:
    """HOTPAVE_CACHE may name a folder that holds other things, so a file has to prove that it is ours."""
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        checksum = file.read(_CHECKSUM_BYTES)
        return bool(_HALF_WRITTEN.fullmatch(path.name)) or (
            hashlib.file_digest(file, "sha256").digest() == checksum
        )


def clean() -> int:
    """Empties the cache and says how many bytes that freed."""
    return trim(limit=-1)
