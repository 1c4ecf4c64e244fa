"""The values in LLVM's profile: from the table that runtime/probes/pgo.c fills, into llvm-profdata's text."""

import hashlib
import itertools
import re
import struct
from collections import Counter, defaultdict
from pathlib import Path

ENTRIES = 1 << 16
WRAPPED = ("--wrap=__llvm_profile_instrument_target", "--wrap=__llvm_profile_instrument_memop")
MOST_VALUES = 200
"""LLVM takes up to 255 at one site."""

_ENTRY = struct.Struct("5Q")
_ELSEWHERE = b"** External Symbol **"
_NAME = re.compile(rb"^(.+)\n# Func Hash:$", re.MULTILINE)
_SITES = re.compile(rb"(# ValueKind = (\w+):\n\d+\n# NumValueSites:\n(\d+)\n)(?:0\n)+")

Values = dict[tuple[int, int], Counter[int]]
"""By the hash of a function's name and a site's number."""


def empty_table(path: Path) -> None:
    # Real zeros and not a hole, so that a full disk is an error here and not a crash in the workload.
    path.write_bytes(bytes(ENTRIES * _ENTRY.size))


def with_values(text: bytes, table: Path) -> bytes:
    """`text` is a profile with no values at any of its sites."""
    values: Values = defaultdict(Counter)
    for _, count, function, site, value in _ENTRY.iter_unpack(table.read_bytes()):
        if count:
            values[function, site][value] += count
    names = {_hash(name): name for name in _NAME.findall(text)}
    return b"".join(_filled(record, values, names) for record in re.split(rb"(?<=\n\n)", text))


def _hash(name: bytes) -> int:
    return int.from_bytes(hashlib.md5(name, usedforsecurity=False).digest()[:8], "little")


def _filled(record: bytes, values: Values, names: dict[int, bytes]) -> bytes:
    if not (name := _NAME.search(record)):
        return record
    # A function's sites are numbered through all kinds of value.
    function, sites = _hash(name[1]), itertools.count()

    def of_one_kind(match: re.Match[bytes]) -> bytes:
        lines = [match[1]]
        for site in itertools.islice(sites, int(match[3])):
            seen = values[function, site].most_common(MOST_VALUES)
            lines.append(b"%d\n" % len(seen))
            for value, count in seen:
                label = b"%d" % value if match[2] == b"IPVK_MemOPSize" else names.get(value, _ELSEWHERE)
                lines.append(b"%b:%d\n" % (label, count))
        return b"".join(lines)

    return _SITES.sub(of_one_kind, record)
