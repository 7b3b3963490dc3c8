"""The measurements that warnings about a score rest on: how alike rows' answers are, and stricter folds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import rankdata

from widemargin.arrays import Array, Indices, Rows, Vector
from widemargin.lazy import cached_property
from widemargin.tables.encoding.blocks import by_columns, column_values
from widemargin.tables.encoding.dataset import Problem
from widemargin.tables.evaluation.scores import is_clear_gain
from widemargin.tables.selection.splitting import Splitting
from widemargin.tables.selection.tuning import Tuned, Tuner

Caution = dict[str, Any]

# Each suspect costs a fit for each fold.
MOST_SUSPECTS = 2
# The likeness at which one column gives away a class, and a quantity. Iris's petal width has about 0.9.
GIVES_CLASS, GIVES_QUANTITY = 0.95, 0.99
# The share of its lead over guessing that a model must lose on stricter folds. A small lead counts as a half.
_MARKED_FALL = 0.2


@dataclass(frozen=True)
class Inspection:
    problem: Problem
    splitting: Splitting
    tuner: Tuner
    tuned: Tuned
    # The classes' names, or none for a quantity.
    labels: list[str]

    @property
    def time_columns(self) -> list[str]:
        return self.splitting.chronology.columns if self.splitting.chronology else []

    @cached_property
    def columns(self) -> dict[str, tuple[Any, slice]]:
        encoding = self.problem.encoding
        return {
            name: (each, span) for each, (name, span) in zip(encoding.features, encoding.spans, strict=True)
        }

    @cached_property
    def X(self) -> Rows:
        return by_columns(self.problem.X)

    def values(self, name: str) -> Vector:
        return column_values(self.X, self.columns[name][1])

    @cached_property
    def _answers(self) -> Array:
        """Ranks for a quantity, so that a few huge values do not decide."""
        return self.tuner.y if self.labels else rankdata(self.tuner.y)

    def likeness(self, first: Indices, second: Indices) -> float:
        """How alike these pairs of rows' answers are: 1 if all agree, and 0 for rows paired by chance."""
        y = self._answers
        if not len(first):
            return 0.0
        if self.labels:
            return float(1 - np.mean(y[first] != y[second]) / (1 - ((np.bincount(y) / len(y)) ** 2).sum()))
        return float(1 - np.mean((y[first] - y[second]) ** 2) / (2 * y.var()))

    @cached_property
    def shuffled(self) -> Indices:
        return np.random.default_rng(0).permutation(len(self.tuner.y))

    def neighbours(self, values: Array, rows: Indices) -> tuple[Indices, Indices, Array]:
        """Pairs of rows that are next to each other by value, and whether their values are equal."""
        order = rows[np.argsort(values[rows], kind="stable")]
        return order[:-1], order[1:], values[order[:-1]] == values[order[1:]]

    def fall(self, tuner: Tuner, splitting: Splitting) -> tuple[float, str] | None:
        """Accuracy or R² on stricter folds, and that in words, if the model does markedly worse there."""
        if not (folds := splitting.folds()):
            return None
        y, goal, stricter = tuner.y, self.tuned.goal, tuner.repeat(self.tuned, folds)
        rows, here, there = np.intersect1d(self.tuned.rows, stricter.rows, return_indices=True)
        truth, usual, strict = y[rows], self.tuned.predictions[here], stricter.predictions[there]
        if not len(rows):
            return None
        if self.labels:
            weights = 1 / np.bincount(truth)[truth]
            before, after = (weights * (each != truth) for each in (usual, strict))
            guessed = len(np.unique(truth)) - 1.0
        else:
            before, after, guessed = (usual - truth) ** 2, (strict - truth) ** 2, len(rows) * truth.var()
        is_marked = (after - before).sum() > _MARKED_FALL * max(guessed - before.sum(), guessed / 2)
        if not is_marked or not is_clear_gain(after - before, np.arange(len(rows))):
            return None
        score = stricter.mean_score(goal.usual, y)
        if not self.labels:
            return score, f"it explains {f'{score:.0%}' if score > 0 else 'none'} of the variation"
        words = f"accuracy is {score:.0%}, against {np.bincount(truth).max() / len(truth):.0%} for guessing"
        if goal.weights is not None:
            words += f", and balanced accuracy {1 - after.sum() / (guessed + 1):.0%}"
        return score, words
