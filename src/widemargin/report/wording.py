"""A model and its scores, in the same words on the terminal and on the page."""

import itertools
from typing import Any

from widemargin.tables.features import counted

_FIGURES = {
    "balanced_accuracy": ("Balanced accuracy", ".2%"),
    "macro_f1": ("Macro F1", ".4f"),
    "roc_auc": ("ROC AUC", ".4f"),
    "log_loss": ("Log loss", ".4f"),
    "rmse": ("Root mean squared error", ".6g"),
    "mae": ("Mean absolute error", ".6g"),
}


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
    facts["Model"] = ", ".join([f"{summary['kernel']} kernel", *parameters])
    facts["Support vectors"] = f"{summary['support_vectors']:,}"
    facts["KKT gap"] = (
        f"{summary['kkt_gap']:.3g}, {'within' if summary['converged'] else 'NOT within'} the tolerance"
    )
    if summary.get("cv_score") is not None:
        name = "R\N{SUPERSCRIPT TWO}" if summary["metric"] == "r2" else "accuracy"
        score = _beside_baseline(summary["metric"], summary["cv_score"], summary["baseline_score"])
        facts[f"{summary['folds']}-fold {name}"] = score
    if "outlier_share" in summary:
        facts["Training outliers"] = f"{summary['outlier_share']:.2%} of the rows"
    return facts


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


def describe_scores(figures: dict[str, Any]) -> dict[str, str]:
    """`figures` are `score_model`'s."""
    facts = {"Rows": f"{figures['rows']:,}"}
    if figures["metric"] == "inlier_share":
        facts["Outliers"] = f"{figures['outliers']:,}, or {1 - figures['score']:.2%} of the rows"
    elif figures["score"] is not None:
        name = "R\N{SUPERSCRIPT TWO}" if figures["metric"] == "r2" else "Accuracy"
        facts[name] = _beside_baseline(figures["metric"], figures["score"], figures["baseline_score"])
    return facts | {
        name: format(figures[key], form) for key, (name, form) in _FIGURES.items() if key in figures
    }


def describe_accuracy(n_right: int, n_rows: int) -> str:
    return f"{n_right / n_rows:.2%} ({n_right:,} of {n_rows:,} rows)"


def _beside_baseline(metric: str, score: float, baseline: float) -> str:
    if metric == "r2":
        return f"{score:.4f}, against {baseline:.0f} for always guessing the mean"
    return f"{score:.2%}, against {baseline:.2%} for always guessing the commonest class"
