"""The linear kernel's two short cuts: through the weight vector w, or through a Gram matrix formed once."""

import numpy as np

from widemargin.arrays import Indices, Vector
from widemargin.compiled.jit import compiled
from widemargin.compiled.threads import parallel_map, serial_blas
from widemargin.compiled.tiles import Store, entries
from widemargin.compiled.vectors import at
from widemargin.kernels.tiled import Tiled


@compiled
def _through_weights(
    store: Store, rows: Indices, columns: Indices, weights: Vector, w: Vector, sums: Vector
) -> None:
    sparse = len(store.starts) > 0
    for place in range(len(columns)):
        first, stop = entries(store, at(columns, place))
        for entry in range(first, stop):
            feature = at(store.features, entry) if sparse else entry - first
            w[np.uintp(feature)] += at(weights, place) * at(store.values, entry)
    for place in range(len(rows)):
        first, stop = entries(store, at(rows, place))
        total = 0.0
        for entry in range(first, stop):
            total += at(w, at(store.features, entry) if sparse else entry - first) * at(store.values, entry)
        sums[place] = total


class Linear(Tiled):
    """X[rows] @ (X[columns].T @ weights) takes time in rows plus columns, not rows times columns."""

    def product(self, rows: Indices, columns: Indices, weights: Vector, precise: bool) -> Vector:
        store, sums = self._right.store(True), np.empty(len(rows))
        _through_weights(store, rows, columns, weights, np.zeros(store.width), sums)
        return sums

    def product_cost(self, rows: int, columns: int) -> float:
        return 20 * (rows + columns) * self.value_cost

    def rounding(self, precise: bool) -> Vector:
        return super().rounding(True)


def gram_matrix(X: Vector, threads: int) -> Vector:
    """X @ X.T for wide, dense X. The features are split by the shape alone, so the bits never vary."""
    parts = np.array_split(X, min(max(X.shape[1] // (4 * len(X)), 1), 16), axis=1)
    with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
        first, *others = parallel_map(np.errstate(all="ignore")(lambda part: part @ part.T), parts, threads)
        return sum(others, first)
