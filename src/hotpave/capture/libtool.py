"""libtool leaves a script or a text file where a program or library is expected."""

import re
from pathlib import Path


def real_file(path: Path) -> Path:
    """The program that a libtool script runs, or the library that a .la file describes; else `path`."""
    if not path.is_file():
        return path
    with path.open("rb") as file:
        head = file.read(4096).decode(errors="replace")
    if path.suffix == ".la" and (library := re.search(r"^dlname='(.+)'", head, re.MULTILINE)):
        return (path.parent / ".libs" / library[1]).resolve()
    if head.startswith("#!") and "temporary wrapper script for" in head:
        return path.parent / ".libs" / path.name
    return path
