"""How well predictions match a file's own answers."""

import warnings
from typing import Any

import numpy as np
from sklearn import metrics

from widemargin.arrays import Array, Indices, Rows, Vector
from widemargin.tables.features import counted
from widemargin.tables.model import TableModel
from widemargin.tables.selection.metrics import ranking_scores
from widemargin.tables.table.cells import spell
from widemargin.tables.target import is_filled

# Standard errors by which a model must beat guessing. The best of many settings gains one or two by luck.
_Z_THRESHOLD = 3
# The same for a metric that was not tuned for. It is higher because at 3, one table of noise in 30 would pass.
_SECOND_Z_THRESHOLD = 4


def rows_with_answers(X: Rows, truth: Array) -> tuple[Rows, Array]:
    filled = is_filled(truth)
    if not filled.any():
        raise ValueError("the target is blank in every row, so there is nothing to score against.")
    if filled.all():
        return X, truth
    warnings.warn(f"left out {counted(int((~filled).sum()), 'row')} with no target.", stacklevel=2)
    return X[filled], truth[filled]


def as_labels(predictions: Array) -> Array:
    """Classes as text, as a file's answers are."""
    classes, positions = np.unique(predictions, return_inverse=True)
    return np.array(list(map(spell, classes.tolist())), object)[positions]


def main_score(task: str, predictions: Array, truth: Array) -> float | None:
    """Accuracy, or R² if the answers vary."""
    if task != "regression":
        return float(np.mean(as_labels(predictions) == truth))
    # Squares of very large values would overflow.
    return float(metrics.r2_score(truth / size, predictions / size)) if (size := np.ptp(truth)) else None


def score_model(model: TableModel, X: Rows, predictions: Array, truth: Array | None) -> dict[str, Any]:
    """What `evaluate --json` prints."""
    figures: dict[str, Any] = {"task": model.task, "rows": len(predictions)}
    if truth is None:
        n_outliers = int(np.sum(predictions == "outlier"))
        return figures | {
            "metric": "inlier_share",
            "score": 1 - n_outliers / len(predictions),
            "outliers": n_outliers,
        }
    if model.task == "regression":
        return figures | regression_figures(predictions, truth)
    known = class_names(model)
    unknown = sorted(set(truth) - set(known))
    true, predicted = class_codes(model, truth), class_codes(model, as_labels(predictions))
    values = np.ravel(model.estimator.decision_function(X)) if len(known) == 2 and not unknown else None
    names = known + (unknown if len(unknown) < 2 else ["(other labels)"])
    figures |= classification_figures(names, predicted, true, values)
    if hasattr(model.estimator, "predict_proba") and not unknown:
        probabilities = model.estimator.predict_proba(X)
        figures["log_loss"] = float(metrics.log_loss(true, probabilities, labels=range(len(known))))
    return figures | {"confusion_matrix": figures["confusion_matrix"].tolist(), "unknown_labels": unknown}


def class_names(model: TableModel) -> list[str]:
    return list(map(spell, model.classes_.tolist()))


def class_codes(model: TableModel, labels: Array) -> Indices:
    """Each label's place among the model's. Those that it lacks share the next, however many there are."""
    position = {label: at for at, label in enumerate(class_names(model))}
    return np.array([position.get(label, len(position)) for label in labels])


def regression_figures(predictions: Vector, truth: Vector) -> dict[str, Any]:
    errors = np.abs(predictions - truth)
    return {
        "metric": "r2",
        "score": main_score("regression", predictions, truth),
        "baseline_score": 0.0,
        "rmse": float(np.hypot.reduce(errors) / len(errors) ** 0.5),
        "mae": float(errors.mean()),
    }


def classification_figures(
    names: list[str], predicted: Indices, true: Indices, values: Vector | None
) -> dict[str, Any]:
    """`values` are the decision values of two classes."""
    matrix = np.bincount(true * len(names) + predicted, minlength=len(names) ** 2).reshape(len(names), -1)
    right, sizes, given = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
    precision, recall, f1 = right / given.clip(1), right / sizes.clip(1), 2 * right / (sizes + given).clip(1)
    classes = zip(names, sizes.tolist(), precision.tolist(), recall.tolist(), f1.tolist(), strict=True)
    return {
        "metric": "accuracy",
        "score": float(right.sum() / len(true)),
        "baseline_score": float(sizes.max() / len(true)),
        "balanced_accuracy": float(recall[sizes > 0].mean()),
        "macro_f1": float(f1[sizes + given > 0].mean()),
        **(ranking_scores(true, values, sizes) if values is not None and sizes.all() else {}),
        "classes": [
            dict(zip(("label", "rows", "precision", "recall", "f1"), each, strict=True)) for each in classes
        ],
        "confusion_matrix": matrix,
    }


def is_significant_gain(gains: Vector, units: Indices, z_threshold: float = _Z_THRESHOLD) -> bool:
    """Whether a sum of gains is too large for luck. The rows of one unit count as one observation."""
    sums = np.bincount(units, gains)
    return bool(sums.sum() > z_threshold * np.hypot.reduce(sums))


def _is_far_ahead(errors: Vector, guessed: Vector) -> bool:
    """Whether the errors are far below a guess's. With few groups or rows, a significance test would miss that."""
    return len(errors) >= 10 and bool(errors.sum() < 0.35 * guessed.sum())


def beats_majority_class(predictions: Indices, truth: Indices, units: Indices, is_weighted: bool) -> bool:
    """Whether these classes are clearly better than a guess, by accuracy or with each class counting equally."""
    sizes, right = np.bincount(truth), (predictions == truth).astype(float)
    # The chance of being right if the same predictions were assigned to rows at random.
    blind = np.bincount(predictions, minlength=len(sizes))[truth] / len(truth)
    return (
        _is_far_ahead((1 - right) / sizes[truth], (1 - blind) / sizes[truth])
        or is_significant_gain(right - (truth == sizes.argmax()), units)
        or is_significant_gain(
            (right - blind) / sizes[truth], units, _Z_THRESHOLD if is_weighted else _SECOND_Z_THRESHOLD
        )
    )


def beats_mean(predictions: Vector, truth: Vector, guesses: Vector, units: Indices) -> bool:
    """Whether these numbers are clearly better than the guesses, by squared or by absolute error."""
    size = np.ptp(truth) or 1
    errors, guessed = np.abs(predictions - truth) / size, np.abs(guesses - truth) / size
    return (
        _is_far_ahead(errors**2, guessed**2)
        or is_significant_gain(guessed**2 - errors**2, units)
        or (
            # On a skewed quantity, a constant below the mean has the smaller absolute error.
            is_significant_gain(guessed - errors, units)
            and bool((errors**2).sum() < 0.98 * (guessed**2).sum())
        )
    )
