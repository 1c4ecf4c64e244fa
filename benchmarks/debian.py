"""Keeps Debian's source packages for the benchmarks."""

from pathlib import Path

from benchmarks import cache
from hotpave.toolchain import debian


def fetch(package: str, *, patched: bool = True) -> Path:
    """The unpacked source package. It is shared: copy it before building in it."""

    def unpack(folder: Path) -> None:
        debian.unpack(
            package, cache.cached(cache.root() / "apt", debian.fetch_index), folder, patched=patched
        )

    return cache.cached(cache.root() / "sources" / (package if patched else f"{package}.upstream"), unpack)
