"""LLVM's profile of one program, in its text form."""

import base64
import re
import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from hotpave.model.errors import HotpaveError
from hotpave.toolchain import run
from hotpave.toolchain.cache import cached, digest
from hotpave.toolchain.compile import UNVERIFIED, as_file
from hotpave.toolchain.steps import optimized

LARGEST_COUNTS = 256 << 20
_RECORD = re.compile(
    r"^(.+)\n# Func Hash:\n\d+\n# Num Counters:\n\d+\n# Counter Values:\n((?:\d+\n)+)", re.MULTILINE
)


@dataclass(frozen=True)
class Counts:
    indexed: Path | None = None
    """The counts as `opt` reads them, in a file that is named after their digest."""

    @staticmethod
    def of(text: str, store: Path) -> "Counts":
        if not _RECORD.search(text):
            return Counts()
        indexed = store / f"{digest(text)}.profdata"
        if not indexed.exists():
            source = as_file(text.encode(errors="surrogateescape"), store, ".proftext")
            run("llvm-profdata", "merge", source, "-o", indexed)
        return Counts(indexed)

    def optimized(self, source: Path, pipeline: str) -> Path:
        """Runs one of LLVM's pre-link pipelines with them."""
        if not self.indexed:
            return optimized(source, pipeline)
        options = (f"-passes={pipeline}", "-pgo-kind=pgo-instr-use-pipeline", f"-profile-file={self.indexed}")
        made = cached(
            lambda: run("opt", *options, *UNVERIFIED, stdin=source.read_bytes()),
            source.name,
            self.indexed.name,
            pipeline,
        )
        return as_file(made, source.parent, ".bc")


def functions_that_ran(text: str) -> dict[tuple[str, str], int]:
    """The sum of each one's counters, by its file and its name. Only a static function has a file."""
    sums = Counter[tuple[str, str]]()
    for function, values in _RECORD.findall(text):
        file, _, name = function.rpartition(";")
        sums[file, name] += sum(map(int, values.split()))
    return +sums


def pack_counts(counts: str) -> str:
    return base64.b64encode(zlib.compress(counts.encode(errors="surrogateescape"), 9)).decode()


def unpack_counts(packed: str) -> str:
    unpacker = zlib.decompressobj()
    try:
        text = unpacker.decompress(base64.b64decode(packed), LARGEST_COUNTS + 1)
    except (ValueError, zlib.error) as error:
        raise HotpaveError(f"the recipe's 'pgo' counts are damaged: {error}") from error
    if len(text) > LARGEST_COUNTS:
        raise HotpaveError(f"the recipe's 'pgo' counts unpack to more than {LARGEST_COUNTS >> 20} MiB")
    if packed and not unpacker.eof:
        raise HotpaveError("the recipe's 'pgo' counts are damaged: their end is missing")
    return text.decode(errors="surrogateescape")
