"""The values that repeat, and the ranges that values stay in."""

from hotpave.model.record import Record

SMALL = 1 << 16
"""A value of this size or more may be the user's data. It is kept only if the program already contains it."""


class Histogram(Record):
    """What was seen of one integer, read as signed."""

    total: int = 0
    usual: tuple[tuple[int, int], ...] = ()
    """Values with how often they were seen at least, the most frequent first."""
    repeats: int = 0
    """How often it was the same as the time before, whatever its size."""
    fits: dict[int, int] = {}
    """How often it fitted a signed integer of 8, 16 and 32 bits."""

    def share(self, count: int) -> float:
        return count / self.total if self.total else 0.0


class ValueProfile(Record):
    arguments: dict[str, Histogram] = {}
    """The integer arguments, by the names that `analysis.invariants.name_of` gives."""
    invariants: dict[int, dict[str, Histogram]] = {}
    """By a loop's site: the arguments, loads and results that it depends on, seen as it is entered."""
    divisors: dict[int, Histogram] = {}
    """By the site of a division or remainder."""
    strides: dict[int, Histogram] = {}
    """By the site of a load in a loop: the bytes from each of its addresses to the next."""
