"""The commands that write a binary."""

from pathlib import Path
from typing import Annotated

import typer

from hotpave.cli import options

Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="The new binary; with several --binary, a folder.")
]


def optimize(
    sources: options.Sources = None,
    cflags: options.Cflags = None,
    build: options.Build = None,
    binary: options.Binary = None,
    tree: options.Tree = None,
    train: options.Train = None,
    check: Annotated[
        list[str] | None,
        typer.Option(metavar="CMD", help="A workload that is compared and timed, but not tuned on."),
    ] = None,
    score: Annotated[
        str | None,
        typer.Option(
            metavar="[higher:|lower:]REGEX", help="Judge by this figure in the output, and not by the clock."
        ),
    ] = None,
    output: Output = None,
    install: options.Install = False,
    baseline: Annotated[
        Path | None, typer.Option(help="The binary that you ship today, to race against.")
    ] = None,
    budget: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Time for tuning. [default: 300]")
    ] = None,
    force: Annotated[
        list[str] | None,
        typer.Option(metavar="all|NAMES", help="Apply these passes wherever legal; time nothing."),
    ] = None,
    level: Annotated[
        list[str] | None, typer.Option(metavar="LEVELS", help="Clone only for these, such as x86-64-v3.")
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Leave this function to LLVM, or this file as built."),
    ] = None,
    allocator: Annotated[
        str | None, typer.Option(metavar="system|mimalloc", help="The malloc to link in. [default: system]")
    ] = None,
    dump: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write hot functions' IR and assembly here.")
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Tune on this Dask scheduler's workers.")
    ] = None,
    config: options.Config = None,
    json: options.Json = False,
) -> None:
    """Build, profile and tune a program, and write the fastest binary that behaves the same."""
    given = dict(locals())
    from hotpave.cli.config import read_settings

    settings, json = read_settings(given.pop("config"), given)
    options.ensure_llvm()
    from hotpave.cli.progress import reporting
    from hotpave.pipeline import optimize as pipeline
    from hotpave.report.summary import summary

    with reporting() as progress:
        result = pipeline.optimize(settings, Path.cwd(), progress)
    print(result.model_dump_json(indent=1) if json else summary(result))


def apply(
    recipe: Annotated[Path, typer.Argument(help="A NAME.recipe.json from `optimize`.", show_default=False)],
    output: Output = None,
    install: options.Install = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail if a function in the recipe has changed.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Build the same binary again from a recipe, with no workload run."""
    options.ensure_llvm()
    from hotpave.cli.progress import reporting
    from hotpave.pipeline import apply as pipeline
    from hotpave.report.summary import applied_summary

    with reporting() as progress:
        result = pipeline.apply(recipe, output, progress, install=install, strict=strict)
    print(result.model_dump_json(indent=1) if json else applied_summary(result))
