"""The command that finds the change that breaks a workload."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from hotpave.cli import options


def bisect(
    sources: Annotated[
        list[str] | None,
        typer.Argument(help="A NAME.recipe.json; or with --force, C or C++ files.", show_default=False),
    ] = None,
    cflags: options.Cflags = None,
    build: options.Build = None,
    binary: options.Binary = None,
    tree: options.Tree = None,
    train: options.Train = None,
    check: Annotated[
        list[str] | None, typer.Option(metavar="CMD", help="The workload that fails. It is not trained on.")
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(help="Your own build, to compare plain clang's with first.")
    ] = None,
    force: Annotated[
        list[str] | None, typer.Option(metavar="all|NAMES", help="Suspect these passes, and not a recipe.")
    ] = None,
    level: Annotated[
        list[str] | None, typer.Option(metavar="LEVELS", help="With --force: clone for these CPU levels.")
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="With --force: leave this function to LLVM.")
    ] = None,
    save: Annotated[Path, typer.Option(metavar="DIR", help="Where the reproducer goes.")] = Path(
        "hotpave-reproducer"
    ),
    config: options.Config = None,
    json: options.Json = False,
) -> None:
    """Narrow a failing workload to one change in one function, and save a reproducer."""
    given = {key: value for key, value in locals().items() if key not in ("save", "config")}
    from hotpave.cli.config import read_settings
    from hotpave.cli.progress import reporting
    from hotpave.model.errors import HotpaveError
    from hotpave.pipeline import bisect as pipeline
    from hotpave.pipeline.steps.environment import as_recorded
    from hotpave.pipeline.steps.project import project_folder
    from hotpave.pipeline.steps.stored import load_recipe
    from hotpave.report.bisection import bisection_summary

    recipe, root = None, Path.cwd()
    if sources and sources[0].endswith(".json"):
        if any((sources[1:], cflags, build, binary, tree, force, level, keep)):
            raise HotpaveError("a recipe says what to build and how, so give only workloads with it")
        recipe = load_recipe(Path(sources[0]))
        root, source = project_folder(Path(sources[0]), recipe), recipe.source
        given |= {"sources": list(source.files), "cflags": source.cflags, "build": source.build}
        # Nothing is trained, so either kind of workload will do.
        given |= {"binary": list(source.binaries), "tree": list(source.trees), "train": train or check}
    settings, json = read_settings(config, given)
    options.ensure_llvm()
    with reporting() as progress, as_recorded(recipe, root, progress) if recipe else nullcontext():
        found = pipeline.bisect(settings, recipe, root, save, progress)
    print(found.model_dump_json(indent=1) if json else bisection_summary(found))
