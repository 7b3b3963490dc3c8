"""Accuracy and R squared on held-out rows, defined even where a fold is too small to have its own.

Such folds are pooled: each is scored out of an equal share of the total, so that the mean of their scores is the
score of all the held-out rows together.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from widemargin.arrays import Array, Indices, Vector


class FoldMetric(NamedTuple):
    """A fold's score is the share of `total` that is left when its test rows' weighted losses are taken off."""

    weights: Vector
    total: float

    def score(self, losses: Vector) -> float:
        if not self.weights.any() and not self.total:
            return math.nan
        lost = float((self.weights * losses).sum())
        return (self.total - lost) / self.total if self.total else float(not lost)

    def of_some(self, places: Indices) -> "FoldMetric":
        share = self.weights[places].sum() / (self.weights.sum() or 1.0)
        return FoldMetric(self.weights[places], self.total * float(share))


def has_lone_row(weights: Sequence[Vector]) -> bool:
    """Whether some fold has fewer than two test rows that count."""
    return any(np.count_nonzero(own) < 2 for own in weights)


def for_classes(
    truths: Sequence[Indices], weights: Sequence[Vector], class_weights: Callable[[Array], Vector] | None
) -> list[FoldMetric]:
    """For each fold's test rows. `class_weights` takes each class's total weight in the rows that are scored."""
    if class_weights is None:
        # In a fold of one row the weight cancels, so such folds are pooled if the weights differ.
        pooled = has_lone_row(weights) and np.ptp(np.concatenate(weights)) > 0
    else:
        overall = np.bincount(np.concatenate(truths), np.concatenate(weights))
        totals = [np.bincount(truth, own, len(overall)) for truth, own in zip(truths, weights, strict=True)]
        pooled = min(map(np.count_nonzero, totals)) < np.count_nonzero(overall)
        factors = [class_weights(overall if pooled else total) for total in totals]
        weights = [own * factor[truth] for truth, own, factor in zip(truths, weights, factors, strict=True)]
    share = float(np.concatenate(weights).sum()) / len(weights)
    return [FoldMetric(own, share if pooled else float(own.sum())) for own in weights]


def _variance(values: Vector, weights: Vector) -> float:
    values, weights = values[weights > 0], weights[weights > 0]
    # Equal values must give exactly 0, which the rounding of their mean would spoil.
    if not len(values) or not np.ptp(values):
        return 0.0
    return float(np.average((values - np.average(values, weights=weights)) ** 2, weights=weights))


def for_quantities(truths: Sequence[Vector], weights: Sequence[Vector], targets: Vector) -> list[FoldMetric]:
    """For each fold's test rows. All the `targets` give the variance if the test rows have none between them."""
    totals = [_variance(truth, own) * float(own.sum()) for truth, own in zip(truths, weights, strict=True)]
    if has_lone_row(weights) or not any(totals):
        together = np.concatenate(weights)
        variance = _variance(np.concatenate(truths), together) or _variance(targets, np.ones(len(targets)))
        totals = [variance * float(together.sum()) / len(weights)] * len(weights)
    return list(map(FoldMetric, weights, totals))
