"""From source files or a build command to whole programs in bitcode."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from hotpave.capture.build import capture_build
from hotpave.capture.companions import Companions
from hotpave.capture.files import capture_files
from hotpave.capture.trees import private_trees, remove
from hotpave.capture.workspace import Workspace
from hotpave.model.errors import HotpaveError
from hotpave.model.program import Program, Source
from hotpave.model.progress import Progress


@dataclass(frozen=True)
class Capture:
    programs: tuple[Program, ...]
    """The binaries that were asked for, then the libraries of the same build that they load."""
    workspace: Workspace
    companions: Companions

    def read_source(self, path: Path | str) -> str | None:
        """A file as the build saw it. The path is absolute, or relative to the project's folder."""
        try:
            return self.workspace.file(path).read_text("utf-8-sig", "replace")
        except OSError:
            return None


def capture(
    source: Source, root: Path, scratch: Path, progress: Progress, *, extra_flags: tuple[str, ...] = ()
) -> Capture:
    """Builds the programs once. The result is good for as long as `scratch` exists."""
    if bool(source.files) == (source.build is not None):
        raise HotpaveError("give either source files or --build")
    if source.build is not None and not source.binaries:
        raise HotpaveError("--build needs --binary, the program or shared library that it makes")
    scratch.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="capture-", dir=scratch.resolve()))
    progress.step("Compiling" if source.files else "Building")
    workspace = Workspace(root.resolve(), folder, private_trees(source, root))
    if source.files:
        programs: tuple[Program, ...] = (capture_files(source, workspace, folder, extra_flags),)
        companions = Companions(workspace)
    else:
        programs, companions = capture_build(source, workspace, folder, progress, extra_flags)
    if all(program.unoptimized for program in programs) and "-O3" not in extra_flags:
        workspace.close()
        remove(folder)
        progress.note("Every file has -O0, which would leave nothing to optimize, so -O3 takes its place.")
        return capture(source, root, scratch, progress, extra_flags=(*extra_flags, "-O3"))
    return Capture(programs, workspace, companions)
