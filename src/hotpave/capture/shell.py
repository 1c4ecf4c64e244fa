"""Runs users' shell commands through the warden, so that none of their processes outlives them."""

import contextlib
import json
import subprocess
import sys
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from hotpave.model.errors import HotpaveError, last_lines


@dataclass(frozen=True)
class Conditions:
    """How a command runs. Zero and empty mean no limit."""

    cores: tuple[int, ...] = ()
    timeout: float = 0
    idle_limit: float = 0
    output_limit: int = 0
    disturbed_for: float = 0
    """Slows the command down for so long, to show which parts of its output depend on time."""


@dataclass(frozen=True)
class Finished:
    status: int
    """Negative for a signal."""
    cpu: float
    wall: float
    stopped: Literal["timeout", "idle", "output"] | None


class Shell:
    """Sees each of `mounts`, a copy and a tree, with the copy in place of the tree."""

    def __init__(self, mounts: Sequence[tuple[Path, Path]] = ()) -> None:
        self._mounts = json.dumps(mounts, default=str)
        self._warden: subprocess.Popen[bytes] | None = None

    @property
    def warden(self) -> int | None:
        """The process that all commands descend from."""
        return warden.pid if (warden := self._warden) else None

    def start(self) -> None:
        """Raises HotpaveError where the mounts are not allowed."""
        script = Path(__file__).with_name("warden.py")
        self._warden = subprocess.Popen(
            [sys.executable, "-I", "-S", script, self._mounts],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )
        self._dismiss = weakref.finalize(self, _dismiss, self._warden)
        self._ask(b"")

    def run(
        self,
        command: str,
        folder: Path,
        env: Mapping[str, str],
        stdout: Path,
        stderr: Path,
        conditions: Conditions,
    ) -> Finished:
        if "\0" in command:
            raise HotpaveError(f"the command {command!r} holds a NUL character")
        if not self._warden:
            self.start()
        for earlier in (path for path in (stdout, stderr) if path.is_file()):
            earlier.unlink()
        request = {"command": command, "folder": folder, "env": dict(env), "stdout": stdout, "stderr": stderr}
        return Finished(**self._ask(json.dumps(request | asdict(conditions), default=str).encode() + b"\n"))

    def close(self) -> None:
        if self._warden:
            self._warden = None
            self._dismiss()

    def _ask(self, request: bytes) -> Any:
        assert self._warden and self._warden.stdin and self._warden.stdout
        try:
            self._warden.stdin.write(request)
            self._warden.stdin.flush()
            reply = json.loads(self._warden.stdout.readline() or '{"error": "its parent was killed"}')
            if "error" in reply:
                raise HotpaveError(f"cannot run a command: {reply['error']}")
        except BaseException:
            # Also on Ctrl-C. The next command gets a new warden.
            self.close()
            raise
        return reply


def _dismiss(warden: subprocess.Popen[bytes]) -> None:
    assert warden.stdin and warden.stdout
    with contextlib.suppress(BrokenPipeError):
        warden.stdin.close()
    warden.terminate()
    warden.wait()
    warden.stdout.close()


def tail(log: Path) -> str:
    """The end of a log of any size, to follow a message."""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 8000))
        return last_lines(file.read())
