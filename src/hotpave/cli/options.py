"""The options that several commands share, and hotpave.toml, where any option may stand."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hotpave.model.errors import HotpaveError

if TYPE_CHECKING:
    from hotpave.model.settings import Settings

CONFIG = Path("hotpave.toml")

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


def read_settings(config: Path | None, given: dict[str, Any]) -> tuple["Settings", bool]:
    """The file's options with the command line's on top, and whether either asks for JSON."""
    import tomllib

    from hotpave.model.settings import Settings
    from hotpave.passes.driver import unknown

    path = config or CONFIG
    try:
        stored = tomllib.loads(path.read_text("utf-8-sig")) if config or path.exists() else {}
    except ValueError as error:
        raise HotpaveError(f"{path}: {error}") from None
    known = [*Settings.model_fields, "json"]
    if strange := [key for key in stored if key not in known]:
        raise HotpaveError(f"{path}: {unknown('key', strange[0], known)}")
    given = {
        key: value for key, value in given.items() if value is not None and value is not False and value != []
    }
    # Naming a program on the command line replaces the file's, whichever way that one is given.
    replaced = (
        ("build", "binary", "tree", "install")
        if "sources" in given
        else ("sources", "cflags")
        if "build" in given
        else ()
    )
    options = {key: value for key, value in stored.items() if key not in replaced} | given
    wants_json = bool(options.pop("json", False))
    return Settings.of(options), wants_json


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
