"""The default scores on held-out rows. Accuracy and R squared are defined even where a fold is too small for its own.

Such folds are pooled: each is scored out of an equal share of the total, so that the mean of their scores is the
score of all the held-out rows together.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Array, Indices, Vector


class FoldMetric(NamedTuple):
    """A fold's score is the share of `total` that is left when its test rows' weighted losses are taken off."""

    weights: Vector
    # With many outputs there is one for each, the losses have a column for each, and their scores are averaged.
    total: Any

    def score(self, losses: Vector) -> float:
        if losses.ndim == 2:
            outputs = zip(self.total, losses.T, strict=True)
            return float(np.mean([FoldMetric(self.weights, total).score(own) for total, own in outputs]))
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
    if targets.ndim == 2:
        outputs = range(targets.shape[1])
        each = [for_quantities([truth[:, j] for truth in truths], weights, targets[:, j]) for j in outputs]
        return list(map(FoldMetric, weights, np.array([[own.total for own in folds] for folds in each]).T))
    totals = [_variance(truth, own) * float(own.sum()) for truth, own in zip(truths, weights, strict=True)]
    if has_lone_row(weights) or not any(totals):
        together = np.concatenate(weights)
        variance = _variance(np.concatenate(truths), together) or _variance(targets, np.ones(len(targets)))
        totals = [variance * float(together.sum()) / len(weights)] * len(weights)
    return list(map(FoldMetric, weights, totals))


def micro_f1(truth: Array, answers: Array, weights: Vector) -> float:
    """F1 over all the labels of all the rows. Both arrays hold 0 and 1."""
    hits, both = (float((weights * one.sum(axis=1)).sum()) for one in (truth & answers, truth + answers))
    return 2 * hits / both if both else 0.0
