"""Which training rows an outlier detector flags, among those that its optimum puts exactly on the boundary.

Every free support vector lies there, and an isolated row is often one: it lifts its own value to the boundary
with its own coefficient. The optimum cannot tell it from the ordinary ones. So the problem is tilted, by less than
its tolerance, against the rows with the fewest neighbours, and the offset is then put at the nu quantile.
"""

from collections.abc import Callable

import numpy as np

from widemargin.arrays import Array, Indices, Vector

# Shares of the tolerance: for the tilt, for the solver's gap, and for the offset's distance from the boundary.
TILT_SHARE, GAP_SHARE, _OFFSET_SHARE = 0.78, 0.15, 0.05
# Each row's neighbours are counted among about the first number of others. As many rows, those that seem to have the
# fewest, have theirs counted again among the second.
_FEW, _MANY = 96, 8192

# K[some, others] @ weights, for places among the problem's rows.
KernelSums = Callable[[Indices, Indices, Vector], Vector]


def neighbours(
    kernel_sums: KernelSums, draws: Array, diagonal: Vector, weights: Vector, nu: float
) -> tuple[Vector, Vector]:
    """Each row's weighted sum of kernel values with the others, and with itself. `draws` are 32 random bits a row.

    Weight beyond that of a usual row stands for copies, which count as others.
    """
    count = len(weights)
    own = np.minimum(weights, np.partition(weights, count // 2)[count // 2])

    def estimate(some: Indices, size: int) -> Vector:
        drawn = draws <= 2.0**32 * size / count
        shares = weights * drawn * (weights.sum() / weights[drawn].sum())
        sums = kernel_sums(some, drawn.nonzero()[0], shares[drawn])
        return sums + (weights[some] - own[some] - shares[some]) * diagonal[some]

    others = estimate(np.arange(count), _FEW if count > 2 * _FEW else count)
    # If many more rows are flagged, these lie far outside the boundary, and their order does not matter.
    if count > 2 * _FEW and nu * count < 2 * _FEW:
        fewest = np.argpartition(others, _FEW)[:_FEW]
        others[fewest] = estimate(fewest, _MANY)
    return others, own * diagonal


def tilt(typicality: Vector, others: Vector, own: Vector) -> Vector:
    """From 0 to 1, in thirds: one that sets the least typical row apart, one that orders all, and one for isolation."""
    ranks = np.empty(len(own))
    ranks[typicality.argsort()] = np.arange(1, len(own) + 1)
    isolation = 0.0 if has_both_signs(others, own) else own / (own + np.abs(others))
    return (1 / ranks + (1 - np.log(ranks) / np.log(len(own) + 1)) + isolation) / 3


def has_both_signs(others: Vector, own: Vector) -> bool:
    """Kernel values then cancel, and a small sum does not mean few neighbours."""
    return bool((others < -1e-6 * own).any() or not own.min() > 0)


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
