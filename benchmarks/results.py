"""What was measured for one program, and where it is kept between runs."""

from pathlib import Path

from benchmarks.program import Program
from hotpave.measure.statistics import paired_ratio
from hotpave.model.files import write_atomically
from hotpave.model.record import Record
from hotpave.model.timing import Interval

O3, PGO, BOLT, GCC = PORTABLE = ("clang -O3", "clang PGO+LTO", "clang PGO+LTO+BOLT", "gcc PGO+LTO")
NATIVE = "native clang PGO"
COPY = "copy of -O3"
HOTPAVE = "hotpave"


class Optimization(Record):
    """One run of `hotpave optimize`."""

    options: list[str]
    applied: dict[str, int]
    gains: dict[str, float] = {}
    """By the changes that were timed together, the part of the training time that they saved."""
    written: str
    seconds: dict[str, float]
    """As hotpave reports them."""
    wall_seconds: float
    peak_bytes: int
    """Of its largest process."""
    clang_seconds: float


class Race(Record):
    workload: str
    seconds: dict[str, list[float]]
    """Each correct contender's CPU time in each round."""
    incorrect: list[str]

    def speedup(self, contender: str, over: str) -> Interval:
        return paired_ratio(self.seconds[over], self.seconds[contender])

    def best_peer(self) -> str:
        correct = [peer for peer in PORTABLE if peer in self.seconds]
        return max(correct, key=lambda peer: self.speedup(peer, over=O3).estimate)


class Result(Record):
    program: str
    is_case: bool
    error: str = ""
    optimization: Optimization | None = None
    races: list[Race] = []
    sizes: dict[str, int] = {}

    @property
    def incorrect(self) -> bool:
        return any(HOTPAVE in race.incorrect for race in self.races)


class Store:
    """One program's result, with the binary, recipe and report that hotpave wrote."""

    def __init__(self, results: Path, program: Program, kind: type[Result] = Result) -> None:
        self.folder = results.absolute() / program.name
        self.binary = self.folder / "program"
        self.blank = kind(program=program.name, is_case=program.is_case)
        self._file = self.folder / "result.json"

    def clear(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self._file.unlink(missing_ok=True)
        self.binary.unlink(missing_ok=True)

    def load(self) -> Result:
        return self.blank.model_validate_json(self._file.read_bytes()) if self._file.exists() else self.blank

    def update(self, **fields: object) -> None:
        write_atomically(self._file, self.load().model_copy(update=fields).model_dump_json())
