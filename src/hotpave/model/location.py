"""A place in the user's source."""

from pathlib import PurePath
from typing import NamedTuple


class Location(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{PurePath(self.file).name}:{self.line}"
