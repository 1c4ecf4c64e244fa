"""From source files or a build command to programs, each with its original, its files and its link."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from hotpave.capture.build import capture_build
from hotpave.capture.files import capture_files
from hotpave.capture.trees import private_trees
from hotpave.capture.workspace import Workspace
from hotpave.model.errors import HotpaveError
from hotpave.model.program import Program, Source
from hotpave.model.progress import Progress


@dataclass(frozen=True)
class Capture:
    programs: tuple[Program, ...]
    """The binaries that were asked for, then the libraries of the same build that they load."""
    workspace: Workspace

    def read_source(self, path: Path | str) -> str | None:
        """A file as the build saw it. The path is absolute, or relative to the project's folder."""
        try:
            return self.workspace.file(path).read_text("utf-8-sig", "replace")
        except OSError:
            return None


def capture(
    source: Source, root: Path, scratch: Path, progress: Progress, *, extra_flags: tuple[str, ...] = ()
) -> Capture:
    """Builds the programs once. The result is good for as long as `scratch` exists.

    `extra_flags` go to clang when hotpave compiles a file, and not to the build.
    """
    if bool(source.files) == (source.build is not None):
        raise HotpaveError("give either source files or --build")
    if source.build is not None and not source.binaries:
        raise HotpaveError("--build needs --binary, the program or shared library that it makes")
    scratch.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="capture-", dir=scratch.resolve()))
    progress.step("Compiling" if source.files else "Building")
    workspace = Workspace(root.resolve(), folder, private_trees(source, root))
    if source.files:
        return Capture((capture_files(source, workspace, folder, progress, extra_flags),), workspace)
    return Capture(capture_build(source, workspace, folder, progress, extra_flags), workspace)
