"""Permutation importance of columns, and the most heavily weighted words."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from widemargin.arrays import Array, Indices, Rows, Vector
from widemargin.tables.encoding.blocks import dense, with_block
from widemargin.tables.features import Text
from widemargin.tables.model import TableModel, has_support
from widemargin.tables.table.cells import spell

SAMPLE_ROWS, MAX_COLUMNS = 1000, 40
# Few rows are shuffled several times, unless that would make a matrix of more numbers than this.
_MOST_SHUFFLES, _MOST_VALUES = 5, 1 << 18


class HeldOutRows(NamedTuple):
    """Rows that a model was not trained on, with their answers and how much each counts."""

    predict: Callable[[Rows], Array]
    X: Rows
    truth: Array
    weights: Vector


def sample_of(labels: Indices, size: int, weighted: bool) -> tuple[Indices, Vector]:
    """Some rows and their weights. If classes count equally, a rare one gives as many rows as a common one."""
    order = np.random.default_rng(0).permutation(len(labels))
    if not weighted:
        return order[:size], np.ones(min(size, len(order)))
    order = order[np.argsort(labels[order], kind="stable")]
    turns = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    rows = order[np.argsort(turns, kind="stable")[:size]]
    return rows, 1 / np.bincount(labels[rows])[labels[rows]]


def column_importance(
    model: TableModel, parts: Iterable[HeldOutRows], background: Rows
) -> list[tuple[str, float]]:
    """The loss when a column's values are drawn at random from the `background` rows, the greatest first.

    That is the fall in accuracy or, for regression, the rise in mean absolute error in the target's units.
    """
    random, spans = np.random.default_rng(0), model.encoding.spans
    if len(spans) > MAX_COLUMNS:
        feature_weights = _feature_weights(model.estimator)
        spans = sorted(spans, key=lambda span: -feature_weights[span[1]].sum())[:MAX_COLUMNS]
    losses, total = np.zeros(len(spans)), 0.0
    for predict, X, truth, weights in parts:
        n_values = X.nnz if sparse.issparse(X) else X.size
        repeats = np.clip(
            min(SAMPLE_ROWS // 2 // len(truth), _MOST_VALUES // (n_values + 1)), 1, _MOST_SHUFFLES
        )
        rows = np.tile(np.arange(len(truth)), repeats)
        before, X = _errors(model, predict(X), truth)[rows], X[rows]
        for at, (_, span) in enumerate(spans):
            drawn = background[:, span][random.integers(background.shape[0], size=len(rows))]
            after = _errors(model, predict(with_block(X, span, drawn)), truth[rows])
            losses[at] += weights[rows] @ (after - before) / repeats
        total += weights.sum()
    named = zip((name for name, _ in spans), (losses / total).tolist(), strict=True)
    return sorted(named, key=lambda loss: -loss[1])


def _errors(model: TableModel, predictions: Array, truth: Array) -> Vector:
    return np.abs(predictions - truth) if model.task == "regression" else (predictions != truth).astype(float)


def top_words(model: TableModel, count: int = 15) -> list[tuple[str, str, list[str]]]:
    """Each text column, a class or a direction, and the words that weigh most in the rows that push that way."""
    columns = zip(model.encoding.features, model.encoding.spans, strict=True)
    texts = [(feature, span) for feature, (_, span) in columns if isinstance(feature, Text)]
    if not texts or model.task == "outliers":
        return []
    fitted, found = model.estimator.model_, []
    if model.task == "regression":
        pushes = {"higher values": fitted.coef[0], "lower values": -fitted.coef[0]}
    else:
        sizes, owners = np.abs(fitted.coef), np.repeat(np.arange(len(model.classes_)), fitted.class_sizes)
        # A support vector has a coefficient for each other class, in order.
        pushes = {
            spell(label): np.where(
                owners == at,
                sizes.sum(axis=0),
                -sizes[(at - (at > owners)).clip(max=len(sizes) - 1), np.arange(len(owners))],
            )
            for at, label in enumerate(model.classes_.tolist())
        }
    for feature, span in texts:
        vectors = fitted.support_vectors[:, span]
        for direction, push in pushes.items():
            weights = push @ vectors
            words = [feature.words[at] for at in np.argsort(-weights)[:count] if weights[at] > 0]
            found.append((feature.name, direction, words))
    return found


def _feature_weights(estimator: Any) -> Vector:
    """A cheap estimate of each feature's weight, to choose the columns worth shuffling when there are many."""
    coef = estimator.model_.coef @ estimator.support_vectors_ if has_support(estimator) else estimator.coef_
    return np.abs(np.atleast_2d(dense(coef))).sum(axis=0)
