"""Folds as weights on the same rows, so that all of them can share one trainer."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Indices, Vector


class Fold(NamedTuple):
    # For every row. A row that does not train has weight 0, and so coefficient 0.
    weights: Vector
    test: Indices
    # The same before class weights, which is what a plain fit of the fold would be given.
    sample_weights: Vector


def make_fold(
    train: Indices, test: Indices, weights: Vector, adjust: Callable[[Vector], Vector] | None = None
) -> Fold:
    """`adjust` applies class weights, which may depend on the training rows. A row listed twice counts twice."""
    weights = weights * np.bincount(train, minlength=len(weights))
    if not weights.any():
        raise ValueError("All the training rows of one fold have weight 0. Check cv and sample_weight.")
    return Fold(weights if adjust is None else adjust(weights), np.asarray(test, np.intp), weights)


def dealt_splits(labels: Indices, units: Indices, n_folds: int, random: Any) -> list[tuple[Indices, Indices]]:
    """Shuffled units of rows, dealt out class by class. It works however few rows a class has.

    Units are numbered from 0. One with several classes is dealt with the rarest of them.
    """
    rarest_last = np.argsort(-np.bincount(labels)[labels], kind="stable")
    unit_labels = np.empty(units.max() + 1, np.intp)
    unit_labels[units[rarest_last]] = labels[rarest_last]
    order = random.permutation(len(unit_labels))
    unit_folds = np.empty(len(order), np.intp)
    unit_folds[order[np.argsort(unit_labels[order], kind="stable")]] = np.arange(len(order)) % n_folds
    folds = unit_folds[units]
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(folds.max() + 1)]
