"""Runs a program under qemu and counts which of its translation blocks followed which.

As a script it stands in for the program in a workload, so it imports only the standard library:

    qemu_trace.py FOLDER QEMU PROGRAM ARGUMENTS...
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

EXECUTED = re.compile(rb"\nTrace \d+: \w+ \[\w+/(\w+)/")
TRANSLATED = re.compile(rb"\nIN:.*\n0x(\w+):.*(?:\n0x(\w+):.*)*")
CHUNK = 1 << 22


@dataclass
class Trace:
    pairs: Counter[tuple[int, int]] = field(default_factory=Counter)  # the first block follows 0
    ends: dict[int, int] = field(default_factory=dict)

    @staticmethod
    def collect(folder: Path) -> "Trace":
        """The sum of the runs that left their counts in the folder."""
        trace = Trace()
        for path in sorted(folder.iterdir()):
            pairs, ends = json.loads(path.read_bytes())
            trace.pairs.update({(before, after): count for before, after, count in pairs})
            trace.ends.update(ends)
        return trace


def read_log(log: BinaryIO) -> Trace:
    pairs: Counter[tuple[bytes, bytes]] = Counter()
    trace, last, rest = Trace(), b"0", b"\n"
    while rest:
        chunk = log.read(CHUNK)
        text = rest + chunk
        cut = max(0, text.rfind(b"\nTrace")) if chunk else len(text)
        text, rest = text[:cut], text[cut:]
        addresses = [last, *EXECUTED.findall(text)]
        pairs.update(pairwise(addresses))
        last = addresses[-1]
        for first, final in TRANSLATED.findall(text):
            trace.ends[int(first, 16)] = int(final or first, 16) + 4
    trace.pairs.update({(int(before, 16), int(after, 16)): count for (before, after), count in pairs.items()})
    return trace


def main(folder: str, qemu: str, program: str, *arguments: str) -> int:
    reading, writing = os.pipe()
    command = [qemu, "-d", "exec,nochain,in_asm", "-D", f"/dev/fd/{writing}", program, *arguments]
    os.set_inheritable(writing, True)
    with subprocess.Popen(command, close_fds=False) as process, os.fdopen(reading, "rb") as log:
        os.close(writing)
        trace = read_log(log)
    with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as file:
        json.dump([[(*pair, count) for pair, count in trace.pairs.items()], list(trace.ends.items())], file)
    if process.returncode < 0 and process.returncode != -signal.SIGKILL:
        signal.signal(-process.returncode, signal.SIG_DFL)
    if process.returncode < 0:
        signal.raise_signal(-process.returncode)
    return process.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
