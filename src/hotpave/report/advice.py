"""What to change in the source, from the obstacles that stopped passes where the most work is done."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hotpave.model.location import Location
from hotpave.model.result import HotFunction

_MOST = 5
_LEAST_SHARE = 0.02

_REMEDIES = {
    r"reordering floating-point": (
        "If the order of this arithmetic does not matter, put `#pragma clang fp reassociate(on)` at the start "
        "of its block, or compile the file with -fassociative-math -fno-signed-zeros -fno-trapping-math."
    ),
    r"accesses may overlap|may change what the next one reads": (
        "Declare the pointers to arrays that do not overlap `restrict`, or copy what the loop only reads "
        "into local variables."
    ),
    r"every iteration has a call|has a call, an atomic|makes a call|calls a function": (
        "Move the call, or the volatile or atomic access, out of this loop, or let its callee be inlined."
    ),
    r"call that may throw|comparator may throw": "Declare the function that is called here `noexcept`, if it is.",
    r"comparator is not known": "Name the comparator in this call of qsort, rather than a pointer to it.",
    r"size of its elements is no constant": "Give this call of qsort a constant element size.",
    r"divisor keeps changing": "Group the work by its divisor, or multiply by a reciprocal that is kept with it.",
    r"may overflow or be negative": "Compute this remainder in an unsigned type that the value cannot overflow.",
    r"conversion that is left to the library": "Print this with plain conversions, such as %d and %s.",
    r"set of characters is no constant": "Give this call its set of characters as a literal.",
    r"-fno-builtin": "Compile this file without -fno-builtin.",
    r"setjmp": "Move this loop into a function that does not call setjmp.",
    r"cannot be counted in advance": "Give this loop a bound that is known before it starts.",
}
"""By the obstacles that a change in the source can remove. Of several for one loop, the first is shown."""


class Advice(NamedTuple):
    share: float
    """Of the program's work, which is the most that it can save."""
    location: Location
    remedy: str
    blocked: str
    obstacle: str


def advice_for(functions: Sequence[HotFunction]) -> list[Advice]:
    by_line: dict[Location, Advice] = {}
    for each in sorted((each for f in functions for each in _of_function(f)), key=lambda each: -each.share):
        by_line.setdefault(each.location, each)
    return [each for each in by_line.values() if each.share >= _LEAST_SHARE][:_MOST]


def _of_function(function: HotFunction) -> Iterator[Advice]:
    """A loop that another pass has changed no longer does the work that was counted."""
    changed = {each.site for each in function.candidates if each.verdict == "kept"}
    refused = [
        each for each in function.candidates if each.verdict == "not legal" and each.site not in changed
    ]
    for pattern, remedy in _REMEDIES.items():
        # The sites of one loop have the same share, and need one line between them.
        by_loop = {
            function.loop_shares.get(c.site or 0, 0): c for c in refused if re.search(pattern, c.reason)
        }
        for share, each in by_loop.items():
            if each.location:
                yield Advice(function.share * share, each.location, remedy, each.name, each.reason)
