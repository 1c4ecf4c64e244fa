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
    sources: Annotated[list[Path] | None, typer.Argument(help="C files.", show_default=False)] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A static executable, or a .o or .s file.")
    ] = None,
    target: Annotated[Target, typer.Option(help="The processor: Hexagon v67.")] = Target.HEXAGON,
    scheduler: Annotated[
        Scheduler | None, typer.Option(help="Whose schedule to build. [default: selective]")
    ] = None,
    cflags: options.Cflags = None,
    train: options.Train = None,
    check: Annotated[
        list[str] | None, typer.Option(metavar="CMD", help="Like --train, but only compared and measured.")
    ] = None,
    without: Annotated[str | None, typer.Option(metavar="NAMES", help=_WITHOUT_HELP)] = None,
    effort: Annotated[
        float | None,
        typer.Option(metavar="FACTOR", help="How many schedules to try for hot code. [default: 1]"),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Keep the new schedule even where LLVM's is faster.")
    ] = False,
    config: options.Config = None,
    json: options.Json = False,
) -> None:
    """Build C for Hexagon with a selective scheduler; workloads run under qemu."""
    given = dict(locals())
    from hotpave.cli.config import ScheduleTable, read_table
    from hotpave.cli.progress import reporting
    from hotpave.schedule import command as pipeline
    from hotpave.schedule.model import Request, Transformation
    from hotpave.schedule.report import summary

    table, json = read_table("schedule", ScheduleTable, given.pop("config"), given)
    if not table.sources or not table.output:
        raise typer.BadParameter("give the C files, and with -o where the result goes")
    names = [name.strip() for name in ",".join(table.without).split(",") if name.strip()]
    if strange := [name for name in names if name not in list(Transformation)]:
        raise typer.BadParameter(
            f"'{strange[0]}' is none of {', '.join(Transformation)}", param_hint="--without"
        )
    options.ensure_llvm()
    request = Request.model_validate(table.model_dump(exclude={"target"}) | {"without": names})
    with reporting() as progress:
        result = pipeline.schedule(request, progress)
    print(result.model_dump_json(indent=1) if json else summary(result))
