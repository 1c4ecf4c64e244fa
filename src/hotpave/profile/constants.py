"""The large numbers that a program contains. Only those may be kept from its training runs."""

import re
from functools import lru_cache

from hotpave.ir import Module
from hotpave.model.program import Program

# Metadata, attributes and text hold numbers too, but none that the program computes with.
_TOKEN = re.compile(r'^(?:!|attributes ).*|"[^"]*"|(?<=[ (])(-?\d{5,20})\b', re.MULTILINE)


@lru_cache(maxsize=1)
def large_constants(program: Program) -> frozenset[int]:
    """Each also as it reads after a change of width, since an `unsigned` may be watched as a `long`."""
    numbers = {int(digits) for digits in _TOKEN.findall(str(Module.parse(program.bitcode))) if digits}
    unsigned = {number + (1 << 32) for number in numbers if -1 << 31 <= number < 0}
    signed = {number - (1 << 32) for number in numbers if 1 << 31 <= number < 1 << 32}
    return frozenset(numbers | unsigned | signed)
