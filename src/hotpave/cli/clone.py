"""The command that clones functions as the user says."""

from pathlib import Path
from typing import Annotated

import typer

from hotpave.cli import options


def clone(
    sources: options.Sources = None,
    spec: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The clones, selectors and hooks, in TOML.")
    ] = None,
    cflags: options.Cflags = None,
    build: options.Build = None,
    binary: options.Binary = None,
    tree: options.Tree = None,
    train: options.Train = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The new binary; with several --binary, a folder.")
    ] = None,
    install: options.Install = False,
    template: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Only write a starting C file for your own selectors and hooks."),
    ] = None,
    config: options.Config = None,
    json: options.Json = False,
) -> None:
    """Clone functions with flags of their own, select among them at run time, and add hooks."""
    given = dict(locals())
    from hotpave.cli.config import CloneTable, read_table

    table, json = read_table("clone", CloneTable, given.pop("config"), given)
    options.ensure_llvm()
    from hotpave.cli.progress import reporting
    from hotpave.cloning import command as pipeline
    from hotpave.cloning.report import cloned_summary

    with reporting() as progress:
        result = pipeline.clone(**dict(table), progress=progress)
    print(result.model_dump_json(indent=1) if json else cloned_summary(result))
