"""The file behind `hotpave_counters`."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hotpave.toolchain.compile import c_string, runtime_object

_PAGE = 65536
_PATH_BYTES = 4096


class CounterFile:
    def __init__(self, path: Path, words: int) -> None:
        self.path = path
        self.size = words
        self._bytes = (words * 8 // _PAGE + 1) * _PAGE
        self.clear()

    def runtime(self) -> bytes:
        """The object that defines the counters and maps this file."""
        return runtime_object(
            "counters.c", {"HOTPAVE_PATH": c_string(self.path), "HOTPAVE_BYTES": self._bytes}
        )

    def adopt(self, binary: bytes, former: Path) -> bytes:
        """A copy of a binary that was built for the file `former`, which maps this one instead."""
        return binary.replace(
            bytes(former).ljust(_PATH_BYTES, b"\0"), bytes(self.path).ljust(_PATH_BYTES, b"\0")
        )

    def clear(self) -> None:
        # Real zeros and not a hole, so that a full disk is an error here and not a crash in the workload.
        self.path.write_bytes(bytes(self._bytes))

    def words(self) -> NDArray[np.uint64]:
        """A live view."""
        return np.memmap(self.path, np.uint64, "r+")
