"""Folds as weights on the same rows, so that all of them can share one trainer."""

from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.model_selection.metrics import FoldMetric
from widemargin.model_selection.target_units import TargetUnits
from widemargin.training.base import BaseTrainer

# Training rows and test rows.
Split = tuple[Indices, Indices]


class FoldData(NamedTuple):
    """Folds share a trainer unless each has features of its own."""

    trainer: BaseTrainer
    # These three are for every row. One that does not train has weight 0, and so coefficient 0.
    targets: Array
    weights: Vector
    # The weights before class weights, which is what a plain fit of the fold would be given.
    sample_weights: Vector
    test: Indices
    # The targets and a search's candidates are in the user's units, and the fits in these.
    units: TargetUnits = TargetUnits()
    metric: FoldMetric | None = None

    @property
    def test_weights(self) -> Vector:
        return self.trainer.data.weights[self.test]


def make_fold(trainer: BaseTrainer, split: Split, targets: Array, weights: Vector) -> FoldData:
    """Class weights come from the training rows. A row listed twice counts twice."""
    weights = weights * np.bincount(split[0], minlength=len(weights))
    if not weights.any():
        raise ValueError("All the training rows of one fold have weight 0. Check cv and sample_weight.")
    weighted = trainer.spec.weighted(targets, weights)
    return FoldData(trainer, targets, weighted, weights, np.asarray(split[1], np.intp))


def _rarest_labels(indicators: Array) -> Indices:
    """Each row's rarest label, counted from 1, or 0 if it has none. Spreading those spreads the common ones too."""
    rarest = np.zeros(len(indicators), np.intp)
    for label in np.argsort(-indicators.sum(axis=0), kind="stable"):
        rarest[indicators[:, label] > 0] = label + 1
    return rarest


def dealt_splits(labels: Array, units: Indices, n_folds: int, random: Any) -> list[Split]:
    """Shuffled units of rows, dealt out class by class. It works however few rows a class has.

    Units are numbered from 0. One with several classes or labels is dealt with the rarest of them.
    """
    labels = labels if labels.ndim == 1 else _rarest_labels(labels)
    rarest_last = np.argsort(-np.bincount(labels)[labels], kind="stable")
    unit_labels = np.empty(units.max() + 1, np.intp)
    unit_labels[units[rarest_last]] = labels[rarest_last]
    order = random.permutation(len(unit_labels))
    unit_folds = np.empty(len(order), np.intp)
    unit_folds[order[np.argsort(unit_labels[order], kind="stable")]] = np.arange(len(order)) % n_folds
    folds = unit_folds[units]
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(folds.max() + 1)]
