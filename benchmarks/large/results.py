"""What was measured for one large program."""

from benchmarks.results import Result
from hotpave.model.record import Record

ORIGINAL, ORIGINAL_COPY, THIN = "original", "copy of the original", "clang PGO+ThinLTO"


class Cost(Record):
    """A run of hotpave from an empty cache, with no time to tune."""

    cpu_seconds: float
    compiling_seconds: float
    """Wall time, as hotpave reports it."""
    running_seconds: float
    """Wall time in workloads."""
    cores: int

    @property
    def busy(self) -> float:
        """The share of the cores that worked while hotpave compiled. A workload keeps one core busy."""
        return (self.cpu_seconds - self.running_seconds) / (self.cores * self.compiling_seconds)


class Delivery(Record):
    """The binary that races, which is the tuned one if there was a budget."""

    options: list[str]
    written: str
    verified: bool
    peak_bytes: int
    """Of all of hotpave's processes together, in any of its runs."""


class LargeResult(Result):
    cost: Cost | None = None
    delivery: Delivery | None = None
    peer_cpu_seconds: float | None = None

    @property
    def failed(self) -> bool:
        return bool(self.error or self.incorrect or (self.delivery and not self.delivery.verified))
