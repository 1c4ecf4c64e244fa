"""The options that several commands share."""

import sys
from pathlib import Path
from typing import Annotated

import typer

Sources = Annotated[
    list[str] | None, typer.Argument(help="C or C++ files; or use --build.", show_default=False)
]
Cflags = Annotated[str | None, typer.Option(metavar="FLAGS", help="Compiler and linker flags for the files.")]
Build = Annotated[str | None, typer.Option(metavar="CMD", help="A shell command that builds the project.")]
Binary = Annotated[
    list[str] | None, typer.Option(metavar="PATH", help="A program or library that --build makes.")
]
Tree = Annotated[
    list[str] | None, typer.Option(metavar="DIR", help="A further folder that the build writes to.")
]
Train = Annotated[
    list[str] | None,
    typer.Option(
        metavar="CMD", help="A workload. {bin} is the program, {out} a folder for files to compare."
    ),
]
Install = Annotated[
    bool, typer.Option("--install", help="Put the result in place of --binary in your own tree.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Config = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Read options from here, not from hotpave.toml.")
]


def ensure_llvm() -> None:
    """Offers a person at a terminal to fetch LLVM."""
    from hotpave.toolchain.fetch import fetch
    from hotpave.toolchain.locate import VERSION, MissingToolchainError, find

    try:
        find()
    except MissingToolchainError:
        question = f"LLVM {VERSION} was not found. Fetch it from conda-forge (about 250 MB, no root needed)?"
        if not sys.stdin.isatty() or not typer.confirm(question, default=True, err=True):
            raise
        fetch()
