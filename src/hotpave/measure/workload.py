"""A workload, as learned from the original program, and one run of it."""

from dataclasses import dataclass, field

from hotpave.measure.expected import STDOUT, Expected
from hotpave.model.program import Binaries
from hotpave.model.timing import Compared


@dataclass(eq=False)
class Workload:
    command: str
    held_out: bool
    original: Binaries
    status: int
    expected: Expected
    seconds: float
    """What the original takes, by the clock that `Run.seconds` uses."""
    wall_seconds: float
    parallel: bool
    by_wall_clock: bool
    changes_tree: bool
    crowded: bool = False
    """Whether it is parallel, and other work kept it from the cores that it wanted."""
    doubted: set[str] = field(default_factory=set)
    """Places where a candidate differed, and where the original stayed the same when it ran again."""

    @property
    def compared(self) -> Compared:
        """Ask last: a line may turn out to be unstable only after many runs."""
        files = self.expected.files
        return Compared(
            command=self.command,
            held_out=self.held_out,
            status=self.status,
            seconds=self.seconds,
            stdout_bytes=files[STDOUT].compared_bytes,
            files=sum(not file.useless for label, file in files.items() if label != STDOUT),
            ignored_lines=self.expected.ignored(),
            verified=any(file.compared_bytes for file in files.values()),
        )


@dataclass(frozen=True)
class Run:
    seconds: float
    problem: str | None
    """Completes "the candidate ...": it crashed, hung, or differs, and where."""
