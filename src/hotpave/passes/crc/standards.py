"""The tables of the common CRCs. A program that fills in a table when it starts has most likely made one of these."""

from functools import cache
from typing import NamedTuple

from hotpave.analysis.tables import Table
from hotpave.ir import Variable
from hotpave.passes.crc.gf2 import remainder

_MOST_ROWS = 16


class Standard(NamedTuple):
    bits: int
    polynomial: int
    """The polynomial without its highest term."""
    reflected: bool

    @property
    def divisor(self) -> int:
        return 1 << self.bits | self.polynomial

    def entry(self, table: Table, offset: int) -> int | None:
        """The entry at so many bytes into a variable. Row k of 256 entries is for a byte that k zeros follow."""
        base, size = table.origin.base, table.kind.size
        if len(table.origin.terms) > 1 or not isinstance(base, Variable) or table.kind.bits < self.bits:
            return None
        fits = not offset % size and 0 <= offset < _MOST_ROWS * 256 * size
        return _entry(self, *divmod(offset // size, 256)) if fits else None


STANDARDS = {
    "crc-32": Standard(32, 0x04C11DB7, True),
    "crc-32c": Standard(32, 0x1EDC6F41, True),
    "crc-32/bzip2": Standard(32, 0x04C11DB7, False),
    "crc-64/xz": Standard(64, 0x42F0E1EBA9EA3693, True),
    "crc-16/arc": Standard(16, 0x8005, True),
    "crc-16/xmodem": Standard(16, 0x1021, False),
}


@cache
def _entry(standard: Standard, row: int, byte: int) -> int:
    def ordered(number: int, bits: int) -> int:
        return int(f"{number:0{bits}b}"[::-1], 2) if standard.reflected else number

    return ordered(remainder(ordered(byte, 8) << standard.bits + 8 * row, standard.divisor), standard.bits)
