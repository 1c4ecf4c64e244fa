"""What a workload has to put out: all that stayed the same between runs of the original."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path

from hotpave.capture.trees import walk
from hotpave.measure.lines import BLOCK, mismatches, shape, shared_starts

STDOUT = "stdout"
MOST_UNSTABLE_LINES = 10_000
MOST_LISTED = 10
SMALL = 8 << 20
"""A file up to this size may be read whole, to match lines that are not at the same place."""


class ExpectedFile:
    """Lines are matched by their number, or, once they were seen to come and go or to move, by content."""

    def __init__(self, label: str, path: Path) -> None:
        self.label = label
        self._path = path
        self._unstable: dict[int, int] = {}
        """The length of each line that is left out, by its number."""
        self._by_content = False
        self._unstable_shapes: set[bytes] = set()
        self._unstable_starts: tuple[bytes, ...] = ()
        """Of the shapes of lines in which a word changes, such as a temporary name."""
        self._any_order = False
        self.useless = False

    def absorb(self, other: Path) -> None:
        """Leaves out whatever differs in another run of the original."""
        if self.difference(other) is None:
            return
        found = list(islice(mismatches(self._path, other), MOST_UNSTABLE_LINES + 1))
        uneven = any(mismatch.missing for mismatch in found)
        if self._is_small(other) and (self._by_content or uneven or self._moves(other)):
            self._absorb_by_content(other)
        elif uneven or self._by_content or len(found) > MOST_UNSTABLE_LINES:
            self.useless = True
        else:
            self._unstable |= {mismatch.line: mismatch.length for mismatch in found}

    def renumbered(self, other: Path) -> dict[int, bytes]:
        """The compared lines that another run has with other numbers, wherever they stand there."""
        if self.useless or not self._is_small(other) or self.difference(other) is None:
            return {}
        ours, theirs = _by_shape(self._path), _by_shape(other)
        found: dict[int, bytes] = {}
        for form, lines in ours.items():
            counterparts = theirs.get(form, {}).values()
            if len(lines) == len(counterparts) and sorted(lines.values()) != sorted(counterparts):
                pairs = zip(lines.items(), counterparts, strict=True)
                found |= {number: line for (number, line), counterpart in pairs if line != counterpart}
        return {number: line for number, line in found.items() if number not in self._unstable}

    def absorb_numbers(self, other: Path) -> None:
        self._unstable |= {number: len(line) for number, line in self.renumbered(other).items()}
        if self._by_content:
            self._absorb_by_content(self._path)

    def _is_small(self, other: Path) -> bool:
        return max(self._path.stat().st_size, other.stat().st_size) <= SMALL

    def _moves(self, other: Path) -> bool:
        pairs = [pair for pair in zip(_lines(self._path), _lines(other), strict=True) if pair[0] != pair[1]]
        moved = {ours for ours, _ in pairs} & {theirs for _, theirs in pairs}
        # Two timings may swap by chance; lines that differ only in numbers move only if all of them do.
        unlike = any(shape(ours) != shape(theirs) for ours, theirs in pairs)
        return bool(moved) and (unlike or sorted(_lines(self._path)) == sorted(_lines(other)))

    def _absorb_by_content(self, other: Path) -> None:
        lines = _lines(self._path)
        ours, theirs = Counter(lines), Counter(_lines(other))
        self._unstable_starts += shared_starts(_by_shape(self._path), _by_shape(other))
        self._by_content = True
        self._unstable_shapes |= {shape(lines[number - 1]) for number in self._unstable}
        self._unstable_shapes |= {shape(line) for line in (ours - theirs) + (theirs - ours)}
        self._any_order |= self._steady_lines(self._path) != self._steady_lines(other)
        self._unstable = {number: len(line) for number, line in enumerate(lines, 1) if self._varies(line)}

    def _varies(self, line: bytes) -> bool:
        form = shape(line)
        return form in self._unstable_shapes or form.startswith(self._unstable_starts)

    def _steady_lines(self, path: Path) -> list[bytes]:
        lines = [line for line in _lines(path) if not self._varies(line)]
        return sorted(lines) if self._any_order else lines

    def difference(self, other: Path) -> str | None:
        """Where another run differs. It never quotes the output, which may hold training data."""
        if self.useless:
            return None
        if self._by_content:
            fits = other.stat().st_size <= 2 * SMALL
            return (
                None if fits and self._steady_lines(other) == self._steady_lines(self._path) else self.label
            )
        for mismatch in mismatches(self._path, other):
            if mismatch.missing or mismatch.line not in self._unstable:
                return f"line {mismatch.line} of {self.label}"
        return None

    @property
    def compared_bytes(self) -> int:
        return 0 if self.useless else self._path.stat().st_size - sum(self._unstable.values())

    def compared_lines(self) -> Iterator[bytes]:
        """A long line comes in pieces."""
        with self._path.open("rb") as file:
            number = 1
            while not self.useless and (piece := file.readline(BLOCK)):
                if number not in self._unstable:
                    yield piece
                number += piece.endswith(b"\n")

    def ignored(self) -> list[str]:
        if self.useless:
            return [f"all of {self.label}"]
        places = [f"{lines} of {self.label}" for lines in _ranges(sorted(self._unstable))]
        if self._by_content and not places and self._unstable_shapes:
            places.append(f"lines of {self.label} that only some runs have")
        return places + [f"the order of the lines of {self.label}"] * self._any_order


def _lines(path: Path) -> list[bytes]:
    with path.open("rb") as file:
        return file.readlines()


def _by_shape(path: Path) -> dict[bytes, dict[int, bytes]]:
    groups: dict[bytes, dict[int, bytes]] = {}
    for number, line in enumerate(_lines(path), 1):
        groups.setdefault(shape(line), {})[number] = line
    return groups


def _ranges(numbers: list[int]) -> Iterator[str]:
    for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in run)
        yield f"lines {first} to {rest[-1]}" if rest else f"line {first}"


def outputs(folder: Path) -> dict[str, Path]:
    """The stdout and the files of one run, by the names that a person knows them by."""
    out = folder / "out"
    files = [Path(entry) for entry in (walk(out) if out.is_dir() else ()) if entry.is_file()]
    return {STDOUT: folder / STDOUT} | {f"{{out}}/{path.relative_to(out)}": path for path in files}


class Expected:
    """Learns from the run whose outputs are in `folder`, which has to stay."""

    def __init__(self, folder: Path) -> None:
        self.files = {label: ExpectedFile(label, path) for label, path in outputs(folder).items()}
        self._names_vary = False
        self.largest = max(path.stat().st_size for path in outputs(folder).values())

    def absorb(self, folder: Path) -> None:
        other = outputs(folder)
        self._names_vary |= other.keys() != self.files.keys()
        self.files = {label: file for label, file in self.files.items() if label in other}
        for label, file in self.files.items():
            file.absorb(other[label])

    def numbers_differ(self, folder: Path) -> bool:
        """Whether some line of a run is wrong only in its numbers."""
        pairs = [(self.files[label], path) for label, path in outputs(folder).items() if label in self.files]
        return any(file.renumbered(path) for file, path in pairs)

    def absorb_numbers(self, folder: Path) -> None:
        """For a run that was slowed down, and so may have gone wrong in ways that tell nothing."""
        for label, path in outputs(folder).items():
            if label in self.files:
                self.files[label].absorb_numbers(path)

    def difference(self, folder: Path) -> str | None:
        other = outputs(folder)
        for label, file in self.files.items():
            if label not in other:
                return f"{label}, which is missing"
            if place := file.difference(other[label]):
                return place
        if len(other) > len(self.files) and not self._names_vary:
            return "the number of files in {out}"
        return None

    def ignored(self) -> tuple[str, ...]:
        places = ["files in {out} whose names change"] * self._names_vary
        places += [place for file in self.files.values() for place in file.ignored()]
        if len(places) > MOST_LISTED:
            places[MOST_LISTED:] = [f"{len(places) - MOST_LISTED} more"]
        return tuple(places)
