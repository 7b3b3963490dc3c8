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
# A class is rare if the commonest has over so many times its rows. One of fewer rows may be a slip of the pen.
RARE_RATIO, FEWEST_OF_A_CLASS = 4, 5
# scikit-learn's metrics edit the warning filters, which threads share.
_TURN = threading.Lock()


@dataclass(frozen=True)
class Goal:
    metric: str
    # How much a row of each class counts. None if all count alike.
    weights: Vector | None = None
    # The rows of each class. None for a quantity.
    sizes: Indices | None = None

    @property
    def usual(self) -> "Goal":
        """The score that `cv_score` always is."""
        return Goal("r2" if self.sizes is None else "accuracy", None, self.sizes)

    @property
    def balanced(self) -> "Goal":
        assert self.sizes is not None
        return Goal("balanced_accuracy", self.sizes.mean() / self.sizes, self.sizes)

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
        with _TURN:
            if self.metric == "macro_f1":
                return float(metrics.f1_score(truth, predictions, average="macro", zero_division=0))
            assert values is not None
            # Rows of one class favour no setting.
            return ranking_scores(truth, values, self.sizes)[self.metric] if np.ptp(truth) else 0.0


def ranking_scores(truth: Indices, values: Vector, sizes: Array) -> dict[str, float]:
    """How well decision values order the rows of two classes. Average precision is that of the rarer."""
    rarer = int(sizes[1] <= sizes[0])
    return {
        "roc_auc": float(metrics.roc_auc_score(truth, values)),
        "average_precision": float(metrics.average_precision_score(truth == rarer, values * (2 * rarer - 1))),
    }


def choose_goal(
    labels: list[str], sizes: Indices, metric: str | None, class_weight: Any, is_scale: bool
) -> Goal:
    """For classes. `class_weight` is "balanced", "none" or a dict by label. Either left as None suits the other."""
    if metric in _FOR_TWO_CLASSES and len(labels) > 2:
        raise ValueError(f"--metric {metric} is for two classes, but there are {len(labels):,}.")
    plain = Goal("accuracy", None, sizes)
    if isinstance(class_weight, dict):
        weights, names = np.ones(len(labels)), list(class_weight)
        exact = set(names) <= set(labels)
        for name, position in zip(names, positions_among(labels, names, exact), strict=True):
            if position < 0:
                raise ValueError(
                    f"--class-weight names {quoted(name)}, but the classes are {listed(labels)}."
                )
            weights[position] = class_weight[name]
        return Goal(metric or "weighted_accuracy", weights, sizes)
    if class_weight is None:
        fewest = FEWEST_OF_A_CLASS if len(sizes) > 2 else 2
        has_rare = ((sizes >= fewest) & (RARE_RATIO * sizes < sizes.max())).any()
        needs_weights = has_rare and not is_scale
        is_balanced = metric == "balanced_accuracy" or (needs_weights and metric != "accuracy")
    else:
        is_balanced = class_weight == "balanced"
    goal = plain.balanced if is_balanced else plain
    # F1 also counts false alarms, of which fully balanced weights raise too many.
    is_halfway = goal.weights is not None and metric == "macro_f1" and class_weight is None
    return Goal(metric or goal.metric, np.sqrt(sizes.mean() / sizes) if is_halfway else goal.weights, sizes)


def may_be_a_scale(labels: list[str], sizes: Indices) -> bool:
    """Whether the classes are whole numbers that thin out from a broad middle, as grades and counts do.

    A scale's thin ends are no events to be found, and weighting them would cost the middle much of its accuracy.
    """
    if len(labels) < 4 or not all(label.removeprefix("-").isdecimal() for label in labels):
        return False
    peak = sizes.argmax()
    # Each step away from the peak, less what chance may add to it.
    rises = [np.diff(side) - 2 * np.sqrt(side[:-1]) for side in (sizes[peak:], sizes[peak::-1])]
    return bool(3 * sizes[peak] < 2 * sizes.sum() and (np.concatenate(rises) <= 0).all())


def is_in_order(labels: list[str], truth: Indices, predictions: Indices) -> bool:
    """Whether held-out predictions rise with these numbered classes, as on a scale and not among mere codes.

    A model that misses the end of a scale says the grade next to it. For a rare code it says the commonest.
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
