"""The page of `widemargin report`. It has no script, and asks for no other file."""

from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
from rich.cells import cell_len

from widemargin.arrays import Array, Rows
from widemargin.report import charts, overview
from widemargin.report.wording import describe_columns, describe_model, describe_scores
from widemargin.tables.encoding.blocks import dense
from widemargin.tables.evaluation import held_out
from widemargin.tables.evaluation.fingerprints import seen_rows
from widemargin.tables.evaluation.importance import top_words
from widemargin.tables.features import Number
from widemargin.tables.model import TableModel, has_support
from widemargin.tables.training import describe_estimator

_LISTED_VECTORS, _LISTED_COLUMNS = 10, 12
# About how many characters fit across a table on a phone.
_PHONE_WIDTH = 44


def model_report(
    model: TableModel, X: Rows, truth: Array | None, model_name: str, file_name: str, notes: list[str]
) -> str:
    """`X` is a file's encoded rows, `truth` its answers, and `notes` the warnings from reading it."""
    if getattr(model.estimator, "kernel", None) == "precomputed":
        raise ValueError("a report needs the support vectors, which a model with a precomputed kernel lacks.")
    summary = model.summary or describe_estimator(model.estimator)
    new = np.flatnonzero(~seen_rows(model, X))
    parts = _outliers(model, X, len(new)) if truth is None else _errors(model, X[new], truth[new], len(truth))
    if model.encoding.width == len(model.encoding.features) == 2 and all(
        isinstance(each, Number) for each in model.encoding.features
    ):
        parts |= {"boundary": charts.boundary(model, X, truth), "legend": charts.legend(model)}
    metric = summary.get("tuned_for") or summary.get("metric") or "r2"
    kernels = dict.fromkeys(trial["kernel"] for trial in model.trials) if len(model.trials) > 1 else {}
    surfaces = {
        kernel: charts.tuning_surface([trial for trial in model.trials if trial["kernel"] == kernel], metric)
        for kernel in kernels
    }
    pages = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters |= {"share": overview.share, "amount": overview.amount, "sentence": overview.sentence}
    source = (files("widemargin.report") / "model_report.html").read_text(encoding="utf-8")
    return pages.from_string(source).render(
        model_name=model_name,
        file_name=file_name,
        notes=notes,
        target=model.target,
        summary=summary,
        training=describe_model(summary),
        columns=describe_columns(summary.get("columns", [])),
        surfaces=surfaces,
        n_columns=len(model.encoding.spans),
        is_weighted=held_out.is_weighted(model),
        words=top_words(model),
        support=_support(model) if has_support(model.estimator) else {},
        **parts,
    )


def _outliers(model: TableModel, X: Rows, n_new: int) -> dict[str, Any]:
    n_flagged = int(np.sum(model.predict_encoded(X) == "outlier"))
    return {
        "overview": overview.of_outliers(model.summary, n_flagged, X.shape[0], n_new),
        "decisions": charts.decision_histogram(model.estimator.decision_function(X)),
        "losses": held_out.outlier_importance(model, X),
    }


def _errors(model: TableModel, X: Rows, truth: Array, n_rows: int) -> dict[str, Any]:
    """From the file's new rows, which are `X`, or else from the folds."""
    of_file = held_out.evaluate_rows(model, X, truth) if len(truth) else None
    of_folds = model.held_out if "figures" in model.held_out else None
    record = (
        of_file if not of_folds or (of_file and held_out.is_enough(model, of_file["figures"])) else of_folds
    )
    parts: dict[str, Any] = {"overview": overview.of_target(model, record, of_file, n_rows)}
    if record is None:
        return parts
    own = "this file's new rows" if has_support(model.estimator) else "this file's rows"
    parts |= {
        "source": own if record is of_file else "training rows, each while it was held out",
        "figures": record["figures"],
        "scores": describe_scores(record["figures"], in_per_cents=True),
        "losses": record["importance"] if record["beats_guessing"] else [],
    }
    if model.task == "regression":
        points = record["predictions"], record["truth"], charts.target_label(model)
        return parts | {
            "n_points": len(record["truth"]),
            "predictions": charts.predicted_against_true(*points),
            "residuals": charts.residuals(*points),
        }
    return parts | _confusion(
        record["confusion_matrix"], [each["label"] for each in record["figures"]["classes"]]
    )


def _confusion(counts: Array, labels: list[str]) -> dict[str, Any]:
    """The matrix under the classes' names if they fit a phone, or else their numbers, or else as an image."""
    mistakes = counts - np.diag(counts.diagonal())
    parts = {
        "mistaken_for": [labels[row.argmax()] if row.any() else "" for row in mistakes],
        "times_said": counts.sum(axis=0).tolist(),
    }
    for heading in labels, [str(number + 1) for number in range(len(labels))]:
        widths = [
            max(cell_len(name), len(f"{most:,}")) + 1
            for name, most in zip(heading, counts.max(0), strict=True)
        ]
        if sum(widths) + max(map(cell_len, heading)) <= _PHONE_WIDTH:
            return parts | {"heading": heading, "counts": counts.tolist(), "is_named": heading is labels}
    return parts | {"confusion": charts.confusion_image(counts)}


def _support(model: TableModel) -> dict[str, Any]:
    """The support vectors' counts, and those with the largest coefficients, decoded as cells."""
    fitted, encoding = model.estimator.model_, model.encoding
    weights = np.abs(fitted.coef).max(axis=0, initial=0)
    labels = model.classes_.tolist() if model.task == "classification" else []
    owners = np.repeat(np.arange(len(fitted.class_sizes)), fitted.class_sizes)
    # Many have the same weight, C. Alternating between classes keeps one class from filling the list.
    turns = np.arange(len(weights)) - np.searchsorted(owners, owners)
    chosen = np.lexsort((turns, -weights))[:_LISTED_VECTORS]
    shown = list(zip(encoding.features, encoding.spans, strict=True))[:_LISTED_COLUMNS]
    places = fitted.support + 1 if model.support_lines is None else model.support_lines
    rows = [
        {
            "place": places[at],
            "label": labels[owners[at]] if labels else None,
            "weight": weights[at],
            "cells": [(feature.name, feature.decode(vector[span])) for feature, (_, span) in shown],
        }
        for at, vector in zip(chosen, dense(fitted.support_vectors[chosen]), strict=True)
    ]
    return {"count": len(weights), "place": "Row" if model.support_lines is None else "Line", "rows": rows}
