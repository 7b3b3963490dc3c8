"""How well predictions match a file's own answers."""

import warnings
from typing import Any

import numpy as np
from sklearn import metrics

from widemargin.arrays import Array, Rows
from widemargin.tables.cells import spell
from widemargin.tables.features import counted
from widemargin.tables.model import TableModel
from widemargin.tables.target import is_filled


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
    return float(metrics.r2_score(truth, predictions)) if np.ptp(truth) else None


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
    score = main_score(model.task, predictions, truth)
    if model.task == "regression":
        errors = np.abs(predictions - truth)
        figures |= {"metric": "r2", "score": score, "baseline_score": 0.0}
        return figures | {
            "rmse": float(np.hypot.reduce(errors) / len(errors) ** 0.5),
            "mae": float(errors.mean()),
        }
    return figures | {"metric": "accuracy", "score": score} | _classification(model, X, predictions, truth)


def _classification(model: TableModel, X: Rows, predictions: Array, truth: Array) -> dict[str, Any]:
    known = list(map(spell, model.classes_.tolist()))
    unknown = sorted(set(truth) - set(known))
    # Labels that the model lacks share one row, however many there are.
    position = {label: at for at, label in enumerate(known)}
    true, predicted = (
        np.array([position.get(label, len(known)) for label in labels])
        for labels in (truth, as_labels(predictions))
    )
    names = known + (unknown if len(unknown) < 2 else ["(other labels)"])
    codes = range(len(names))
    precision, recall, f1, sizes = metrics.precision_recall_fscore_support(
        true, predicted, labels=codes, zero_division=0
    )
    figures = {
        "baseline_score": float(sizes.max() / len(true)),
        "balanced_accuracy": float(recall[sizes > 0].mean()),
        "macro_f1": float(f1[np.union1d(true, predicted)].mean()),
    }
    if len(known) == 2 and not unknown and sizes.all():
        figures["roc_auc"] = float(metrics.roc_auc_score(true, model.estimator.decision_function(X)))
    if hasattr(model.estimator, "predict_proba") and not unknown:
        figures["log_loss"] = float(metrics.log_loss(true, model.estimator.predict_proba(X), labels=codes))
    classes = zip(names, sizes.tolist(), precision.tolist(), recall.tolist(), f1.tolist(), strict=True)
    return figures | {
        "classes": [
            dict(zip(("label", "rows", "precision", "recall", "f1"), each, strict=True)) for each in classes
        ],
        "confusion_matrix": metrics.confusion_matrix(true, predicted, labels=codes).tolist(),
        "unknown_labels": unknown,
    }
