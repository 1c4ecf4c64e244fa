"""All that a worker needs to run the workloads without sharing a file system: the project's folder and more."""

import io
import secrets
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hotpave.capture.trees import walk
from hotpave.capture.workspace import Workspace
from hotpave.measure.runner import Runner, Workload
from hotpave.measure.score import Score
from hotpave.model.errors import HotpaveError
from hotpave.model.files import write_atomically

LARGEST_BYTES = 1 << 30
_LARGEST_SCRIPT_BYTES = 1 << 20


class ImmovableError(Exception):
    """Says why the project would not work in another place."""


@dataclass(frozen=True)
class Parcel:
    """Its paths are relative to the project's folder."""

    key: str
    archive: bytes
    places: Mapping[str, Sequence[Path]]
    entry: Path
    originals: Mapping[str, bytes]
    statuses: Mapping[str, int]
    """Each workload's command, and how it ends here."""
    scores: Mapping[str, Score | None]


def pack(workspace: Workspace, workloads: Sequence[Workload]) -> Parcel:
    root = workspace.root
    if len(workspace.trees) > 1:
        raise ImmovableError("the build uses several trees")
    folder = workspace.file(root)
    files = [Path(entry) for entry in walk(folder) if entry.is_file(follow_symlinks=False)]
    if sum(file.stat().st_size for file in files) > LARGEST_BYTES:
        raise ImmovableError(f"the project's folder holds more than {LARGEST_BYTES >> 30} GB")
    # A script that named the real tree would run, or change, the user's own files.
    if workspace.trees and (naming := next((file for file in files if _names(file, root)), None)):
        raise ImmovableError(f"{naming.relative_to(folder)} names the project's folder by its full path")
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.add(folder, ".")

    def relative(path: Path) -> Path:
        path = workspace.users_path(path)
        return path.relative_to(root) if workspace.is_private(path) else Path(".hotpave", path.name)

    return Parcel(
        secrets.token_hex(8),
        archive.getvalue(),
        {name: [relative(path) for path in paths] for name, paths in workspace.places.items()},
        relative(workspace.entry),
        {name: path.read_bytes() for name, path in workloads[0].original.items()},
        {workload.script: workload.status for workload in workloads},
        {workload.script: workload.score for workload in workloads},
    )


def _names(file: Path, root: Path) -> bool:
    content = file.read_bytes() if file.stat().st_size <= _LARGEST_SCRIPT_BYTES else b""
    return bytes(root) in content and b"\0" not in content


def unpack(parcel: Parcel, scratch: Path) -> tuple[Runner, list[Workload]]:
    """The worker learns anew what the original does, since that is what its candidates are held to."""
    root = scratch / "project"
    with tarfile.open(fileobj=io.BytesIO(parcel.archive)) as tar:
        tar.extractall(root, filter="tar")
    workspace = Workspace(root, scratch, [root])
    originals = {name: scratch / f"original-{index}" for index, name in enumerate(parcel.originals)}
    for name, original in originals.items():
        places = [workspace.copy_of(root / path) for path in parcel.places[name]]
        for path in (original, *(place for place in places if not place.exists())):
            write_atomically(path, parcel.originals[name], executable=True)
        workspace.add_program(name, places)
    workspace.entry = workspace.commands_path(root / parcel.entry)
    workspace.remember()
    runner = Runner(workspace, scratch)
    workloads = [runner.learn(command, originals, score=score) for command, score in parcel.scores.items()]
    for workload in workloads:
        if workload.status != parcel.statuses[workload.script]:
            raise HotpaveError(f"`{workload.command}` ends with another status, {workload.status}")
    return runner, workloads
