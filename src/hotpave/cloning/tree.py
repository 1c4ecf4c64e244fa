"""Learns, from timed calls of clones drawn at random, a small decision tree that picks the fastest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotpave.model.errors import HotpaveError

Floats = NDArray[np.float64]

_MOST_LEAVES = 16
_LEAST_PER_CLONE = 8
"""Samples that a leaf needs, unless there are few in all."""
_OUTLIER = 8.0
"""A call that takes this many times longer than its like was probably interrupted."""
_LEAST_SAVING = 0.002
"""The part of the whole time that a branch must save."""


@dataclass(frozen=True)
class Branch:
    feature: int
    threshold: float
    at_most: "Tree"
    above: "Tree"


Tree = Branch | int
"""A leaf is a clone's number."""


@dataclass(frozen=True)
class Samples:
    clones: NDArray[np.int64]
    ticks: Floats
    calls: Floats
    """How many calls each stands for."""
    features: Floats


def require_scikit_learn() -> None:
    try:
        import sklearn  # noqa: F401
    except ImportError:
        raise HotpaveError("a learned selector needs scikit-learn: pip install 'hotpave[learned]'") from None


def learn(samples: Samples) -> Tree:
    """Each sample times only one clone, so clones are compared by how far they are from what is usual there."""
    from sklearn.tree import DecisionTreeRegressor

    numbers = np.unique(samples.clones)
    # Thresholds then fall midway on a logarithmic scale, as suits sizes.
    features = np.arcsinh(np.nan_to_num(samples.features))
    least = int(np.clip(len(features) // 20, 2 * len(numbers), _LEAST_PER_CLONE * len(numbers)))
    logarithms = np.log(samples.ticks)
    scale = DecisionTreeRegressor(max_leaf_nodes=128, min_samples_leaf=2 * least, random_state=0)
    usual = np.exp(scale.fit(features, logarithms).predict(features))
    cost = np.minimum(samples.ticks / usual, _OUTLIER)
    cells = scale.apply(features)
    excess = cost - (np.bincount(cells, cost) / np.maximum(np.bincount(cells), 1))[cells]
    weights, ran = usual * samples.calls, samples.clones[:, None] == numbers
    model = DecisionTreeRegressor(max_leaf_nodes=_MOST_LEAVES, min_samples_leaf=least, random_state=0)
    model.fit(features, excess[:, None] * ran, sample_weight=weights)
    paths = model.decision_path(features).T.tocsr()
    totals = paths @ (weights[:, None] * ran)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = np.where(totals > 0, paths @ ((weights * cost)[:, None] * ran) / totals, np.inf)
    times = means * totals.sum(axis=1, keepdims=True)
    return _pruned(model.tree_, 0, times, numbers, _LEAST_SAVING * times[0].min())[0]


def _pruned(
    tree: Any, node: int, times: Floats, numbers: NDArray[np.int64], least: float
) -> tuple[Tree, float]:
    """With the time that the calls which reach the node then take."""
    leaf, time = int(numbers[times[node].argmin()]), float(times[node].min())
    if tree.children_left[node] < 0:
        return leaf, time
    at_most, left = _pruned(tree, tree.children_left[node], times, numbers, least)
    above, right = _pruned(tree, tree.children_right[node], times, numbers, least)
    if isinstance(at_most, int) and at_most == above:
        return at_most, left + right
    if left + right + least > time:
        return leaf, time
    return Branch(
        int(tree.feature[node]), float(np.sinh(tree.threshold[node])), at_most, above
    ), left + right + least


def describe(tree: Tree, names: Sequence[str]) -> str:
    if isinstance(tree, int):
        return f"clone {tree}"
    sides = [describe(side, names) for side in (tree.at_most, tree.above)]
    at_most, above = (f"({side})" if "?" in side else side for side in sides)
    return f"{names[tree.feature]} <= {tree.threshold:.4g} ? {at_most} : {above}"
