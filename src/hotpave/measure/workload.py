"""A workload, as learned from the original program, and one run of it."""

from dataclasses import dataclass, field

from hotpave.measure.evidence import shows_results
from hotpave.measure.expected import STDOUT, Expected
from hotpave.measure.score import Score
from hotpave.model.program import Binaries
from hotpave.model.secrets import concealed
from hotpave.model.timing import Compared


@dataclass(eq=False)
class Workload:
    script: str
    """The command as it is run. Anything that is shown or stored names `command` instead."""
    held_out: bool
    original: Binaries
    status: int
    expected: Expected
    seconds: float
    """What the original takes, by the clock that `Run.seconds` uses."""
    wall_seconds: float
    cpu_seconds: float
    parallel: bool
    by_wall_clock: bool
    changes_tree: bool
    crowded: bool = False
    """Whether it is parallel, and other work kept it from the cores that it wanted."""
    doubted: set[str] = field(default_factory=set)
    """Places where a candidate differed, and where the original stayed the same when it ran again."""
    score: Score | None = None
    cost: float = 1
    """The original's, by the score."""
    proved: set[str] = field(default_factory=set)
    """The problems that a candidate had every time, and the original never."""
    lapses: int = 0

    @property
    def command(self) -> str:
        return concealed(self.script)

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
            verified=shows_results(self.expected, self.status, self.script, self.original.values()),
            score=self.score.title if self.score else None,
            lapses=self.lapses,
        )


@dataclass(frozen=True)
class Run:
    seconds: float
    """With a score, the time in which it would do the work that the original does in one run."""
    problem: str | None
    """Completes "the candidate ...": it crashed, hung, or differs, and where."""
