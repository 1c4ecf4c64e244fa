"""hotpave.toml, where any option may stand."""

import tomllib
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import Field, ValidationError

from hotpave.model.errors import HotpaveError
from hotpave.model.record import Record, explain
from hotpave.model.settings import Settings, Texts
from hotpave.passes.driver import unknown

DEFAULT = Path("hotpave.toml")
PROJECT_KEYS = ("sources", "cflags", "build", "binary", "tree", "train", "check")
"""What the commands with a table of their own take from the top of the file."""

Options = dict[str, Any]


class Table(Record):
    sources: Texts = ()
    cflags: str = ""
    train: Texts = ()
    output: Path | None = None


class CloneTable(Table):
    spec: Path | None = None
    build: str | None = None
    binary: Texts = ()
    tree: Texts = ()
    install: bool = False
    template: Path | None = None


class ScheduleTable(Table):
    check: Texts = ()
    target: Literal["hexagon"] = "hexagon"
    scheduler: Literal["selective", "llvm"] = "selective"
    without: Texts = ()
    effort: float = Field(default=1, ge=0, le=100)
    force: bool = False


TABLES: dict[str, type[Table]] = {"clone": CloneTable, "schedule": ScheduleTable}
Kind = TypeVar("Kind", bound=Table)


def read_settings(config: Path | None, given: Options) -> tuple[Settings, bool]:
    """The file's options with the command line's on top, and whether either asks for JSON."""
    stored = {key: value for key, value in _read(config).items() if key not in TABLES}
    options = _overridden(stored, _only_given(given))
    wants_json = bool(options.pop("json", False))
    return Settings.of(options), wants_json


def read_table(command: str, kind: type[Kind], config: Path | None, given: Options) -> tuple[Kind, bool]:
    """The same for a command with its own table. The top of the file counts unless they name another program."""
    stored = _read(config)
    options = _overridden(stored.get(command, {}), _only_given(given))
    if "sources" not in options and "build" not in options:
        options = {
            key: stored[key] for key in PROJECT_KEYS if key in stored and key in kind.model_fields
        } | options
    wants_json = bool(options.pop("json", False))
    try:
        return kind.model_validate(options), wants_json
    except ValidationError as error:
        raise HotpaveError(explain(error)) from None


def _read(config: Path | None) -> Options:
    path = config or DEFAULT
    try:
        stored = tomllib.loads(path.read_text("utf-8-sig")) if config or path.exists() else {}
        _check_keys(stored, [*Settings.model_fields, *TABLES], "key")
        for command, kind in TABLES.items():
            if not isinstance(table := stored.get(command, {}), dict):
                raise HotpaveError(f"{command} has to be the table [{command}], with that command's options")
            _check_keys(table, list(kind.model_fields), f"{command} key")
    except (ValueError, RecursionError, HotpaveError) as error:
        raise HotpaveError(f"{path}: {error}") from None
    return stored


def _check_keys(table: Options, known: list[str], what: str) -> None:
    if strange := [key for key in table if key not in (*known, "json")]:
        raise unknown(what, strange[0], [*known, "json"])


def _only_given(given: Options) -> Options:
    return {
        key: value for key, value in given.items() if value is not None and value is not False and value != []
    }


def _overridden(stored: Options, given: Options) -> Options:
    """Naming a program on the command line replaces the file's, whichever way that one is given."""
    replaced: tuple[str, ...] = ()
    if "sources" in given:
        replaced = ("build", "binary", "tree", "install")
    elif "build" in given:
        replaced = ("sources", "cflags")
    return {key: value for key, value in stored.items() if key not in replaced} | given
