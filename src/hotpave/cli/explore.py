"""The commands for looking at one step: counts, one transformation, a picture."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from hotpave.cli import options

Input = Annotated[
    Path, typer.Argument(metavar="FILE", help="LLVM IR (.ll, .bc), C or C++.", show_default=False)
]
Counts = Annotated[
    Path | None,
    typer.Option("--profile", help="Counts from `hotpave profile`. [default: the IR's branch weights]"),
]
_THRESHOLD_HELP = "The least probability of an edge on a trace. [default: 0.7]"
Threshold = Annotated[float | None, typer.Option(min=0, max=1, metavar="P", help=_THRESHOLD_HELP)]


def profile(
    sources: options.Sources = None,
    cflags: options.Cflags = None,
    build: options.Build = None,
    binary: options.Binary = None,
    tree: options.Tree = None,
    train: options.Train = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The saved counts.")] = Path(
        "hotpave.profile.json"
    ),
    ir: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also save the IR, with the counts in it.")
    ] = None,
    function: Annotated[str | None, typer.Option(metavar="NAME", help="Print only this function.")] = None,
    config: options.Config = None,
    json: options.Json = False,
) -> None:
    """Count blocks, edges, mispredictions and values; print and save the counts."""
    given = {
        "sources": sources,
        "cflags": cflags,
        "build": build,
        "binary": binary,
        "tree": tree,
        "train": train,
    }
    from hotpave.cli.config import read_settings

    settings, json = read_settings(config, {**given, "json": json})
    options.ensure_llvm()
    from hotpave.cli.progress import reporting
    from hotpave.pipeline import profile as pipeline
    from hotpave.pipeline.steps.overwriting import IR, PROFILE, check_output
    from hotpave.report.counts import counts_table

    for path, kind, option in ((output, PROFILE, "-o"), (ir, IR, "--ir")):
        check_output(path, kind, map(Path, settings.sources), [*settings.train, settings.cflags], option)
    with reporting() as progress:
        profiled = pipeline.profile(settings, Path.cwd(), progress)
    shown = profiled.only(function)
    profiled.save(output, ir)
    print(shown.model_dump_json(indent=1) if json else counts_table(shown, profiled.places))
    print(f"Saved the counts in {output}.", file=sys.stderr)


def opt(
    file: Input,
    passes: Annotated[
        str, typer.Option("--passes", "-p", metavar="NAMES", help="Such as superblock,unroll:factor=4.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .ll or .bc file. [default: stdout]")
    ] = None,
    counts: Counts = None,
    function: Annotated[str | None, typer.Option(metavar="NAME", help="Change only this function.")] = None,
    threshold: Threshold = None,
    cflags: options.Cflags = None,
    plain: Annotated[
        bool, typer.Option("--plain", help="Take C as clang first writes it, unoptimized.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Run single passes on one file, wherever they are legal."""
    if json and not output:
        raise typer.BadParameter("the IR and the JSON cannot both go to stdout; add -o", param_hint="--json")
    options.ensure_llvm()
    from hotpave.pipeline.opt import transform
    from hotpave.pipeline.steps.overwriting import IR, check_output

    check_output(output, IR, [file, counts])
    names = passes.split(",")
    result = transform(
        file, names, profile=counts, function=function, threshold=threshold, cflags=cflags or "", plain=plain
    )
    if output:
        result.save(output)
    else:
        sys.stdout.buffer.write(result.text())
    print(result.json() if json else result.summary(), file=sys.stdout if output else sys.stderr)


def cfg(
    file: Input,
    output: Annotated[Path, typer.Option("--output", "-o", help="A .svg, .png, .pdf or .dot file.")],
    function: Annotated[str | None, typer.Option(metavar="NAME", help="[default: the hottest]")] = None,
    counts: Counts = None,
    threshold: Threshold = None,
    cflags: options.Cflags = None,
) -> None:
    """Draw a function's control flow with its heat, traces and clones."""
    options.ensure_llvm()
    from hotpave.pipeline.cfg import draw_function
    from hotpave.pipeline.steps.overwriting import PICTURE, check_output

    check_output(output, PICTURE, [file, counts])
    draw_function(file, output, function=function, profile=counts, threshold=threshold, cflags=cflags or "")
