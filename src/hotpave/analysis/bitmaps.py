"""Linear maps on the bits of a word, where addition is xor: shifts, rotations, masks and their sums."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class BitMap:
    """The xor of some left rotations of a word, each under a mask."""

    bits: int
    masks: tuple[tuple[int, int], ...]
    """Pairs of a distance and a mask that is not 0, by distance."""

    @staticmethod
    def of(bits: int, parts: Iterable[tuple[int, int]]) -> BitMap:
        masks: dict[int, int] = {}
        for distance, mask in parts:
            masks[distance % bits] = masks.get(distance % bits, 0) ^ mask % (1 << bits)
        return BitMap(bits, tuple(sorted(part for part in masks.items() if part[1])))

    @staticmethod
    def shift(bits: int, left: int) -> BitMap:
        """A negative distance shifts right."""
        ones = (1 << bits) - 1
        return BitMap.of(bits, [(left, ones << left if left >= 0 else ones >> -left)])

    def __add__(self, other: BitMap) -> BitMap:
        return BitMap.of(self.bits, self.masks + other.masks)

    def __mul__(self, first: BitMap) -> BitMap:
        """The map that applies `first`, then this one."""
        parts = (
            (outer + inner, (earlier << outer | earlier >> self.bits - outer) & mask)
            for outer, mask in self.masks
            for inner, earlier in first.masks
        )
        return BitMap.of(self.bits, parts)
