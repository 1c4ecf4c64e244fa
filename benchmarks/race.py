"""Times binaries against each other: pinned to one core, interleaved, and only if their output is right."""

import os
import random
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from benchmarks.execute import execute
from benchmarks.results import COPY, O3, Race
from hotpave.model.errors import HotpaveError


def race(
    workload: str,
    command: str,
    binaries: Mapping[str, Path],
    rounds: int,
    reference: str = O3,
    copy: str = COPY,
) -> Race:
    """The reference gives the expected output, and races its own copy to show the noise."""
    with tempfile.TemporaryDirectory(prefix="race-") as scratch, _pinned():
        contenders = _side_by_side({**binaries, copy: binaries[reference]}, Path(scratch))
        first = {name: execute(command, binary, digest=True) for name, binary in contenders.items()}
        expected = first[reference]
        if expected.crashed:
            raise HotpaveError(
                f"The reference ({reference}) ended with status {expected.status} in `{command}`"
            )
        seconds: dict[str, list[float]] = {
            name: []
            for name, outcome in first.items()
            if (outcome.status, outcome.digest) == (expected.status, expected.digest)
        }
        order = random.Random(0)
        for _ in range(rounds):
            for name in order.sample(list(seconds), len(seconds)):
                outcome = execute(command, contenders[name])
                seconds[name].append(outcome.seconds)
                if outcome.status != expected.status:
                    del seconds[name]
    if reference not in seconds or copy not in seconds:
        raise HotpaveError(f"The reference ({reference}) does not repeat its own result in `{command}`")
    return Race(workload=workload, seconds=seconds, incorrect=[name for name in first if name not in seconds])


def size(binary: Path) -> int:
    """The bytes of code and data that are loaded from the file, without symbols and relocations for BOLT."""
    with binary.open("rb") as file:
        return sum(
            section["sh_size"]
            for section in ELFFile(file).iter_sections()
            if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section["sh_type"] != "SHT_NOBITS"
        )


def _side_by_side(binaries: Mapping[str, Path], scratch: Path) -> dict[str, Path]:
    """Fresh copies at paths of one length, so that neither the page cache nor argv favours any."""
    copies = {name: scratch / str(index) / "program" for index, name in enumerate(binaries)}
    for name, copy in copies.items():
        copy.parent.mkdir()
        shutil.copy(binaries[name], copy)
    return copies


@contextmanager
def _pinned() -> Iterator[None]:
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
