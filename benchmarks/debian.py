"""Fetches Debian's source packages, without root and without changing the system."""

import tempfile
from pathlib import Path

from benchmarks import cache
from benchmarks.shell import run
from hotpave.model.errors import HotpaveError


def fetch(package: str, *, patched: bool = True) -> Path:
    """The unpacked source package. It is shared: copy it before building in it."""
    path = cache.root() / "sources" / (package if patched else f"{package}.upstream")
    return cache.cached(path, lambda folder: _unpack(package, patched, folder))


def source_list(index_targets: str) -> str:
    """A deb-src line for each of Debian's own archives, given lines of `origin uri release component`."""
    rows = (line.split() for line in index_targets.splitlines())
    lines = (f"deb-src {' '.join(row[1:])}\n" for row in rows if len(row) == 4 and row[0] == "Debian")
    return "".join(dict.fromkeys(lines))


def _unpack(package: str, patched: bool, folder: Path) -> None:
    state = cache.cached(cache.root() / "apt", _fetch_index)
    with tempfile.TemporaryDirectory(dir=folder.parent) as download:
        _apt_get(state, "source", "--download-only", "--only-source", package, cwd=Path(download))
        options = ["--no-copy"] if patched else ["--no-copy", "--skip-patches"]
        run("dpkg-source", *options, "--extract", next(Path(download).glob("*.dsc")), folder)


def _fetch_index(state: Path) -> None:
    fields = "$(ORIGIN) $(REPO_URI) $(RELEASE) $(COMPONENT)"
    sources = source_list(run("apt-get", "indextargets", "--format", fields).decode())
    if not sources:
        raise HotpaveError("apt knows no Debian archive. On Debian, run `apt-get update` first.")
    (state / "lists" / "partial").mkdir(parents=True)
    (state / "sources.list").write_text(sources)
    _apt_get(state, "update", "--error-on=any")


def _apt_get(state: Path, *arguments: str, cwd: Path | None = None) -> None:
    private = {
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": "/dev/null",
        "Dir::State::Lists": state / "lists",
        "Dir::Cache": state,
    }
    run("apt-get", *(f"-o{name}={value}" for name, value in private.items()), *arguments, cwd=cwd)
