"""How a model does on rows that it did not see: its folds' test rows, or a file's new ones."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from widemargin.arrays import Array, Indices, Rows, Vector
from widemargin.compiled.threads import thread_count
from widemargin.model.predictor import Predictor
from widemargin.tables.evaluation.importance import SAMPLE_ROWS, HeldOutRows, column_importance, sample_of
from widemargin.tables.evaluation.scores import (
    as_labels,
    beats_majority_class,
    beats_mean,
    class_codes,
    class_names,
    classification_figures,
    regression_figures,
)
from widemargin.tables.model import TableModel
from widemargin.tables.selection.splitter import Splitter
from widemargin.tables.selection.tuning import TuningResult

MAX_POINTS = 2000
# Fewer new rows than this, in all or of the second commonest class, say less about a model than its folds do.
_FEWEST_ROWS, _FEWEST_OF_THE_SECOND = 30, 10


def evaluate_folds(model: TableModel, tuned: TuningResult, y: Array, splitter: Splitter) -> dict[str, Any]:
    """The record that is saved with the model. `y` is as the folds' models took it."""
    target, rows = model.target, tuned.rows
    truth, predictions, units = y[rows], tuned.predictions, splitter.units[rows]
    if model.task == "regression":
        guesses = np.concatenate(
            [
                np.full(len(test), y[_to_guess_from(train, len(test), splitter)].mean())
                for train, test in tuned.folds
            ]
        )
        truth, predictions, guesses = (
            each * target.scale + target.centre for each in (truth, predictions, guesses)
        )
        record = _of_quantity(predictions, truth, guesses, units)
        if splitter.time_order:
            # Pooled, R² would credit the model with the drift from block to block, which each fold was shown.
            record["figures"]["score"] = tuned.mean_score(tuned.scorer.reported, y)
    else:
        values = [result.values for result in tuned.results if result.values is not None]
        record = _of_classes(model, predictions, truth, np.concatenate(values) if values else None, units)
    sample, weights = _sample(model, truth)
    places = np.concatenate(tuned.places)[sample]
    fold_of = np.repeat(np.arange(len(tuned.places)), list(map(len, tuned.places)))[sample]

    def predict(predictor: Predictor, X: Rows) -> Array:
        if model.task == "regression":
            return predictor.decision_values(X, thread_count(None))[:, 0] * target.scale + target.centre
        return predictor.predictions(X, np.arange(len(model.classes_)), thread_count(None))

    def parts() -> Iterator[HeldOutRows]:
        for fold, result in enumerate(tuned.results):
            if (own := fold_of == fold).any():
                fitted = replace(result.bare_model, support_vectors=tuned.X[result.bare_model.support])
                predictor = Predictor(fitted, model.estimator.device)
                yield HeldOutRows(
                    partial(predict, predictor), tuned.X[places[own]], truth[sample[own]], weights[own]
                )

    return record | {"importance": column_importance(model, parts(), _background(tuned.X))}


def evaluate_rows(model: TableModel, X: Rows, truth: Array) -> dict[str, Any]:
    """Scores and importances on a file's new rows, in the form of `evaluate_folds`."""

    def predict(X: Rows) -> Array:
        predictions = model.predict_encoded(X)
        return predictions if model.task == "regression" else class_codes(model, as_labels(predictions))

    units = np.arange(len(truth))
    if model.task == "regression":
        record = _of_quantity(predict(X), truth, np.full(len(truth), truth.mean()), units)
    else:
        truth = class_codes(model, truth)
        values = np.ravel(model.estimator.decision_function(X)) if len(model.classes_) == 2 else None
        record = _of_classes(model, predict(X), truth, values, units)
    # A small file cannot show a significant gain, so the folds' result stands unless the file shows no gain.
    if model.held_out.get("beats_guessing", True):
        record["beats_guessing"] |= not is_enough(model, record["figures"]) or _is_ahead(record["figures"])
    sample, weights = _sample(model, truth)
    importance = column_importance(
        model, [HeldOutRows(predict, X[sample], truth[sample], weights)], _background(X)
    )
    return record | {"importance": importance}


def is_enough(model: TableModel, figures: dict[str, Any]) -> bool:
    """Whether a file's new rows can stand in for the folds."""
    if model.task == "regression":
        return figures["rows"] >= _FEWEST_ROWS and figures["score"] is not None
    second = sorted(each["rows"] for each in figures["classes"])[-2]
    return figures["rows"] >= _FEWEST_ROWS and second >= (_FEWEST_OF_THE_SECOND if is_weighted(model) else 1)


def _is_ahead(figures: dict[str, Any]) -> bool:
    if "classes" not in figures:
        return figures["score"] > 0
    return figures["balanced_accuracy"] > 1.15 / sum(each["rows"] > 0 for each in figures["classes"])


def outlier_importance(model: TableModel, X: Rows) -> list[tuple[str, float]]:
    """For each column, the share of the outliers that become inliers when it is shuffled."""
    flagged = X[np.flatnonzero(model.predict_encoded(X) == "outlier")[:SAMPLE_ROWS]]
    if not (count := flagged.shape[0]):
        return []
    part = HeldOutRows(model.predict_encoded, flagged, np.full(count, "outlier"), np.ones(count))
    return column_importance(model, [part], _background(X))


def is_weighted(model: TableModel) -> bool:
    return getattr(model.estimator, "class_weight", None) is not None


def _sample(model: TableModel, truth: Array) -> tuple[Indices, Vector]:
    return sample_of(truth, SAMPLE_ROWS, is_weighted(model))


def _background(X: Rows) -> Rows:
    return X[np.random.default_rng(0).permutation(X.shape[0])[:SAMPLE_ROWS]]


def _to_guess_from(train: Indices, count: int, splitter: Splitter) -> Indices:
    """The rows whose average is the plain guess. For a forecast, they are the latest."""
    if splitter.time_order is None:
        return train
    return train[np.argsort(splitter.time_order.times[train], kind="stable")[-count:]]


def _of_quantity(predictions: Vector, truth: Vector, guesses: Vector, units: Indices) -> dict[str, Any]:
    some = np.random.default_rng(0).permutation(len(truth))[:MAX_POINTS]
    figures = {
        "rows": len(truth),
        **regression_figures(predictions, truth),
        "baseline_mae": float(np.abs(guesses - truth).mean()),
        "error_90": float(np.quantile(np.abs(predictions - truth), 0.9)),
    }
    return {
        "figures": figures,
        "beats_guessing": beats_mean(predictions, truth, guesses, units),
        "predictions": predictions[some],
        "truth": truth[some],
    }


def _of_classes(
    model: TableModel, predictions: Indices, truth: Indices, values: Vector | None, units: Indices
) -> dict[str, Any]:
    has_others = truth.max() == len(model.classes_)
    names = class_names(model) + ["(other labels)"] * int(has_others)
    figures = classification_figures(names, predictions, truth, None if has_others else values)
    return {
        "confusion_matrix": figures.pop("confusion_matrix"),
        "figures": {"rows": len(truth), **figures},
        "beats_guessing": beats_majority_class(predictions, truth, units, is_weighted(model)),
    }
