"""Samples under any kernel: numeric rows, rows of a precomputed matrix, or a function's objects."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

from widemargin.arrays import Array, Indices, Vector
from widemargin.kernels.encoding import dense_norms
from widemargin.kernels.functions import Kernel
from widemargin.sparse_input import checked_csr


def count_samples(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take_samples(X: Any, rows: Indices) -> Any:
    """Some samples, in the kind of container that they came in: a function's samples may be any objects."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    return X[rows] if hasattr(X, "shape") else [X[row] for row in rows]


def keep_support_vectors(kernel: Kernel, X: Any, support: Indices) -> Any:
    return np.empty((0, 0)) if kernel.is_precomputed else take_samples(X, support)


def for_each_sample(function: Callable[[Any], Array], X: Any) -> Array:
    """`function(X)`, whose last axis runs over the samples. Samples on a cluster compute it where they are."""
    return X.for_each_sample(function) if hasattr(X, "for_each_sample") else function(X)


def evaluate(function: Any, X: Any, Z: Any) -> Vector:
    if scipy.sparse.issparse(values := function(X, Z)):
        values = checked_csr(values).toarray()
    values = np.ascontiguousarray(values, np.float64)
    if values.shape != (expected := (count_samples(X), count_samples(Z))):
        raise ValueError(
            f"The kernel function returned shape {values.shape} for {expected[0]} and {expected[1]} samples. "
            f"It must return one value for each pair: shape {expected}."
        )
    if not np.isfinite(values).all():
        raise ValueError("The kernel function returned NaN or infinity.")
    return values


def kernel_diagonal(kernel: Kernel, X: Any) -> Vector:
    """K(x, x) for each sample."""
    if kernel.is_precomputed:
        return X.diagonal().copy()
    if kernel.is_callable:
        count = count_samples(X)
        parts = (take_samples(X, np.arange(start, min(start + 64, count))) for start in range(0, count, 64))
        return np.concatenate([evaluate(kernel.function, part, part).diagonal() for part in parts])
    with np.errstate(over="ignore", invalid="ignore"):
        squares = X.multiply(X).sum(axis=1) if scipy.sparse.issparse(X) else dense_norms(X)
        return kernel.diagonal(np.asarray(squares).ravel())
