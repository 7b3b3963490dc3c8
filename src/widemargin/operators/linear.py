"""The linear kernel's two short cuts: products through the weight vector w, and a Gram matrix from BLAS."""

import itertools

import numpy as np

from widemargin import costs
from widemargin.arrays import FloatType, Indices, Vector
from widemargin.compiled.jit import compiled
from widemargin.compiled.threads import parallel_map, serial_blas, slices
from widemargin.compiled.tiles import Store, entries
from widemargin.compiled.vectors import at
from widemargin.kernels.rounding import unit_rounding
from widemargin.operators.resident import Bounds, Resident
from widemargin.operators.tiled import Tiled

# One BLAS call covers this many rows squared and features, so that Ctrl-C never waits long.
_STRIPE, _FEATURES_AT_ONCE = 512, 8192
_MOST_PARTS, _RUN = 16, 1024


@compiled
def _add_columns(right: Store, columns: Indices, weights: Vector, run: int, w: Vector, done: Vector) -> None:
    """w = X[columns].T @ weights. Each run of columns is summed apart, which keeps the bound on rounding small."""
    sparse = len(right.starts) > 0
    for place in range(len(columns)):
        first, stop = entries(right, at(columns, place))
        for entry in range(first, stop):
            feature = at(right.features, entry) if sparse else entry - first
            w[np.uintp(feature)] += at(weights, place) * at(right.values, entry)
        if (place + 1) % run == 0 and place + 1 < len(columns):
            for feature in range(len(w)):
                done[feature], w[feature] = done[feature] + w[feature], 0.0
    for feature in range(len(w) if len(columns) > run else 0):
        w[feature] += done[feature]


@compiled
def _times_weights(left: Store, rows: Indices, w: Vector, sums: Vector) -> None:
    sparse = len(left.starts) > 0
    for place in range(len(rows)):
        first, stop = entries(left, at(rows, place))
        total = 0.0
        for entry in range(first, stop):
            total += at(w, at(left.features, entry) if sparse else entry - first) * at(left.values, entry)
        sums[place] = total


class Linear(Tiled):
    """X[rows] @ (X[columns].T @ weights) takes time in rows plus columns, not rows times columns."""

    def product(self, rows: Indices, columns: Indices, weights: Vector, dtype: FloatType) -> Vector:
        left, right, sums = self._left.store(np.float64), self._right.store(np.float64), np.empty(len(rows))
        w, done = np.zeros(left.width), np.zeros(left.width * (len(columns) > self._run))
        _add_columns(right, columns, weights, self._run, w, done)
        _times_weights(left, rows, w, sums)
        return sums

    @property
    def _run(self) -> int:
        # Ending a run takes a pass over w.
        return max(_RUN, self._encoding.width)

    def long_sums(self, columns: int) -> float:
        return min(columns, self._run + columns / self._run + 1) + self._encoding.width

    def product_cost(self, rows: int, columns: int) -> float:
        return costs.LINEAR_ROW * (rows + columns) * self.value_cost


def gram_operator(X: Vector, threads: int) -> Resident:
    gram, width = gram_matrix(X, threads), X.shape[1]
    norms = np.sqrt(gram.diagonal())
    # The most additions that a term goes through, in whatever order BLAS takes them.
    additions = min(width, _FEATURES_AT_ONCE + width // _FEATURES_AT_ONCE + _MOST_PARTS)
    return Resident(gram, Bounds(norms, norms, 32 * unit_rounding(np.float64) * norms, additions), threads)


def gram_matrix(X: Vector, threads: int) -> Vector:
    """X @ X.T for wide, dense X. The work is split by the shape alone, so the bits never vary."""
    count, width = X.shape
    stripes = list(slices(count, _STRIPE))
    # With few rows, only the features can be shared among threads.
    n_parts = min(max(width // (4 * count), 1), _MOST_PARTS) if len(stripes) < 3 else 1
    parts = np.array_split(X, n_parts, axis=1)
    grams = np.zeros((len(parts), count, count))

    @np.errstate(all="ignore")
    def fill(task: tuple[int, tuple[slice, slice]]) -> None:
        part, (down, across) = task
        for features in slices(parts[part].shape[1], _FEATURES_AT_ONCE):
            some = parts[part][:, features]
            grams[part, down, across] += some[down] @ some[across].T
        if down != across:
            grams[part, across, down] = grams[part, down, across].T

    tasks = itertools.product(range(len(parts)), itertools.combinations_with_replacement(stripes, 2))
    with serial_blas(), np.errstate(all="ignore"):
        parallel_map(fill, list(tasks), threads)
        return grams.sum(axis=0) if len(parts) > 1 else grams[0]
