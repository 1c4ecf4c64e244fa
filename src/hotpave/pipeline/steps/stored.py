"""Reads and writes recipes and profiles, the files that users keep."""

import json
import re
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from hotpave.model import profile, recipe
from hotpave.model.errors import HotpaveError
from hotpave.model.files import write_atomically
from hotpave.model.record import Record, explain
from hotpave.model.secrets import concealed, require_secrets, revealed_flags

_BAD_CHARACTER = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")
"""The other lone surrogates stand for bytes of a name that is not UTF-8."""

Stored = TypeVar("Stored", bound=Record)


def save(path: Path, record: recipe.Recipe | profile.Profile) -> None:
    write_atomically(path, as_text(record))


def as_text(record: recipe.Recipe | profile.Profile) -> str:
    record = _without_secrets(record) if isinstance(record, recipe.Recipe) else record
    content = {"format": record.format} | record.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    return json.dumps(content, indent=1) + "\n"


def load_recipe(path: Path) -> recipe.Recipe:
    return _with_secrets(_load(path, recipe.Recipe, recipe.FORMAT))


def _without_secrets(made: recipe.Recipe) -> recipe.Recipe:
    build, cflags = made.source.build, made.source.cflags
    source = made.source.model_copy(update={"build": build and concealed(build), "cflags": concealed(cflags)})
    return made.model_copy(update={"source": source})


def _with_secrets(loaded: recipe.Recipe) -> recipe.Recipe:
    require_secrets(loaded.source.build or "")
    source = loaded.source.model_copy(update={"cflags": revealed_flags(loaded.source.cflags)})
    return loaded.model_copy(update={"source": source})


def load_profile(path: Path) -> profile.Profile:
    return _load(path, profile.Profile, profile.FORMAT)


def _load(path: Path, kind: type[Stored], newest: int) -> Stored:
    noun = kind.__name__.lower()
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise HotpaveError(f"{path} is not a {noun}: {error}") from None
    except RecursionError:
        raise HotpaveError(f"{path} is not a {noun}: its brackets are nested too deeply") from None
    version = content.get("format") if isinstance(content, dict) else None
    if type(version) is not int or version < 1:
        raise HotpaveError(f"{path} is not a {noun}: it has no format version")
    if version > newest:
        raise HotpaveError(
            f"{path} has format {version}, and this hotpave reads up to {newest}: upgrade hotpave"
        )
    if key := _unusable(content):
        raise HotpaveError(
            f"{path} is not a valid {noun}: {key} has a character or a number that cannot be used"
        )
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        raise HotpaveError(f"{path} is not a valid {noun}: {explain(error)}") from None


def _unusable(content: object) -> str | None:
    """The key of a text that no path, command or symbol can hold, or of a number beyond 64 bits."""
    pending = [("", content)]
    while pending:
        key, value = pending.pop()
        if key.endswith(".parameters"):
            # Each pass checks its own.
            continue
        if isinstance(value, dict):
            pending += (
                (f"{key}.{name}"[:200], each) for name, item in value.items() for each in (name, item)
            )
        elif isinstance(value, list):
            pending += ((key, each) for each in value)
        elif (
            _BAD_CHARACTER.search(value)
            if isinstance(value, str)
            else isinstance(value, int) and abs(value) >> 64
        ):
            return ascii(key[1:])
    return None
