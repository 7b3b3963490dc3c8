"""What a model is tuned for: a metric, and a weight for each class."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import metrics

from widemargin.arrays import Array, Indices, Vector
from widemargin.libsvm.fields import quoted
from widemargin.tables.features import positions_among
from widemargin.tables.table import listed

FOR_QUANTITIES = ("r2", "rmse", "mae")
_FOR_TWO_CLASSES = ("roc_auc", "average_precision")
# A class is rare if the commonest has over so many times its rows. One of fewer rows may be a mistyped label.
RARE_RATIO, FEWEST_OF_A_CLASS = 4, 5
# scikit-learn's metrics edit the warning filters, which threads share.
_METRICS_LOCK = threading.Lock()


@dataclass(frozen=True)
class Scorer:
    metric: str
    # How much a row of each class counts. None if all count alike.
    weights: Vector | None = None
    # The rows of each class. None for a quantity.
    sizes: Indices | None = None

    @property
    def reported(self) -> "Scorer":
        """The score that `cv_score` always is."""
        return Scorer("r2" if self.sizes is None else "accuracy", None, self.sizes)

    @property
    def balanced(self) -> "Scorer":
        assert self.sizes is not None
        return Scorer("balanced_accuracy", self.sizes.mean() / self.sizes, self.sizes)

    def score(self, truth: Array, predictions: Array, values: Vector | None = None) -> float:
        """Higher is better, so an error is negative. Classes count from 0, and `values` are those of two classes."""
        if self.sizes is None:
            errors = np.abs(predictions - truth)
            if self.metric != "r2":
                return -float(errors.mean() if self.metric == "mae" else np.sqrt((errors**2).mean()))
            return float(1 - (errors**2).mean() / truth.var() if np.ptp(truth) else not errors.any())
        if self.metric.endswith("accuracy"):
            weights = {"balanced_accuracy": 1 / self.sizes, "weighted_accuracy": self.weights}.get(
                self.metric
            )
            return float(
                np.average(predictions == truth, weights=None if weights is None else weights[truth])
            )
        with _METRICS_LOCK:
            if self.metric == "macro_f1":
                return float(metrics.f1_score(truth, predictions, average="macro", zero_division=0))
            assert values is not None
            # A ranking score is undefined on rows of one class, so every setting gets the same.
            return ranking_scores(truth, values, self.sizes)[self.metric] if np.ptp(truth) else 0.0


def ranking_scores(truth: Indices, values: Vector, sizes: Array) -> dict[str, float]:
    """How well decision values order the rows of two classes. Average precision is that of the rarer."""
    rarer = int(sizes[1] <= sizes[0])
    return {
        "roc_auc": float(metrics.roc_auc_score(truth, values)),
        "average_precision": float(metrics.average_precision_score(truth == rarer, values * (2 * rarer - 1))),
    }


def choose_scorer(
    labels: list[str], sizes: Indices, metric: str | None, class_weight: Any, is_ordinal: bool
) -> Scorer:
    """For classes. `class_weight` is "balanced", "none" or a dict by label. A None is chosen to fit the other."""
    if metric in _FOR_TWO_CLASSES and len(labels) > 2:
        raise ValueError(f"--metric {metric} is for two classes, but there are {len(labels):,}.")
    plain = Scorer("accuracy", None, sizes)
    if isinstance(class_weight, dict):
        weights, names = np.ones(len(labels)), list(class_weight)
        exact = set(names) <= set(labels)
        for name, position in zip(names, positions_among(labels, names, exact), strict=True):
            if position < 0:
                raise ValueError(
                    f"--class-weight names {quoted(name)}, but the classes are {listed(labels)}."
                )
            weights[position] = class_weight[name]
        return Scorer(metric or "weighted_accuracy", weights, sizes)
    if class_weight is None:
        fewest = FEWEST_OF_A_CLASS if len(sizes) > 2 else 2
        has_rare = ((sizes >= fewest) & (RARE_RATIO * sizes < sizes.max())).any()
        needs_weights = has_rare and not is_ordinal
        is_balanced = metric == "balanced_accuracy" or (needs_weights and metric != "accuracy")
    else:
        is_balanced = class_weight == "balanced"
    scorer = plain.balanced if is_balanced else plain
    # Fully balanced weights give too many false positives for F1, so their square roots are used.
    is_halfway = scorer.weights is not None and metric == "macro_f1" and class_weight is None
    return Scorer(
        metric or scorer.metric, np.sqrt(sizes.mean() / sizes) if is_halfway else scorer.weights, sizes
    )


def may_be_ordinal(labels: list[str], sizes: Indices) -> bool:
    """Whether the classes are whole numbers whose counts fall away from a broad peak, as grades' do.

    The extremes of an ordinal target are not rare events to detect. Weighting them would cost much accuracy.
    """
    if len(labels) < 4 or not all(label.removeprefix("-").isdecimal() for label in labels):
        return False
    peak = sizes.argmax()
    # Each step away from the peak, less what chance may add to it.
    rises = [np.diff(side) - 2 * np.sqrt(side[:-1]) for side in (sizes[peak:], sizes[peak::-1])]
    return bool(3 * sizes[peak] < 2 * sizes.sum() and (np.concatenate(rises) <= 0).all())


def is_in_order(labels: list[str], truth: Indices, predictions: Indices) -> bool:
    """Whether held-out predictions rise with these numbered classes, as for an ordinal target but not for codes.

    A model that misses an extreme grade predicts the next grade. For a rare code it predicts the commonest class.
    """
    ranks = np.argsort(np.argsort(list(map(int, labels))))
    truth, said = ranks[truth], ranks[predictions]
    if not np.ptp(said) or not np.ptp(truth) or np.corrcoef(truth, said)[0, 1] < 3 / len(truth) ** 0.5:
        return False
    sizes = np.bincount(truth)
    sizes, means = sizes[sizes > 0], np.bincount(truth, said)[sizes > 0] / sizes[sizes > 0]
    # Between each class and every higher one, the fall in the mean prediction, and its standard error.
    falls, errors = np.triu(means[:, None] - means), said.std() * np.sqrt(1 / sizes[:, None] + 1 / sizes)
    return bool((falls < 3 * errors).all())
