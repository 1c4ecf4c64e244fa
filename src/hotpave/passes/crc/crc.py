"""Makes a CRC over a long buffer take a vector a step, with nothing but xor.

    while (n--) crc = table[(crc ^ *p++) & 255] ^ crc >> 8;

The buffer is divided by a multiple of the CRC's polynomial, and the loop's own code sums up the short remainder.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from hotpave.analysis.cpu import is_x86_or_aarch64, vector_bytes
from hotpave.analysis.loops import Loop, hottest
from hotpave.ir import Function
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change
from hotpave.passes.crc.checksums import Checksum, Folding, find_checksum, plan_folding
from hotpave.passes.crc.folding import fold, shortest_input
from hotpave.passes.crc.standards import STANDARDS
from hotpave.passes.definition import Finding, Pass, Refusal, Schema
from hotpave.passes.places import named_loops
from hotpave.rewrite.preheaders import innermost_with_preheaders, with_preheader

_WIDTHS = (8, 16, 32)
# A division takes three times this much of the stack, and a thread may have only 16 KiB.
_LONGEST_REST = 2048
_LOOKUP_CYCLES = 6


class _Schema(Schema):
    bytes: Literal[8, 16, 32] = 16
    standard: Literal[*STANDARDS] | None = None  # type: ignore[valid-type]


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    _, innermost = innermost_with_preheaders(function)
    for loop in hottest(innermost):
        if (site := loop.site) and _suits(function):
            try:
                if checksum := find_checksum(loop):
                    yield from _alternatives(site, checksum)
            except Refusal as reason:
                yield from _bets(site, loop) or [Finding(site, obstacle=str(reason))]


def _bets(site: int, loop: Loop) -> list[Finding]:
    """One finding for each standard that fits the loop. Only timing tells which table the program makes."""
    findings = []
    for name, standard in STANDARDS.items():
        with suppress(Refusal):
            if checksum := find_checksum(loop, standard):
                best = _alternatives(site, checksum)[:1]
                findings += [replace(each, parameters={**each.parameters, "standard": name}) for each in best]
    return findings


def _alternatives(site: int, checksum: Checksum) -> list[Finding]:
    loop, findings = checksum.loop, []
    length = loop.trips * checksum.size
    per_byte = max(len(loop.instructions) / 4, _LOOKUP_CYCLES) / checksum.size
    for width in _WIDTHS:
        folding = plan_folding(checksum, width)
        saving = (length - folding.rest) * per_byte - length / width * (len(folding.taps) + 1) / 2
        doubt = "its buffers are mostly too short" if length < shortest_input(folding) else None
        if folding.rest <= _LONGEST_REST:
            findings.append(Finding(site, {"bytes": width}, max(saving, 0) * loop.visits, doubt=doubt))
    return sorted(findings, key=lambda each: (bool(each.doubt), -each.saving))[:2]


def _suits(function: Function) -> bool:
    """Whether the target suits the pass.

    The bits of a block are numbered as on a little-endian machine, and even a word is written as a vector.
    """
    return is_x86_or_aarch64(function) and "noimplicitfloat" not in function.attributes


def _folding(checksum: Checksum, wanted: int) -> Folding | None:
    widest = min(wanted, vector_bytes(checksum.loop.function))
    plans = (plan_folding(checksum, width) for width in reversed(_WIDTHS) if width <= max(widest, _WIDTHS[0]))
    return next((each for each in plans if each.rest <= _LONGEST_REST), None)


def apply(function: Function, changes: Sequence[Change]) -> int:
    folded = 0
    for named, change in named_loops(function, changes if _suits(function) else ()):
        with suppress(Refusal):
            given = _Schema.of(change)
            checksum = (
                find_checksum(loop, STANDARDS.get(given.standard or ""))
                if (loop := with_preheader(named))
                else None
            )
            if checksum and (folding := _folding(checksum, given.bytes)):
                fold(checksum, folding)
                folded += 1
    return folded


PASS = Pass(
    "crc",
    "early",
    "makes a CRC over a long buffer take a vector a step",
    find,
    apply,
    _Schema,
    counts="loops folded",
)
