"""From what scikit-learn accepts as `cv` and `groups` to row numbers."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv
from sklearn.utils import check_random_state

from widemargin.arrays import Array, Indices, Vector
from widemargin.model_selection.calibration import USUAL_FOLDS
from widemargin.model_selection.folds import Split, dealt_splits


def check_groups(groups: Any, count: int) -> Array | None:
    if groups is not None and np.shape(groups) != (count,):
        raise ValueError(f"groups has shape {np.shape(groups)}, but X has {count} rows.")
    return None if groups is None else np.asarray(groups)


def as_indices(splits: Any, count: int) -> list[Split]:
    """A splitter's folds, which may come as masks or lists, as checked row numbers."""
    rows = np.arange(count)
    checked = []
    for number, (train, test) in enumerate(splits):
        try:
            checked.append((rows[np.asarray(train)], rows[np.asarray(test)]))
        except IndexError as error:
            raise ValueError(f"Fold {number} of cv does not list rows of X, which has {count}.") from error
        if not all(map(len, checked[-1])):
            raise ValueError(f"Fold {number} of cv has no training rows, or no test rows.")
    if not checked:
        raise ValueError("cv gave no folds. A generator of splits can be used only once: pass a list.")
    return checked


def default_folds(y: Array, groups: Array | None, classifier: bool, scoring: Any) -> int:
    """Five, or as many as there are rows or groups to fill."""
    units = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
    if (most := int(units.max()) + 1) < 2:
        given = "one sample" if groups is None else "one group"
        raise ValueError(f"Cross-validation needs two folds or more, but there is only {given}.")
    if not classifier:
        return min(most, USUAL_FOLDS)
    labels, rows = np.unique(y, return_inverse=True, return_counts=True)[1:]
    if rows.max() < 2:
        raise ValueError("Every class has only one sample, so none can be held out. Fit SVC, not a search.")
    # Accuracy can do without a rare class in some folds. A metric such as ROC AUC cannot.
    if rows.max() < USUAL_FOLDS or scoring not in (None, "accuracy"):
        sizes = np.bincount(np.unique(labels * most + units) // most)
        most = int(sizes[sizes > 1].min(initial=most))
    return min(most, int(rows.max()), USUAL_FOLDS)


def search_splits(cv: Any, X: Any, y: Array, groups: Array | None, classifier: bool) -> list[Split]:
    """scikit-learn's folds, except that a number of them keeps each group together rather than ignore groups."""
    if groups is not None and isinstance(cv, Integral):
        cv = (StratifiedGroupKFold if classifier else GroupKFold)(cv)
    splits = as_indices(check_cv(cv, y, classifier=classifier).split(X, y, groups), len(y))
    if classifier and any((y[train] == y[train[:1]]).all() for train, _ in splits):
        message = "A fold trains on a single class, so it predicts only that. Use shuffled, stratified folds."
        warnings.warn(message, FitFailedWarning, stacklevel=4)
    return splits


def calibration_splits(cv: Any, seed: Any, labels: Indices, groups: Any, weights: Vector) -> list[Split]:
    """A number of folds means shuffled, stratified ones that keep each group together. No seed means seed 0."""
    if cv is not None and not isinstance(cv, Integral):
        return search_splits(cv, np.empty((len(labels), 0)), labels, groups, True)
    rows = weights.nonzero()[0]
    units = np.arange(len(rows)) if groups is None else np.unique(groups[rows], return_inverse=True)[1]
    if not units.any():
        raise ValueError("Calibration needs at least two groups, but all rows are in one.")
    random = check_random_state(0 if seed is None else seed)
    splits = dealt_splits(labels[rows], units, int(cv or USUAL_FOLDS), random)
    return [(rows[train], rows[test]) for train, test in splits]
