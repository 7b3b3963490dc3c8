"""The linear kernel's two short cuts: through the weight vector w, or through a Gram matrix formed once."""

import itertools
import math
from typing import Any

import numpy as np
import scipy.sparse

from widemargin.arrays import Indices, Rows, Vector
from widemargin.compiled.jit import compiled
from widemargin.compiled.threads import parallel_map, raise_if_abandoned, serial_blas
from widemargin.compiled.tiles import Store, entries
from widemargin.compiled.vectors import at
from widemargin.kernels.encoding import renumbered, used_features
from widemargin.kernels.tiled import Tiled

# One BLAS call covers this many rows squared and features, so that Ctrl-C never waits long.
_STRIPE, _FEATURES_AT_ONCE = 512, 8192
_MOST_PARTS = 16


@compiled
def _through_weights(
    left: Store, right: Store, rows: Indices, columns: Indices, weights: Vector, w: Vector, sums: Vector
) -> None:
    sparse = len(right.starts) > 0
    for place in range(len(columns)):
        first, stop = entries(right, at(columns, place))
        for entry in range(first, stop):
            feature = at(right.features, entry) if sparse else entry - first
            w[np.uintp(feature)] += at(weights, place) * at(right.values, entry)
    for place in range(len(rows)):
        first, stop = entries(left, at(rows, place))
        total = 0.0
        for entry in range(first, stop):
            total += at(w, at(left.features, entry) if sparse else entry - first) * at(left.values, entry)
        sums[place] = total


class Linear(Tiled):
    """X[rows] @ (X[columns].T @ weights) takes time in rows plus columns, not rows times columns."""

    def product(self, rows: Indices, columns: Indices, weights: Vector, precise: bool) -> Vector:
        left, right, sums = self._left.store(True), self._right.store(True), np.empty(len(rows))
        _through_weights(left, right, rows, columns, weights, np.zeros(left.width), sums)
        return sums

    def long_sums(self, columns: int) -> float:
        return columns + self._encoding.width

    def product_cost(self, rows: int, columns: int) -> float:
        return 20 * (rows + columns) * self.value_cost


def is_worth_forming(coef: Vector, vectors: Rows) -> bool:
    """With many small classes, a w for each pair would be far larger than the model that it comes from."""
    pairs, (count, width) = math.comb(len(coef) + 1, 2), vectors.shape
    if not scipy.sparse.issparse(vectors):
        return pairs == 1 or pairs * width <= vectors.size + coef.size
    # A sparse row reads only the part of w that it has features in.
    return min(pairs * width, np.count_nonzero(coef) * vectors.nnz / count) <= 16 * (vectors.nnz + coef.size)


class Weights:
    """A model's w, a row for each decision function: `coef` @ the support vectors."""

    def __init__(self, coef: Any, vectors: Rows) -> None:
        self._vectors, self._features = vectors, None
        if not scipy.sparse.issparse(vectors):
            with serial_blas():
                self._held = coef @ vectors
            return
        # Only the features in use: hashed ones are numbered in the billions.
        self._features = used_features(vectors)
        self._held = type(vectors)(coef) @ self._narrowed(vectors)
        # A product reads it by feature, and would otherwise convert all of it for each call.
        if math.prod(self._held.shape) <= 8 * self._held.nnz + 65536:
            self._held = self._held.toarray("F")
        else:
            self._held = self._held.tocsc()

    def _narrowed(self, X: Rows) -> Rows:
        if self._features is None:
            return X
        X = scipy.sparse.csr_array(X)
        places = renumbered(X.indices, self._features)
        return type(self._vectors)((X.data, places, X.indptr), shape=(X.shape[0], len(self._features) + 1))

    def matrix(self) -> Rows:
        """Sparse if the support vectors are."""
        if not scipy.sparse.issparse(self._vectors):
            return self._held
        held = type(self._vectors)(self._held, copy=True)
        indices = held.indices if self._features is None else self._features[held.indices]
        return type(held)((held.data, indices, held.indptr), shape=(held.shape[0], self._vectors.shape[1]))

    def products(self, X: Rows) -> Vector:
        """X @ w.T."""
        with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
            sums = self._narrowed(X) @ self._held.T
        return sums.toarray() if scipy.sparse.issparse(sums) else sums


def gram_roundings(width: int) -> int:
    """The most additions that a term of `gram_matrix` goes through, in whatever order BLAS takes them."""
    return min(width, _FEATURES_AT_ONCE + width // _FEATURES_AT_ONCE + _MOST_PARTS)


def gram_matrix(X: Vector, threads: int) -> Vector:
    """X @ X.T for wide, dense X. The work is split by the shape alone, so the bits never vary."""
    count, width = X.shape
    stripes = [slice(top, top + _STRIPE) for top in range(0, count, _STRIPE)]
    # With few rows, only the features can be shared among threads.
    parts = np.array_split(
        X, min(max(width // (4 * count), 1), _MOST_PARTS) if len(stripes) < 3 else 1, axis=1
    )
    grams = np.zeros((len(parts), count, count))

    @np.errstate(all="ignore")
    def fill(task: tuple[int, tuple[slice, slice]]) -> None:
        part, (down, across) = task
        for first in range(0, parts[part].shape[1], _FEATURES_AT_ONCE):
            raise_if_abandoned()
            some = parts[part][:, first : first + _FEATURES_AT_ONCE]
            grams[part, down, across] += some[down] @ some[across].T
        if down != across:
            grams[part, across, down] = grams[part, down, across].T

    tasks = itertools.product(range(len(parts)), itertools.combinations_with_replacement(stripes, 2))
    with serial_blas(), np.errstate(all="ignore"):
        parallel_map(fill, list(tasks), threads)
        return grams.sum(axis=0) if len(parts) > 1 else grams[0]
