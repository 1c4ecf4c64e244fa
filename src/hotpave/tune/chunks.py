"""Which variant serves which chunk of calls in which run, and what the recorded times say about the variants.

A chunk does the same work in every run, so its time is the chunk's own cost, times the machine's speed at that
moment, times the variant's effect. The first is removed by comparing a chunk only with itself, and the second
by looking at its neighbours, which ran other variants a millisecond away.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

_NEIGHBOURS = 12
_UNKNOWN = 1.0


@dataclass(frozen=True)
class Effects:
    """For each arm, the logarithm of its speed against the mean of all arms."""

    gains: Floats
    errors: Floats
    seconds: float
    """How much of a run the chunks cover."""
    chunks: int = 0


def make_schedule(arms: int, chunks: int, runs: int, random: np.random.Generator) -> Indices:
    """The arm for each run and chunk, dealt from shuffled decks so that all arms get their turns."""

    def deal() -> Indices:
        decks = random.permuted(np.tile(np.arange(arms), (runs * chunks // arms + 1, 1)), axis=1)
        return decks.ravel()[: runs * chunks].reshape(chunks, runs).T

    def weakest_link(schedule: Indices) -> float:
        design = _within_chunks(np.eye(arms)[schedule], np.ones((runs, chunks, 1))).reshape(-1, arms)
        return float(np.linalg.eigvalsh(design.T @ design)[1])

    # With few chunks, chance could leave arms that never meet in one, and so cannot be compared.
    return deal() if chunks > 4 * arms else max((deal() for _ in range(20)), key=weakest_link)


def estimate(seconds: Floats, schedule: Indices, arms: int, *, whole_calls: bool) -> Effects:
    """`seconds` has a row for each run, and 0 for chunks that were not recorded."""
    complete = (seconds > 0).all(axis=0)
    seconds, schedule = seconds[:, complete], schedule[:, complete]
    runs, chunks = seconds.shape
    freedom = (runs - 1) * chunks - (arms - 1)
    served = np.eye(arms)[schedule]
    meetings = _within_chunks(served, np.ones((runs, chunks, 1))).reshape(-1, arms)
    if freedom < 2 or np.linalg.matrix_rank(meetings) < arms - 1:
        return Effects(np.zeros(arms), np.full(arms, _UNKNOWN), 0.0)
    lengths = np.median(seconds, axis=0)
    if not whole_calls:
        # A very long chunk has mostly waited for the function's next burst of calls.
        lengths = np.minimum(lengths, 4 * np.median(lengths))
    speeds = -np.log(seconds)
    weights, drift = np.tile(lengths, (runs, 1)), np.zeros_like(speeds)
    for _ in range(5):
        design, observed = _within_chunks(served, weights[..., None]), _within_chunks(speeds - drift, weights)
        inverse = np.linalg.pinv(
            np.einsum("rci,rc,rcj->ij", design, weights, design, optimize=True), rcond=1e-9
        )
        gains = inverse @ np.einsum("rci,rc->i", design, weights * observed)
        residuals, used = observed - design @ gains, weights
        # Huber's weights: an interrupt or a page fault makes outliers, and they must not decide.
        limit = max(4 * float(np.median(np.abs(residuals))), 0.05)
        weights = lengths * np.minimum(1, limit / np.maximum(np.abs(residuals), 1e-12))
        if chunks >= 6:
            drift = _around(np.clip(residuals, -limit, limit) + drift, lengths)
    pooled = np.diag(inverse) * (used * residuals**2).sum() / freedom
    influence = (design * (used * residuals)[..., None]).reshape(-1, arms) @ inverse
    sandwich = (influence**2).sum(axis=0) * runs * chunks / freedom
    # The factors allow for few runs, as Student's distribution does, and for errors against a common mean.
    errors = np.sqrt(np.maximum(pooled, sandwich) * arms / max(arms - 1, 1)) * (1.1 + 3 / freedom)
    return Effects(gains, errors, float(lengths.sum()), chunks)


def _within_chunks(values: Floats, weights: Floats) -> Floats:
    centred: Floats = values - (values * weights).sum(axis=0) / weights.sum(axis=0)
    return centred


def _around(values: Floats, lengths: Floats) -> Floats:
    """The mean of each chunk's neighbours in its run, without the chunk itself."""
    window = np.ones(2 * _NEIGHBOURS + 1)
    window[_NEIGHBOURS] = 0

    def neighbours(row: Floats) -> Floats:
        return np.convolve(row, window)[_NEIGHBOURS:-_NEIGHBOURS].astype(np.float64)

    return np.array([neighbours(row * lengths) for row in values]) / neighbours(lengths)
