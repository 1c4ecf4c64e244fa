"""What `hotpave schedule` is asked for, and what it found. All cycles are modelled."""

from enum import StrEnum
from pathlib import Path
from typing import Literal

from hotpave.model.record import Record


class Transformation(StrEnum):
    PREDICATION = "predication"
    RENAMING = "renaming"
    SPECULATION = "speculation"
    PIPELINING = "pipelining"
    DUPLICATION = "duplication"
    DATA_SPECULATION = "data-speculation"


class Request(Record):
    sources: tuple[Path, ...]
    output: Path
    cflags: str = ""
    scheduler: Literal["selective", "llvm"] = "selective"
    train: tuple[str, ...] = ()
    check: tuple[str, ...] = ()
    without: frozenset[Transformation] = frozenset()
    effort: float = 1.0
    force: bool = False


class Cycles(Record):
    packets: int = 0
    stalls: int = 0

    @property
    def total(self) -> int:
        return self.packets + self.stalls


class PacketRow(Record):
    count: int
    stalls: int
    instructions: tuple[str, ...]


class Comparison(Record):
    llvm: Cycles
    result: Cycles

    @property
    def speedup(self) -> float:
        return self.llvm.total / max(1, self.result.total)


class ScheduledFunction(Record):
    name: str
    kept: Literal["selective", "llvm"]
    reason: str = ""  # why the scheduler left it alone
    cycles: Comparison | None = None
    llvm_packets: tuple[PacketRow, ...] = ()
    result_packets: tuple[PacketRow, ...] = ()


class ScheduleResult(Record):
    output: Path
    report: Path | None = None
    scheduler: Literal["selective", "llvm"]
    trained: Comparison | None = None
    checked: Comparison | None = None
    verified: bool = False
    functions: tuple[ScheduledFunction, ...] = ()
    # The factor by which the hot functions' cycles grow without each transformation.
    switched_off: dict[Transformation, float] = {}
    scheduling_seconds: float = 0.0
