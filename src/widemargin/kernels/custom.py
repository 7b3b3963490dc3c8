"""The operator for a kernel that the user gives as a function of two sets of samples."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

from widemargin.arrays import Array, Indices, Vector
from widemargin.kernels.operator import GivenValues, shaped
from widemargin.sparse_input import checked_csr


def count_samples(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take_samples(X: Any, rows: Indices) -> Any:
    """Some samples, in the kind of container that they came in: a function's samples may be any objects."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    return X[rows] if hasattr(X, "shape") else [X[row] for row in rows]


def for_each_sample(function: Callable[[Any], Array], X: Any) -> Array:
    """`function(X)`, whose last axis runs over the samples. Samples on a cluster compute it where they are."""
    return X.for_each_sample(function) if hasattr(X, "for_each_sample") else function(X)


def evaluate(function: Callable[[Any, Any], Any], X: Any, Z: Any) -> Vector:
    values = function(X, Z)
    values = np.ascontiguousarray(
        checked_csr(values).toarray() if scipy.sparse.issparse(values) else values, np.float64
    )
    if values.shape != (expected := (count_samples(X), count_samples(Z))):
        raise ValueError(
            f"The kernel function returned shape {values.shape} for {expected[0]} and {expected[1]} samples. "
            f"It must return one value for each pair: shape {expected}."
        )
    if not np.isfinite(values).all():
        raise ValueError("The kernel function returned NaN or infinity.")
    return values


def evaluate_diagonal(function: Callable[[Any, Any], Any], X: Any) -> Vector:
    count = count_samples(X)
    parts = (take_samples(X, np.arange(start, min(start + 64, count))) for start in range(0, count, 64))
    return np.concatenate([evaluate(function, part, part).diagonal() for part in parts])


class Custom(GivenValues):
    # Unknown, but surely worth caching.
    value_cost = 20.0

    def __init__(self, function: Callable[[Any, Any], Any], X: Any) -> None:
        super().__init__(evaluate_diagonal(function, X))
        self._function, self._X = function, X

    def block(self, rows: Indices, columns: Indices, precise: bool, buffer: Array | None = None) -> Array:
        out = shaped(buffer, len(rows), len(columns), True)
        out[:] = evaluate(self._function, take_samples(self._X, rows), take_samples(self._X, columns))
        return out
