"""Tells output that shows a program's results from output that a wrong program would print as well."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from hotpave.measure.expected import Expected

_LONGEST_BANNER = 4096
_MOST_RULES = 4
"""How many different lines of punctuation may be decoration. More are a picture."""
_WORD = re.compile(rb"\w+(?:\.\w+)*")
_LETTER = re.compile(rb"[A-Za-z]")
_BINARY = re.compile(rb"[\x00-\x07\x0e-\x1a]")
_COMPLAINT = re.compile(
    rb"(?i)error|fail|fatal|cannot|can't|could ?n.t|unable|usage|invalid|unknown|no such|not found|denied|missing"
)


def shows_results(expected: Expected, status: int, command: str, programs: Iterable[Path]) -> bool:
    """Whether the compared output has more than blanks, the program's own fixed text, or an error message."""
    lines, size = set(), 0
    for line in (line.strip() for file in expected.files.values() for line in file.compared_lines()):
        if (size := size + len(line)) > _LONGEST_BANNER or _BINARY.search(line):
            return True
        if not (status and _COMPLAINT.search(line)):
            lines.add(line)
    worded = {line for line in lines if _WORD.search(line)}
    if len(lines - worded) > _MOST_RULES or not all(map(_LETTER.search, worded)):
        return True
    unexplained = {word for line in worded for word in _WORD.findall(line)}
    unexplained -= set(_WORD.findall(command.encode(errors="surrogateescape")))
    for program in programs if unexplained else ():
        unexplained -= set(_WORD.findall(_constants(program)))
    return bool(unexplained)


def _constants(program: Path) -> bytes:
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    with program.open("rb") as file, suppress(ELFError):
        sections = ELFFile(file).iter_sections()
        return b"\0".join(part.data() for part in sections if part.name.startswith(".rodata"))
    return b""
