"""Finds LLVM 22: the one named by HOTPAVE_LLVM, else the system's, else the one `hotpave setup` fetched."""

import os
import platform
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import platformdirs

from hotpave.model.errors import HotpaveError

VERSION = 22
TOOLS = (
    "clang", "clang++", "ld.lld", "opt", "llc", "llvm-ar", "llvm-cxxfilt", "llvm-extract", "llvm-link",
    "llvm-mc", "llvm-nm", "llvm-objcopy", "llvm-profdata",
)  # fmt: skip
DEBIAN_PACKAGES = f"clang-{VERSION} lld-{VERSION} llvm-{VERSION} libclang-rt-{VERSION}-dev"


class MissingToolchainError(HotpaveError):
    def __init__(self) -> None:
        super().__init__(
            f"LLVM {VERSION} was not found. Run `hotpave setup`, which needs no root, "
            f"or install the packages {DEBIAN_PACKAGES}."
        )


@dataclass(frozen=True)
class Toolchain:
    prefix: Path

    def path(self, tool: str) -> Path:
        return self.prefix / "bin" / tool

    @property
    def library(self) -> Path | None:
        return next(self.prefix.glob(f"lib*/libLLVM.so.{VERSION}.*"), None)

    @property
    def profile_runtime(self) -> Path | None:
        machine = platform.machine()
        folder = f"lib*/clang/{VERSION}/lib"
        return next(self.prefix.glob(f"{folder}/linux/libclang_rt.profile-{machine}.a"), None) or next(
            self.prefix.glob(f"{folder}/{machine}*/libclang_rt.profile.a"), None
        )

    @property
    def clang_flags(self) -> tuple[str, ...]:
        """What makes clang build against this machine's headers and libraries; conda-forge's has its own."""
        if not (self.prefix / "conda-meta").is_dir():
            return ()
        target = f"--target={platform.machine()}-pc-linux-gnu"
        return ("--no-default-config", "--sysroot=/", "--gcc-toolchain=/usr", target)

    def missing(self) -> list[str]:
        parts = {tool: self.path(tool).exists() for tool in TOOLS}
        parts |= {f"libLLVM {VERSION}": bool(self.library), "profile runtime": bool(self.profile_runtime)}
        return [name for name, present in parts.items() if not present]


def fetched_prefix() -> Path:
    return platformdirs.user_data_path("hotpave") / f"llvm-{VERSION}"


def candidates() -> Iterator[Toolchain]:
    for name in (f"llc-{VERSION}", "llc"):
        if program := shutil.which(name):
            yield Toolchain(Path(program).resolve().parent.parent)
    yield Toolchain(fetched_prefix())


@cache
def find() -> Toolchain:
    if named := os.environ.get("HOTPAVE_LLVM"):
        toolchain = Toolchain(Path(named).absolute())
        if missing := toolchain.missing():
            raise HotpaveError(f"HOTPAVE_LLVM names {named}, which lacks: {', '.join(missing)}")
        return toolchain
    for toolchain in candidates():
        if not toolchain.missing():
            return toolchain
    raise MissingToolchainError
