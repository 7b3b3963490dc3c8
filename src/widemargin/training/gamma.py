"""The default gamma."""

import numpy as np
import scipy.sparse

from widemargin.arrays import Rows, Vector
from widemargin.kernels.encoding import dense_if_full


@np.errstate(over="ignore", invalid="ignore")
def scale_gamma(X: Rows, weights: Vector) -> float:
    """1 / (features x the variance of all cells). A row counts as often as its weight says."""
    X, width = dense_if_full(X), X.shape[1]
    shares = weights / weights.sum() / width
    if scipy.sparse.issparse(X):
        lengths = np.diff(X.indptr)
        cell_shares = np.repeat(shares, lengths)
        mean = np.einsum("i,i", cell_shares, X.data)
        zeros = np.einsum("i,i", shares, float(width) - lengths)
        variance = np.einsum("i,i", cell_shares, (X.data - mean) ** 2) + zeros * mean**2
    else:
        mean, variance, step = (shares * np.einsum("ij->i", X)).sum(), 0.0, 65536 // width + 1
        for start in range(0, len(X), step):
            deviations = X[start : start + step] - mean
            variance += (shares[start : start + step] * np.einsum("ij,ij->i", deviations, deviations)).sum()
    if not np.isfinite(variance):
        raise ValueError("The variance of X overflows float64. Scale the data.")
    # The variance of constant data comes out as the square of the mean's rounding error.
    return float(1 / (width * variance)) if variance > max((1e-13 * mean) ** 2, 1e-300) else 1.0
