"""What a benchmark is: a program, how it is built, and its workloads."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Generated:
    """A file that a function of `generators` makes from a seed and a size."""

    generator: Callable[[int, int], bytes]
    seed: int
    size: int


@dataclass(frozen=True)
class Encoded:
    """What the program's own -O3 build prints, as input for its decoder."""

    command: str
    source: Generated
    suffix: str = ""


Argument = Generated | Encoded | Path | str


@dataclass(frozen=True)
class Workload:
    """A shell command. `{input}` stands for the arguments; `{bin}` and `{out}` are as in hotpave."""

    name: str
    command: str
    train: tuple[Argument, ...]
    timed: tuple[Argument, ...]


@dataclass(frozen=True)
class Suite:
    """The program's own tests. `make` and `binary` replace the benchmark's, where the tests need another build."""

    command: str
    """Ends with status 0 if they pass."""
    make: str = ""
    binary: str = ""
    start: str = "{bin}"
    """What stands for `{bin}` in the training commands."""


@dataclass(frozen=True)
class Program:
    name: str
    origin: str | Path
    """A Debian source package, or the file of a case."""
    workloads: tuple[Workload, ...]
    sources: str = ""
    """Glob patterns. With `make`, these and `cflags` only serve experiments by hand."""
    cflags: str = ""
    patched: bool = True
    prepare: str = ""
    """A shell command that readies the sources once, for every contender."""
    configure: str = ""
    make: str = ""
    binary: str = "program"
    suite: Suite | None = None

    @property
    def is_case(self) -> bool:
        return isinstance(self.origin, Path)
