"""What measuring gives: speed-ups with their uncertainty, and what was compared."""

from hotpave.model.record import Record


class Interval(Record):
    """An estimate and its 95% confidence interval."""

    estimate: float
    low: float
    high: float


class Compared(Record):
    """What every candidate had to reproduce of one workload. It holds nothing that the workload printed."""

    command: str
    held_out: bool
    status: int
    seconds: float
    stdout_bytes: int
    files: int
    """How many files in `{out}` are compared."""
    ignored_lines: tuple[str, ...]
    """The places that differ between runs of the original, such as "line 3 of stdout"."""
    verified: bool
    """False when what is left to compare shows no results: it is blank, fixed text or an error message."""
    score: str | None = None
    """What judges it, if that is a figure in its output and not a clock."""
    lapses: int = 0
    """How often it was seen to fail with the original program too. Those runs were repeated."""
