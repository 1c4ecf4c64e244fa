"""A folder of programs named like compilers and binary tools, to go first on a build's PATH."""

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
_TOOL = re.compile(
    rf"(?:{os.uname().machine}-(?:\w+-)?linux-gnu-)?(?:gcc-|llvm-)?"
    r"(cc|gcc|clang|c\+\+|g\+\+|clang\+\+|ar|ranlib|nm|ld|objcopy|strip)(?:-[\d.]+|\.bfd|\.gold|\.lld)?"
)
_ALWAYS = ("cc", "gcc", "clang", "c++", "g++", "clang++", "ar", "ranlib", "nm", "llvm-ar", "llvm-ranlib")


class StandIns:
    def __init__(self, folder: Path, *, last: Sequence[str], runnable: bool) -> None:
        self.folder = folder
        self.bin = folder / "bin"
        self.bin.mkdir(parents=True)
        (folder / "links").mkdir()
        (folder / "recording").touch()
        settings = standin.Settings(
            llvm=str(find().prefix / "bin"),
            folder=str(folder),
            first=list(find().clang_flags),
            last=list(last),
            runnable=runnable,
        )
        (folder / "settings.json").write_text(json.dumps(settings))
        _write_script(folder / "record-link", self._role("record-link"))
        # CMake looks for this next to the compiler before it builds C++20.
        if (scanner := find().path("clang-scan-deps")).exists():
            (self.bin / scanner.name).symlink_to(scanner)
        for name in sorted({*_ALWAYS, *(_installed_tools() if runnable else ())}):
            if command := self._command(name):
                _write_script(self.bin / name, command)

    def _role(self, *role: str) -> list[str]:
        return [sys.executable, "-I", "-S", standin.__file__, str(self.folder / "settings.json"), *role]

    def _command(self, name: str) -> list[str] | None:
        match = _TOOL.fullmatch(name)
        assert match
        tool = match[1]
        if tool in ("ar", "ranlib", "nm"):
            reads_bitcode = find().path(f"llvm-{tool}")
            return [str(reads_bitcode)] if reads_bitcode.exists() else None
        if tool in ("ld", "objcopy", "strip"):
            real = shutil.which(name)
            return self._role("ld" if tool == "ld" else "edit", real) if real else None
        return self._role("clang++" if tool.endswith("++") else "clang")

    def environment(self) -> dict[str, str]:
        """Compilers go by bare names, since builds like to put their compiler's name into the program."""
        return {
            "PATH": f"{self.bin}:{os.environ.get('PATH', os.defpath)}",
            "CC": _with_users_flags("clang", "CC"),
            "CXX": _with_users_flags("clang++", "CXX"),
            "CCACHE_DISABLE": "1",
        }

    def redirect(self, text: bytes) -> bytes:
        """A build file or command with paths such as /usr/bin/cc leading here."""
        names = b"|".join(re.escape(os.fsencode(path.name)) for path in sorted(self.bin.iterdir()))
        folder = rb"(?:/usr|/opt|(?=/bin/))(?:/[\w.+-]+)*?/(?:bin|ccache)"
        pattern = rb"(?<![\w./})-])%b/(%b)(?![\w./+-])" % (folder, names)
        return re.sub(pattern, lambda match: os.fsencode(self.bin) + b"/" + match[1], text)

    def asked_for_lines(self) -> bool:
        """Whether the build itself has asked for line tables alone, as hotpave does."""
        return (self.folder / "asked-for-lines").exists()

    def links(self) -> list[Path]:
        """The folder of each recorded link, oldest first."""
        lines = sorted(self.folder.glob("links/*/line.json"), key=lambda line: line.stat().st_mtime_ns)
        return [line.parent for line in lines]

    def stop_recording(self) -> None:
        """Workloads may go on to build their tests. What has been recorded stays where it is."""
        (self.folder / "recording").unlink()


def _installed_tools() -> set[str]:
    programs = (path.name for folder in os.get_exec_path() for path in Path(folder).glob("*"))
    return set(filter(_TOOL.fullmatch, programs))


def _with_users_flags(compiler: str, variable: str) -> str:
    """A cross compiler, or one for another C library, stays: clang would build something else."""
    chosen = os.environ.get(variable, "")
    programs, *users_flags = re.split(r"\s(?=-)", chosen, maxsplit=1)
    if programs.strip() and not _TOOL.fullmatch(Path(programs.split()[-1]).name):
        return chosen
    return " ".join([compiler, *users_flags])


def _write_script(path: Path, command: list[str]) -> None:
    path.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'))
    path.chmod(0o755)
