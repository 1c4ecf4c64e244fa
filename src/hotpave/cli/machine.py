"""The commands that look after this machine."""

import sys
from typing import Annotated

import typer


def setup(
    mimalloc: Annotated[
        bool, typer.Option("--mimalloc", help="Also fetch mimalloc's source, to measure what it would gain.")
    ] = False,
) -> None:
    """Fetch LLVM 22, unless the system has it. Needs no root."""
    from hotpave.toolchain.fetch import fetch
    from hotpave.toolchain.locate import VERSION, MissingToolchainError, find

    try:
        toolchain = find()
    except MissingToolchainError:
        print(f"Fetching LLVM {VERSION} from conda-forge (about 250 MB)...", file=sys.stderr)
        toolchain = fetch()
    print(f"LLVM {VERSION} is ready in {toolchain.prefix}.")
    if mimalloc:
        from hotpave.model.progress import Progress
        from hotpave.toolchain.mimalloc import source_folder

        print(f"mimalloc's source is ready in {source_folder(Progress())}.")


def doctor() -> None:
    """Say what is missing on this machine, and how to get it."""
    from hotpave.pipeline.doctor import examine

    checks = list(examine())
    for check in checks:
        state = "ok" if check.found else "MISSING" if check.required else "optional"
        print(f"{state:9}{check.subject:16}{check.found or check.remedy}")
    if any(check.required and not check.found for check in checks):
        raise typer.Exit(1)


def clean() -> None:
    """Empty the cache of compiled code and timings."""
    from hotpave.toolchain import cache

    print(f"Freed {cache.clean() / 1e6:.0f} MB in {cache.folder()}.")
