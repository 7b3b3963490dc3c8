"""What the checks on a score measure: how well pairs of rows' targets agree, and scores on stricter folds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import rankdata

from widemargin.arrays import Array, Indices, Rows, Vector
from widemargin.lazy import cached_property
from widemargin.tables.encoding.blocks import by_columns, column_values
from widemargin.tables.encoding.dataset import Dataset
from widemargin.tables.evaluation.scores import is_significant_gain
from widemargin.tables.selection.splitter import Splitter
from widemargin.tables.selection.tuning import Tuner, TuningResult

ScoreWarning = dict[str, Any]

# Each column that is tested on stricter folds costs a fit for each fold.
MOST_COLUMNS_TESTED = 2
# The agreement at which one column leaks a class, and a quantity. Iris's petal width has about 0.9.
LEAKS_CLASS, LEAKS_QUANTITY = 0.95, 0.99
# The share of its gain over guessing that a model must lose on stricter folds to get a warning. The gain is
# taken as at least half of the guess's error.
_LARGE_DROP = 0.2


@dataclass(frozen=True)
class ValidationRun:
    dataset: Dataset
    splitter: Splitter
    tuner: Tuner
    tuned: TuningResult
    # The classes' names, or none for a quantity.
    labels: list[str]

    @property
    def time_columns(self) -> list[str]:
        return self.splitter.time_order.columns if self.splitter.time_order else []

    @cached_property
    def columns(self) -> dict[str, tuple[Any, slice]]:
        encoding = self.dataset.encoding
        return {
            name: (each, span) for each, (name, span) in zip(encoding.features, encoding.spans, strict=True)
        }

    @cached_property
    def X(self) -> Rows:
        return by_columns(self.dataset.X)

    def values(self, name: str) -> Vector:
        return column_values(self.X, self.columns[name][1])

    @cached_property
    def _answers(self) -> Array:
        """Ranks for a quantity, so that a few huge values do not decide."""
        return self.tuner.y if self.labels else rankdata(self.tuner.y)

    def agreement(self, first: Indices, second: Indices) -> float:
        """How well the targets of these pairs of rows agree: 1 if all agree, and 0 for rows paired by chance."""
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

    def score_drop(self, tuner: Tuner, splitter: Splitter) -> tuple[float, str] | None:
        """Accuracy or R² on stricter folds, and that in words, if the model does markedly worse there."""
        if not (folds := splitter.folds()):
            return None
        y, scorer, stricter = tuner.y, self.tuned.scorer, tuner.repeat(self.tuned, folds)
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
        is_marked = (after - before).sum() > _LARGE_DROP * max(guessed - before.sum(), guessed / 2)
        if not is_marked or not is_significant_gain(after - before, np.arange(len(rows))):
            return None
        score = stricter.mean_score(scorer.reported, y)
        if not self.labels:
            return score, f"it explains {f'{score:.0%}' if score > 0 else 'none'} of the variation"
        words = f"accuracy is {score:.0%}, against {np.bincount(truth).max() / len(truth):.0%} for guessing"
        if scorer.weights is not None:
            words += f", and balanced accuracy {1 - after.sum() / (guessed + 1):.0%}"
        return score, words
