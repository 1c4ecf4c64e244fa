"""libtool leaves a script or a text file where a program or library is expected, and likes to link again."""

import re
from pathlib import Path

from hotpave.capture.trees import edit_unnoticed

_RELINK = re.compile(rb'^relink_command="\(.*\)"$', re.MULTILINE)


def _is_script(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(4096)
    return head.startswith(b"#!") and b"temporary wrapper script for" in head


def real_file(path: Path) -> Path:
    """The program that a libtool script runs, or the library that a .la file describes; else `path`."""
    if not path.is_file():
        return path
    if path.suffix == ".la" and (library := re.search(r"^dlname='(.+)'", path.read_text("latin-1"), re.M)):
        return (path.parent / ".libs" / library[1]).resolve()
    return path.parent / ".libs" / path.name if _is_script(path) else path


def stop_relinking(script: Path) -> bool:
    """On some systems the script links a twin of the program, lt-NAME, and runs that. Says if it did."""
    if not _is_script(script) or not _RELINK.search(script.read_bytes()):
        return False
    edit_unnoticed(script, b'#!/bin/sh\nme=$(readlink -f "$0")\nexec "${me%/*}/.libs/${me##*/}" "$@"\n')
    return True


def description_that_relinks(library: Path) -> Path | None:
    """The .la file of a library that `make install` would link again."""
    for description in sorted(library.parent.parent.glob("*.la")) if library.parent.name == ".libs" else ():
        if real_file(description) == library and _RELINK.search(description.read_bytes()):
            return description
    return None


def install_as_it_is(description: Path) -> None:
    edit_unnoticed(description, _RELINK.sub(b"", description.read_bytes()))
