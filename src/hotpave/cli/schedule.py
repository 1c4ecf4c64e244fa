"""The command that schedules C for a VLIW processor."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hotpave.cli import options


class Target(StrEnum):
    HEXAGON = "hexagon"


class Scheduler(StrEnum):
    SELECTIVE = "selective"
    LLVM = "llvm"


_WITHOUT_HELP = (
    "Switch off any of predication, renaming, speculation, pipelining, duplication and data-speculation, "
    "separated by commas."
)


def schedule(
    sources: Annotated[list[Path], typer.Argument(help="C files.", show_default=False)],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="A static executable, or a .o or .s file.", show_default=False),
    ],
    target: Annotated[Target, typer.Option(help="The processor: Hexagon v67.")] = Target.HEXAGON,
    scheduler: Annotated[Scheduler, typer.Option(help="Whose schedule to build.")] = Scheduler.SELECTIVE,
    cflags: options.Cflags = None,
    train: options.Train = None,
    check: Annotated[
        list[str] | None, typer.Option(metavar="CMD", help="Like --train, but only compared and measured.")
    ] = None,
    without: Annotated[str, typer.Option(metavar="NAMES", help=_WITHOUT_HELP, show_default=False)] = "",
    effort: Annotated[
        float, typer.Option(min=0, max=100, metavar="FACTOR", help="How many schedules to try for hot code.")
    ] = 1.0,
    force: Annotated[
        bool, typer.Option("--force", help="Keep the new schedule even where LLVM's is faster.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Build C for Hexagon with a selective scheduler; workloads run under qemu."""
    from hotpave.cli.progress import reporting
    from hotpave.model.schedule import Request, Transformation
    from hotpave.pipeline import schedule as pipeline
    from hotpave.report.schedule import summary

    names = [name.strip() for name in without.split(",") if name.strip()]
    if strange := [name for name in names if name not in list(Transformation)]:
        raise typer.BadParameter(
            f"'{strange[0]}' is none of {', '.join(Transformation)}", param_hint="--without"
        )
    options.ensure_llvm()
    request = Request(
        sources=tuple(sources),
        output=output,
        cflags=cflags or "",
        scheduler=scheduler.value,
        train=tuple(train or ()),
        check=tuple(check or ()),
        without=frozenset(map(Transformation, names)),
        effort=effort,
        force=force,
    )
    with reporting() as progress:
        result = pipeline.schedule(request, progress)
    print(result.model_dump_json(indent=1) if json else summary(result))
