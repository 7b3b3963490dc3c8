"""The page of `widemargin report`. It has no script, and asks for no other file."""

from importlib.resources import files
from typing import Any

import jinja2
import numpy as np

from widemargin.arrays import Array, Rows
from widemargin.report import charts, importance
from widemargin.report.wording import describe_columns, describe_model, describe_scores
from widemargin.tables.features import Number
from widemargin.tables.model import TableModel
from widemargin.tables.scores import score_model
from widemargin.tables.training import describe_estimator

# Past these a table is too large to read.
_MATRIX_CLASSES, _LISTED_VECTORS, _LISTED_COLUMNS = 30, 15, 12


def model_report(
    model: TableModel, X: Rows, truth: Array | None, model_name: str, file_name: str, notes: list[str]
) -> str:
    """`X` is a file's encoded rows, `truth` its answers, and `notes` the warnings from reading it."""
    if model.estimator.kernel == "precomputed":
        raise ValueError("a report needs the support vectors, which a model with a precomputed kernel lacks.")
    predictions = model.predict_encoded(X)
    figures = score_model(model, X, predictions, truth)
    summary = model.summary or describe_estimator(model.estimator)
    images = {}
    if truth is None:
        images["decisions"] = charts.decision_histogram(model.estimator.decision_function(X))
    elif model.task == "regression":
        images["predictions"] = charts.predicted_against_true(predictions, truth)
        images["residuals"] = charts.residuals(predictions, truth)
    elif len(figures["classes"]) > _MATRIX_CLASSES:
        images["confusion"] = charts.confusion_image(figures["confusion_matrix"])
    if model.encoding.width == 2 and all(isinstance(each, Number) for each in model.encoding.features):
        images["boundary"] = charts.boundary(model, X, truth)
    kernels = dict.fromkeys(trial["kernel"] for trial in model.trials) if len(model.trials) > 1 else {}
    surfaces = {
        kernel: charts.tuning_surface([trial for trial in model.trials if trial["kernel"] == kernel])
        for kernel in kernels
    }
    source = (files("widemargin.report") / "model_report.html").read_text(encoding="utf-8")
    return jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        model_name=model_name,
        file_name=file_name,
        notes=notes,
        target=model.target,
        summary=summary,
        figures=figures,
        scores=describe_scores(figures),
        training=describe_model(summary),
        columns=describe_columns(summary.get("columns", [])),
        images=images,
        max_points=charts.MAX_POINTS,
        surfaces=surfaces,
        losses=importance.column_importance(model, X, truth),
        n_columns=len(model.encoding.spans),
        sample_rows=min(importance.SAMPLE_ROWS, X.shape[0]),
        words=importance.telling_words(model),
        support=_support(model),
    )


def _support(model: TableModel) -> dict[str, Any]:
    """The support vectors' counts, and the weightiest of them in the table's own terms."""
    fitted, encoding = model.estimator.model_, model.encoding
    weights = np.abs(fitted.coef).max(axis=0, initial=0)
    labels = model.classes_.tolist() if model.task == "classification" else []
    owners = np.repeat(np.arange(len(fitted.class_sizes)), fitted.class_sizes)
    # Many have the same weight, C. Taking turns keeps one class from filling the list.
    turns = np.arange(len(weights)) - np.searchsorted(owners, owners)
    chosen = np.lexsort((turns, -weights))[:_LISTED_VECTORS]
    shown = list(zip(encoding.features, encoding.spans, strict=True))[:_LISTED_COLUMNS]
    places = fitted.support + 1 if model.support_lines is None else model.support_lines
    rows = [
        [str(places[at]), *labels[owners[at] : owners[at] + 1], f"{weights[at]:.4g}"]
        + [feature.decode(vector[span]) for feature, (_, span) in shown]
        for at, vector in zip(chosen, importance.dense(fitted.support_vectors[chosen]), strict=True)
    ]
    place = "Row" if model.support_lines is None else "Line"
    C = model.estimator.get_params().get("C")
    return {
        "count": len(weights),
        "at_bound": C and int(np.isclose(weights, C).sum()),
        "by_class": list(zip(labels, fitted.class_sizes.tolist(), strict=False)),
        "heading": [place, *["Class"] * bool(labels), "Weight", *(feature.name for feature, _ in shown)],
        "rows": rows,
    }
