"""Installs LLVM from conda-forge into the user's own data folder."""

import asyncio
import fcntl
import shutil

from hotpave.model.errors import HotpaveError
from hotpave.toolchain.locate import VERSION, Toolchain, fetched_prefix

PACKAGES = ("clang", "clangxx", "lld", "llvm-tools", "compiler-rt")


def fetch() -> Toolchain:
    toolchain = Toolchain(fetched_prefix())
    toolchain.prefix.parent.mkdir(parents=True, exist_ok=True)
    with toolchain.prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if toolchain.missing():
            try:
                asyncio.run(_install(toolchain))
            except BaseException as error:
                # Half an installation could pass for a whole one.
                shutil.rmtree(toolchain.prefix, ignore_errors=True)
                if isinstance(error, Exception):
                    raise HotpaveError(
                        f"LLVM {VERSION} could not be fetched from conda-forge: {error}"
                    ) from None
                raise
    if missing := toolchain.missing():
        raise HotpaveError(f"conda-forge's LLVM {VERSION} lacks: {', '.join(missing)}")
    return toolchain


async def _install(toolchain: Toolchain) -> None:
    import rattler

    specs = [f"{package} {VERSION}.*" for package in PACKAGES]
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, toolchain.prefix, show_progress=False)
