"""The folder that keeps sources, inputs, binaries and results between runs."""

import fcntl
import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

import platformdirs


def root() -> Path:
    return platformdirs.user_cache_path("hotpave-bench")


def cached(path: Path, make: Callable[[Path], object]) -> Path:
    """Returns `path`, a file or a folder. If it is missing, `make` first creates it under another name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f".{path.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            partial = path.with_name(f".{path.name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            make(partial)
            partial.rename(path)
    return path


def key(*facts: object) -> str:
    """A short name that changes whenever one of the facts does."""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:10]
