"""What gamma="scale" and gamma="auto" come to."""

import math

import numpy as np
import scipy.sparse

from widemargin.arrays import Rows, Vector
from widemargin.compiled.threads import slices
from widemargin.kernels.encoding import dense_if_small
from widemargin.kernels.samples import for_each_sample
from widemargin.lazy import cached_property


@np.errstate(over="ignore", invalid="ignore")
def _row_moments(X: Rows) -> Vector:
    X, (count, width) = dense_if_small(X), X.shape
    if scipy.sparse.issparse(X):
        lengths = np.diff(X.indptr)
        owners = np.repeat(np.arange(count), lengths)
        means = np.bincount(owners, X.data, count) / width
        squares = np.bincount(owners, (X.data - means[owners]) ** 2, count)
        squares = squares + (float(width) - lengths) * means**2
    else:
        means, squares, step = np.einsum("ij->i", X) / width, np.empty(count), 65536 // width + 1
        for part in slices(count, step):
            deviations = X[part] - means[part, None]
            squares[part] = np.einsum("ij,ij->i", deviations, deviations)
    return np.array([means, squares / width])


class NamedGammas:
    """It goes through X once, however many folds ask."""

    def __init__(self, X: Rows) -> None:
        self._X = X

    @np.errstate(over="ignore", invalid="ignore")
    def resolve(self, gamma: float | str, weights: Vector) -> float:
        """For "scale", 1 / (features x the variance of all cells). A row counts as often as its weight says."""
        if not isinstance(gamma, str):
            return float(gamma)
        if gamma == "auto":
            return 1 / self._X.shape[1]
        counted = slice(None) if np.count_nonzero(weights) == len(weights) else weights > 0
        moments, shares = self._row_moments, weights[counted] / weights.sum()
        means, variances = moments[0, counted], moments[1, counted]
        mean = (shares * means).sum()
        variance = (shares * (variances + (means - mean) ** 2)).sum()
        if not math.isfinite(variance):
            raise ValueError("The variance of X overflows float64. Scale the data.")
        # The variance of constant data comes out as the square of the mean's rounding error.
        is_constant = not variance > max((1e-13 * mean) ** 2, 1e-300)
        return 1.0 if is_constant else float(1 / (self._X.shape[1] * variance))

    @cached_property
    def _row_moments(self) -> Vector:
        return for_each_sample(_row_moments, self._X)
