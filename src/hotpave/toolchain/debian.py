"""Fetches source packages from the archives that apt uses, without root and without changing the system."""

import subprocess
import tempfile
from pathlib import Path

from hotpave.model.errors import HotpaveError, last_lines

_ORIGINS = ("Debian", "Ubuntu")
_LONGEST_SECONDS = 300


def source_list(index_targets: str) -> str:
    """A deb-src line for each of the system's own archives, given lines of `origin uri release component`."""
    rows = (line.split() for line in index_targets.splitlines())
    lines = (f"deb-src {' '.join(row[1:])}\n" for row in rows if len(row) == 4 and row[0] in _ORIGINS)
    return "".join(dict.fromkeys(lines))


def fetch_index(state: Path) -> None:
    fields = "$(ORIGIN) $(REPO_URI) $(RELEASE) $(COMPONENT)"
    sources = source_list(_run("apt-get", "indextargets", "--format", fields))
    if not sources:
        raise HotpaveError("apt knows no archive of Debian or Ubuntu. On those, run `apt-get update` first.")
    (state / "lists" / "partial").mkdir(parents=True)
    (state / "sources.list").write_text(sources)
    _apt_get(state, "update", "--error-on=any")


def unpack(package: str, state: Path, folder: Path, *, patched: bool = True) -> None:
    """`state` is the folder that `fetch_index` has filled."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as download:
        _apt_get(state, "source", "--download-only", "--only-source", package, cwd=Path(download))
        options = ["--no-copy"] if patched else ["--no-copy", "--skip-patches"]
        _run("dpkg-source", *options, "--extract", next(Path(download).glob("*.dsc")), folder)


def _apt_get(state: Path, *arguments: str, cwd: Path | None = None) -> None:
    private = {
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": "/dev/null",
        "Dir::State::Lists": state / "lists",
        "Dir::Cache": state,
    }
    _run("apt-get", *(f"-o{name}={value}" for name, value in private.items()), *arguments, cwd=cwd)


def _run(*command: str | Path, cwd: Path | None = None) -> str:
    try:
        done = subprocess.run(
            command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, timeout=_LONGEST_SECONDS
        )
    except FileNotFoundError:
        raise HotpaveError(f"{command[0]} was not found") from None
    except subprocess.TimeoutExpired:
        raise HotpaveError(f"{command[0]} had not ended after {_LONGEST_SECONDS} s") from None
    if done.returncode:
        raise HotpaveError(f"{command[0]} failed:{last_lines(done.stderr or done.stdout)}")
    return done.stdout.decode(errors="replace")
