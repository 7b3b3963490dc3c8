"""Which training rows an outlier detector flags, among those that its optimum puts exactly on the boundary.

Every free support vector lies there, and an isolated row is often one: it lifts its own value to the boundary
with its own coefficient. The optimum cannot tell it from the ordinary ones. So the problem is tilted, by less than
its tolerance, against the rows with the fewest neighbours, and the offset is then put at the nu quantile.
"""

from collections.abc import Callable

import numpy as np

from widemargin.arrays import Indices, Vector

# Shares of the tolerance: for the tilt, for the solver's gap, and for the offset's distance from the boundary.
TILT_SHARE, GAP_SHARE, _OFFSET_SHARE = 0.78, 0.15, 0.05
# A row's neighbours are counted among about this many others.
LANDMARKS = 96
# Later ranks would differ by far less than the gap.
_RANKED = 320

# Given some of the rows and a weight for each, K[:, those] @ weights.
KernelSums = Callable[[Indices, Vector], Vector]


def neighbours(
    kernel_sums: KernelSums, landmarks: Indices, diagonal: Vector, weights: Vector
) -> tuple[Vector, Vector]:
    """Each row's weighted sum of kernel values with the others, and with itself.

    Weight beyond that of a usual row stands for copies, which count as others.
    """
    shares = weights[landmarks] * (weights.sum() / weights[landmarks].sum())
    others = kernel_sums(landmarks, shares)
    others[landmarks] -= shares * diagonal[landmarks]
    own = np.minimum(weights, np.partition(weights, len(weights) // 2)[len(weights) // 2])
    return others + (weights - own) * diagonal, own * diagonal


def tilt(typicality: Vector, others: Vector, own: Vector) -> Vector:
    """From 0 to 1: half for a row's rank from the least typical, and half for how isolated it is."""
    ranks, last = np.full(len(own), np.inf), min(_RANKED, len(own)) - 1
    first = (typicality <= np.partition(typicality, last)[last]).nonzero()[0]
    ranks[first[typicality[first].argsort(kind="stable")]] = np.arange(1, len(first) + 1)
    # Values of both signs cancel, and then a small sum does not mean few neighbours.
    if (others < -1e-6 * own).any() or not own.min() > 0:
        return 1 / ranks
    return (1 / ranks + own / (own + np.abs(others))) / 2


def quantile_offset(
    scores: Vector, errors: Vector, coef: Vector, weights: Vector, total: float, boundary: float, width: float
) -> float:
    """An offset with as much weight below it as `total` allows, and no more however the scores are rounded.

    `boundary` is the solver's own offset, and `width` the largest tilt.
    """
    lowest = scores - errors
    # The support vectors weigh at least `total`, so the rows up to the next one above them are enough to sort.
    beyond = lowest[lowest > lowest[coef > 0].max()]
    order = (lowest <= beyond.min(initial=np.inf)).nonzero()[0]
    order = order[lowest[order].argsort()]
    allowed = int(weights[order].cumsum().searchsorted(total * (1 + 1e-13), "right"))
    ceiling = lowest[order[min(allowed, len(order) - 1)]]
    highest = scores + errors
    midway = (highest[highest < ceiling].max(initial=-np.inf) + ceiling) / 2
    return float(max(midway, min(boundary, ceiling - width * _OFFSET_SHARE / TILT_SHARE)))
