"""Linear algebra where addition is xor. An integer holds a vector, or the coefficients of a polynomial."""

from collections.abc import Iterable, Iterator, Sequence

Matrix = Sequence[int]
"""A matrix, as the list of its columns."""


def ones(vector: int) -> Iterator[int]:
    """Yields the places of a vector's ones, from the lowest."""
    while vector:
        lowest = vector & -vector
        yield lowest.bit_length() - 1
        vector ^= lowest


def image(matrix: Matrix, vector: int) -> int:
    total = 0
    for place in ones(vector):
        total ^= matrix[place]
    return total


def remainder(polynomial: int, divisor: int) -> int:
    while (excess := polynomial.bit_length() - divisor.bit_length()) >= 0:
        polynomial ^= divisor << excess
    return polynomial


class Basis:
    """A basis, kept by Gaussian elimination. A sum of the vectors is written as the set of their numbers."""

    def __init__(self, vectors: Iterable[int] = ()) -> None:
        self._pivots: dict[int, tuple[int, int]] = {}
        self._count = 0
        for vector in vectors:
            self.add(vector)

    def add(self, vector: int) -> None:
        rest, parts = self._reduced(vector)
        if rest:
            self._pivots[rest.bit_length()] = rest, parts | 1 << self._count
        self._count += 1

    def parts_of(self, vector: int) -> int | None:
        rest, parts = self._reduced(vector)
        return None if rest else parts

    def _reduced(self, vector: int) -> tuple[int, int]:
        parts = 0
        while pivot := self._pivots.get(vector.bit_length()):
            vector, parts = vector ^ pivot[0], parts ^ pivot[1]
        return vector, parts


def annihilator(matrix: Matrix, vectors: Iterable[int], most: int) -> int | None:
    """The least polynomial of the matrix that sends all the vectors to 0, if its degree is at most `most`."""
    polynomial = 1
    for vector in vectors:
        powers = [vector]
        while len(powers) < polynomial.bit_length():
            powers.append(image(matrix, powers[-1]))
        span, left, degree = Basis(), image(powers, polynomial), 0
        while (lower := span.parts_of(left)) is None:
            span.add(left)
            left, degree = image(matrix, left), degree + 1
        polynomial = image([polynomial << shift for shift in range(degree + 1)], 1 << degree | lower)
        if polynomial.bit_length() > most + 1:
            return None
    return polynomial
