"""Compares files of any size line by line, in constant memory."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

BLOCK = 1 << 16
MOST_STARTS = 100


@dataclass(frozen=True)
class Mismatch:
    line: int
    length: int
    """Of the line in the first file."""
    missing: bool
    """Whether one of the files ends before this line."""


def mismatches(first: Path, second: Path) -> Iterator[Mismatch]:
    """The lines that differ. Equal stretches are skipped a block at a time."""
    with first.open("rb") as left, second.open("rb") as right:
        line, column = 1, 0
        while True:
            ours, theirs = left.read(BLOCK), right.read(BLOCK)
            same = ours if ours == theirs else _common_start(ours, theirs)
            line += same.count(b"\n")
            column = len(same) - same.rfind(b"\n") - 1 if b"\n" in same else column + len(same)
            if ours == theirs:
                if not ours:
                    return
                continue
            left.seek(len(same) - len(ours), 1)
            right.seek(len(same) - len(theirs), 1)
            lengths = column + _skip_line(left), column + _skip_line(right)
            yield Mismatch(line, lengths[0], missing=not all(lengths))
            line, column = line + 1, 0


def _common_start(ours: bytes, theirs: bytes) -> bytes:
    limit = min(len(ours), len(theirs))
    return ours[: bisect_left(range(limit), True, key=lambda end: ours[: end + 1] != theirs[: end + 1])]


def _skip_line(file: BinaryIO) -> int:
    length = 0
    while piece := file.readline(BLOCK):
        length += len(piece)
        if piece.endswith(b"\n"):
            break
    return length


def shape(text: bytes) -> bytes:
    """What stays of a text when its numbers, and the padding before them, change."""
    return re.sub(rb" *\d[\d.,]*", b"0", text)


def shared_starts(ours: Collection[bytes], theirs: Collection[bytes]) -> tuple[bytes, ...]:
    """For each line that only the first text has, the most whole words that start one that only the other has."""
    only_theirs = [line for line in theirs if line not in ours][:MOST_STARTS]
    starts = []
    for line in [line for line in ours if line not in theirs][:MOST_STARTS]:
        longest = max((_common_start(line, other) for other in only_theirs), key=len, default=b"")
        starts += re.findall(rb"^.*\w\w\W", longest)
    return tuple(starts)
