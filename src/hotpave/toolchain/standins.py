"""A folder of programs named like the machine's compilers and linkers, to go first on a build's PATH."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from hotpave.toolchain import standin
from hotpave.toolchain.locate import find

# A tool may carry this machine's triple before its name, and a version after it.
_NAME = (
    rf"(?:{os.uname().machine}-(?:\w+-)?linux(?:-gnu)?-)?"
    r"(cc|gcc|clang|c\+\+|g\+\+|clang\+\+|ld)(?:-[\d.]+|\.bfd|\.gold|\.lld|\.mold)?"
)
_BY_PATH = re.compile(rb"(?<![\w./})-])(?:/[\w.+-]+)+/%b(?![\w./+-])" % _NAME.encode())
_LINKERS = ("ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold")


class StandIns:
    """`began` is the time, in nanoseconds, before which the build's private files did not exist."""

    def __init__(self, folder: Path, began: int, added: Sequence[str] = ()) -> None:
        self.folder = folder
        self.bin = folder / "bin"
        for name in ("bin", "linkers", "compilations", "links", "files", "temporaries"):
            (folder / name).mkdir(parents=True)
        (folder / "recording").touch()
        settings = standin.Settings(
            llvm=str(find().prefix / "bin"),
            clang_flags=list(find().clang_flags),
            added=list(added),
            began=began,
        )
        (folder / "settings.json").write_text(json.dumps(settings))
        for name in _LINKERS:
            self._write(folder / "linkers" / name, name)

    def _write(self, path: Path, real: str) -> None:
        match = re.fullmatch(_NAME, path.name)
        assert match
        role = "ld" if match[1] == "ld" else "c++" if match[1].endswith("++") else "cc"
        command = [sys.executable, "-I", "-S", standin.__file__, str(self.folder), role, real]
        path.parent.mkdir(parents=True, exist_ok=True)
        # A configure script tries the compiler hundreds of times, and Python takes longer to start than it does.
        is_no_wrapper = "/" in real and re.fullmatch(_NAME, Path(real).resolve().name)
        direct = f'case "$*" in *conftest*) exec {shlex.quote(real)} "$@" ;; esac\n' if is_no_wrapper else ""
        path.write_bytes(os.fsencode(f'#!/bin/sh\n{direct}exec {shlex.join(command)} "$@"\n'))
        path.chmod(0o755)

    def standing_in_for(self, real: Path) -> Path:
        """A program of the same name that runs the one at `real`."""
        path = self.folder / "by-path" / os.path.normpath(real).lstrip("/")
        if not path.exists():
            self._write(path, str(real))
        return path

    def environment(self) -> dict[str, str]:
        """Compilers keep their bare names, since builds like to put their compiler's name into the program."""
        installed = {path.name for folder in os.get_exec_path() for path in Path(folder).glob("*")}
        for name in (name for name in installed if re.fullmatch(_NAME, name)):
            if real := shutil.which(name):
                self._write(self.bin / name, str(Path(real).absolute()))
        chosen = {name: os.environ[name] for name in ("CC", "CXX", "LD") if name in os.environ}
        return {
            "PATH": f"{self.bin}:{os.environ.get('PATH', os.defpath)}",
            "CCACHE_DISABLE": "1",
            **{name: os.fsdecode(self.redirect(os.fsencode(value))) for name, value in chosen.items()},
        }

    def redirect(self, text: bytes) -> bytes:
        """A build file or command with paths such as /usr/bin/cc leading to stand-ins."""

        def redirected(match: re.Match[bytes]) -> bytes:
            real = Path(os.fsdecode(match[0]))
            return (
                bytes(self.standing_in_for(real)) if real.is_file() and os.access(real, os.X_OK) else match[0]
            )

        return _BY_PATH.sub(redirected, text)

    def compilations(self) -> list[Path]:
        """The folder of each recorded compilation, oldest first."""
        return self._records("compilations/*/compilation.json")

    def links(self) -> list[Path]:
        """The folder of each recorded link, oldest first."""
        return self._records("links/*/line.json")

    def _records(self, pattern: str) -> list[Path]:
        return [each.parent for each in sorted(self.folder.glob(pattern), key=lambda p: p.stat().st_mtime_ns)]

    def stop_recording(self) -> None:
        """Workloads may go on to build their tests. What has been recorded stays where it is."""
        (self.folder / "recording").unlink()
