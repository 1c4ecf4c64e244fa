"""The table of commands. Each imports what it needs when it runs, so that `--help` is instant."""

import sys
from typing import Annotated

import typer

from hotpave.cli.bisect import bisect
from hotpave.cli.clone import clone
from hotpave.cli.explore import cfg, opt, profile
from hotpave.cli.machine import clean, doctor, setup
from hotpave.cli.optimize import apply, optimize
from hotpave.cli.schedule import schedule
from hotpave.model.errors import UNSTEADY, HotpaveError, PassError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (optimize, apply, bisect, profile, opt, cfg, clone, schedule, setup, doctor, clean):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"hotpave {version('hotpave')}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Makes a C or C++ program faster for its workload, and checks that it still behaves the same."""


def run() -> None:
    """Runs the command in `sys.argv`, and turns its error into one message."""
    try:
        app(prog_name="hotpave")
    except PassError as error:
        blame = "\nThis is a bug in hotpave, unless the program has undefined behaviour."
        sys.exit(f"hotpave: error: {error}{'' if UNSTEADY in str(error) else blame}")
    except HotpaveError as error:
        sys.exit(f"hotpave: error: {error}")
    except OSError as error:
        sys.exit(
            f"hotpave: error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}"
        )
