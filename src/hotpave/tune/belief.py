"""What the timings so far say about each move, and about any variant made of moves.

A Bayesian linear model: a variant's gain is the sum of its moves' gains, plus a part of its own for how they
work together. So one timing informs on several moves, and a variant need not be timed to be judged.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hotpave.tune.chunks import Floats

Choice = tuple[int, ...]
"""A variant, as the sorted indices of its moves."""

_PLACEMENT_NOISE = 0.012
_INTERACTION = 0.2


class Timing(NamedTuple):
    """A gain is the logarithm of a speed, against a reference that is the same within a round."""

    round: int
    choice: Choice
    gain: float
    error: float


class Estimate(NamedTuple):
    mean: float
    deviation: float


class Belief:
    def __init__(self, promises: Sequence[float], timings: Sequence[Timing]) -> None:
        prior = np.array(promises, dtype=np.float64) ** 2
        self._variances = prior
        self._choices = [timing.choice for timing in timings]
        self._design = np.array([self._vector(choice) for choice in self._choices]).reshape(
            len(timings), len(prior)
        )
        rounds = np.array([timing.round for timing in timings])
        gains = np.array([timing.gain for timing in timings])
        noise = np.diag([timing.error**2 + _PLACEMENT_NOISE**2 for timing in timings])
        same = np.array([self._matches(choice) for choice in self._choices]).reshape(noise.shape)
        for _ in range(6):
            own = same * np.array([self._own_variance(choice) for choice in self._choices])
            shared = (self._design * self._variances) @ self._design.T
            self._precision = np.linalg.inv(shared + own + (rounds[:, None] == rounds) + noise)
            self._weights = self._precision @ gains
            link = (self._design * self._variances).T
            self.means: Floats = link @ self._weights
            self.deviations: Floats = np.sqrt(
                np.maximum(self._variances - ((link @ self._precision) * link).sum(1), 0)
            )
            self._fitted = self._variances
            # A move may do far more than it promised. Then it gets the credit, not those that it was tried with.
            self._variances = np.maximum(prior / 2, (prior / 2 + self.means**2 + self.deviations**2) / 1.5)
        self._variances = self._fitted

    def gain(self, choice: Choice) -> Estimate:
        """Over the function with no moves."""
        if not choice:
            return Estimate(0.0, 0.0)
        scaled, own, empty = (
            self._vector(choice) * self._variances,
            self._own_variance(choice),
            self._own_variance(()),
        )
        link = self._design @ scaled + own * self._matches(choice) - empty * self._matches(())
        variance = scaled.sum() + own + empty - link @ self._precision @ link
        return Estimate(float(link @ self._weights), float(np.sqrt(max(variance, 0))))

    def _own_variance(self, choice: Choice) -> float:
        together = self._variances[list(choice)].sum() if len(choice) > 1 else 0.0
        return float(0.002**2 + _INTERACTION**2 * together)

    def _matches(self, choice: Choice) -> Floats:
        return np.array([choice == other for other in self._choices], dtype=np.float64)

    def _vector(self, choice: Choice) -> Floats:
        vector = np.zeros(len(self._variances))
        vector[list(choice)] = 1
        return vector
