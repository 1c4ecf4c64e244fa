"""Puts results into the user's own, normally built tree, so that installing or packaging takes them."""

import filecmp
import os
import time
from pathlib import Path

from hotpave.capture import archives, elf, libtool
from hotpave.capture.capture import Capture
from hotpave.model.errors import HotpaveError
from hotpave.model.files import write_atomically
from hotpave.model.program import Binaries

_NINJA_COLUMNS = 5


def targets(capture: Capture, root: Path) -> dict[str, list[Path]]:
    """The files that `install` would replace. Call it early: it refuses a tree that is not built."""
    workspace = capture.workspace
    found = {}
    for program in capture.programs:
        path = libtool.real_file((root / program.name).resolve())
        if not path.is_file() or not (elf.inspect(path) or archives.is_archive(path)):
            raise HotpaveError(f"--install replaces {program.name}, which is not built; run your build first")
        # Packaging may take any of the copies that the build makes, as setuptools does.
        copies = [workspace.users_path(copy) for copy in workspace.places[program.name]]
        same = [copy for copy in copies if copy.is_file() and filecmp.cmp(copy, path, shallow=False)]
        found[program.name] = list(dict.fromkeys([path, *same]))
    return found


def install(capture: Capture, root: Path, binaries: Binaries) -> list[Path]:
    """Replaces each program by its result, and returns the files that changed."""
    replaced = []
    for name, paths in targets(capture, root).items():
        for path in paths:
            content, mode = binaries[name].read_bytes(), path.stat().st_mode
            if description := libtool.description_that_relinks(path):
                content = _without_build_folders(content, binaries[name], capture)
            write_atomically(path, content, executable=True)
            path.chmod(mode)
            if description:
                libtool.install_as_it_is(description)
            replaced.append(path)
    # A program that looked older than its library would be linked again.
    now = time.time_ns()
    for path in replaced:
        os.utime(path, ns=(now, now))
    _tell_ninja(replaced, capture)
    return replaced


def _without_build_folders(content: bytes, binary: Path, capture: Capture) -> bytes:
    """Does to the search path what libtool's second link would have done."""
    linked = elf.inspect(binary)
    if not linked or not linked.search_path:
        return content
    folders = [name for name in linked.search_path.split(":") if not capture.workspace.is_private(Path(name))]
    old, new = os.fsencode(linked.search_path), os.fsencode(":".join(folders))
    return content.replace(b"\0%b\0" % old, b"\0%b\0" % new.ljust(len(old), b"\0"), 1)


def _tell_ninja(replaced: list[Path], capture: Capture) -> None:
    """Ninja goes by the times in its log, where a program would still be older than its library."""
    for path in replaced:
        folders = filter(capture.workspace.is_private, path.parents)
        build = next((folder for folder in folders if (folder / ".ninja_log").exists()), None)
        if not build:
            continue
        # The last line for a file counts. Another release of Ninja than the tree's would start the log anew.
        rows = [line.split(b"\t") for line in (build / ".ninja_log").read_bytes().splitlines()]
        own = [row for row in rows if len(row) == _NINJA_COLUMNS and row[3] == bytes(path.relative_to(build))]
        with (build / ".ninja_log").open("ab") as log:
            for start, end, _, name, command in own[-1:]:
                log.write(b"\t".join([start, end, b"%d" % path.stat().st_mtime_ns, name, command]) + b"\n")
