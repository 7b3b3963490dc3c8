"""A model and its scores, in the same words on the terminal and on the page."""

import itertools
import math
from typing import Any

from widemargin.libsvm.fields import quoted
from widemargin.tables.features import counted
from widemargin.tables.selection.metrics import FEWEST_OF_A_CLASS

SHARES = "accuracy", "weighted_accuracy", "balanced_accuracy", "macro_f1", "roc_auc", "average_precision"
_FIGURES = {
    "balanced_accuracy": ("Balanced accuracy", ".2%"),
    "macro_f1": ("Macro F1", ".4f"),
    "roc_auc": ("ROC AUC", ".4f"),
    "average_precision": ("Average precision", ".4f"),
    "log_loss": ("Log loss", ".4f"),
    "rmse": ("Root mean squared error", ".6g"),
    "mae": ("Mean absolute error", ".6g"),
}


def metric_name(metric: str) -> str:
    """As it stands within a sentence."""
    names = {
        "r2": "R\N{SUPERSCRIPT TWO}",
        "macro_f1": "macro F1",
        "roc_auc": "ROC AUC",
        "mae": "MAE",
        "rmse": "RMSE",
    }
    return names.get(metric, metric.replace("_", " "))


def describe_model(summary: dict[str, Any]) -> dict[str, str]:
    """`summary` is a `TableModel`'s, or the part of one that an estimator alone gives."""
    facts = {}
    if "rows" in summary:
        classes = f", {len(summary['classes']):,} classes" if "classes" in summary else ""
        facts["Trained on"] = (
            f"{counted(summary['rows'], 'row')}, {counted(summary['features'], 'feature')}{classes}"
        )
    parameters = [
        f"{name}={summary[name]:.4g}" for name in ("C", "gamma", "epsilon", "nu") if name in summary
    ]
    facts["Model"] = ", ".join([summary.get("class") or f"{summary['kernel']} kernel", *parameters])
    if "support_vectors" in summary:
        facts["Support vectors"] = f"{summary['support_vectors']:,}"
    name, gap = (
        ("KKT gap", summary["kkt_gap"]) if "kkt_gap" in summary else ("Duality gap", summary["duality_gap"])
    )
    verdict = f"{gap:.3g}, {'within' if summary['converged'] else 'NOT within'} the tolerance"
    facts[name] = "not measured" if math.isnan(gap) else verdict
    if summary.get("cv_score") is not None:
        facts |= _describe_validation(summary)
    if "outlier_share" in summary:
        facts["Training outliers"] = f"{summary['outlier_share']:.2%} of the rows"
    if "new_outlier_share" in summary:
        facts["Held-out outliers"] = f"{summary['new_outlier_share']:.2%} of the rows"
    return facts


def _describe_validation(summary: dict[str, Any]) -> dict[str, str]:
    facts, figures = {}, summary.get("held_out", {})
    if summary.get("time_column"):
        facts["Scored on"] = (
            f"later rows by {quoted(summary['time_column'])}, each predicted from earlier ones (see --shuffle)"
        )
    elif summary.get("copies"):
        facts["Copies"] = (
            f"{counted(summary['copies'], 'row')}, each kept in one fold with its original, as by --group"
        )
    if weights := summary.get("class_weights"):
        heaviest = heaviest_class(figures, weights)
        facts["Class weights"] = (
            f"a row of {quoted(heaviest['label'])} counts up to {heaviest['weight'] / min(weights):.3g} times "
            "as much as another (see --class-weight)"
        )
        facts["Found"] = (
            f"{heaviest['recall']:.2%} of {counted(heaviest['rows'], 'held-out row')} of "
            f"{quoted(heaviest['label'])}, with {heaviest['precision']:.2%} of such predictions right"
        )
    if (metric := summary.get("tuned_for", "")) in figures:
        facts["Tuned for"] = f"{metric_name(metric)}: {figures[metric]:{_FIGURES[metric][1]}}"
        if metric == "balanced_accuracy":
            n_classes = sum(each["rows"] > 0 for each in figures["classes"])
            facts["Tuned for"] += f", against {1 / n_classes:.2%} for guessing"
    score = _beside_baseline(summary["metric"], summary["cv_score"], summary["baseline_score"])
    return facts | {f"{summary['folds']}-fold {metric_name(summary['metric'])}": score}


def heaviest_class(figures: dict[str, Any], weights: list[float]) -> dict[str, Any]:
    """The figures and the weight of the most heavily weighted class. A class of very few rows comes last."""
    classes = [each | {"weight": weight} for each, weight in zip(figures["classes"], weights, strict=False)]
    return max(
        classes,
        key=lambda each: (each["weight"] > min(weights), each["rows"] >= FEWEST_OF_A_CLASS, each["weight"]),
    )


def describe_columns(columns: list[dict[str, str]]) -> list[list[str]]:
    """A row for each column's name, kind and detail, or one for a long run of numbers."""
    rows = []
    for kind, group in itertools.groupby(columns, lambda column: column["kind"]):
        run = list(group)
        if kind == "number" and len(run) > 60:
            rows.append(
                [f"{run[0]['name']} to {run[-1]['name']}", kind, f"{len(run):,} columns; --json lists each"]
            )
        else:
            rows += [[column["name"], kind, column["detail"]] for column in run]
    return rows


def describe_scores(figures: dict[str, Any], in_per_cents: bool = False) -> dict[str, str]:
    """`figures` are `score_model`'s."""
    facts = {"Rows": f"{figures['rows']:,}"}
    if figures["metric"] == "inlier_share":
        facts["Outliers"] = f"{figures['outliers']:,}, or {1 - figures['score']:.2%} of the rows"
    elif figures["score"] is not None:
        name = "R\N{SUPERSCRIPT TWO}" if figures["metric"] == "r2" else "Accuracy"
        facts[name] = _beside_baseline(figures["metric"], figures["score"], figures["baseline_score"])
    return facts | {
        name: format(figures[key], ".2%" if in_per_cents and key in SHARES else form)
        for key, (name, form) in _FIGURES.items()
        if key in figures
    }


def describe_accuracy(n_right: int, n_rows: int) -> str:
    return f"{n_right / n_rows:.2%} ({n_right:,} of {n_rows:,} rows)"


def _beside_baseline(metric: str, score: float, baseline: float) -> str:
    if metric == "r2":
        return f"{score:.4f}, against {baseline:.0f} for always guessing the mean"
    return f"{score:.2%}, against {baseline:.2%} for always guessing the commonest class"
