"""A caller's sparse matrix as CSR, checked first.

SciPy checks a matrix when it is built, if at all, and its compiled conversions then trust every index. So does our
compiled code. Even `check_format` lets some faults through, and it writes to the matrix.
"""

from typing import Any

import numpy as np
import scipy.sparse

from widemargin.arrays import Rows


def checked_if_sparse(X: Any) -> Any:
    """For samples of any kind, on their way to a kernel function or a transformer."""
    return checked_csr(X) if scipy.sparse.issparse(X) else X


def checked_csr(X: Any, container: Any = None) -> Rows:
    """A new object with sorted indices and no duplicates, which shares X's arrays where it can.

    `container` is its class. By default it is a matrix or an array as X is.
    """
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D matrix, got a sparse array of shape {X.shape}. Reshape your data.")
    try:
        rows = _converted(X)
        _check_compressed(rows)
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"This {X.format.upper()} matrix of shape {X.shape} is not valid: {error}") from None
    # A new object, since SciPy trusts its flags even after the arrays have been changed.
    rows = (container or type(rows))((rows.data, rows.indices, rows.indptr), shape=rows.shape)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def _converted(X: Any) -> Rows:
    X = X.tocoo() if X.format == "dok" else X
    if X.format in ("csc", "bsr"):
        _check_compressed(X)
    elif X.format == "coo":
        _check_coordinates(X)
    elif X.format == "lil":
        _check_lists(X)
    elif X.format == "dia":
        X = _diagonals_within(X)
    return X.tocsr()


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(f"{fault}.")


def _check_array(array: Any, name: str, ndim: int = 1, whole: bool = True) -> None:
    _require(isinstance(array, np.ndarray) and array.ndim == ndim, f"its {name} must be a {ndim}D array")
    _require(not whole or array.dtype.kind in "iu", f"its {name} must be integers")


def _check_range(indices: Any, count: int) -> None:
    if len(indices):
        low, high = int(indices.min()), int(indices.max())
        _require(low >= 0 and high < count, f"its indices run from {low} to {high}, outside 0 to {count - 1}")


def _check_compressed(X: Any) -> None:
    _check_array(X.data, "data", 3 if X.format == "bsr" else 1, whole=False)
    _check_array(X.indices, "indices")
    _check_array(starts := X.indptr, "indptr")
    lines, width = X.shape[::-1] if X.format == "csc" else X.shape
    if X.format == "bsr":
        down, across = X.data.shape[1:]
        _require(down and across and not lines % down and not width % across, "its blocks do not tile it")
        lines, width = lines // down, width // across
    _require(len(X.indices) == len(X.data), "its indices and data differ in length")
    _require(len(starts) == lines + 1, f"its indptr has length {len(starts)}, not {lines + 1}")
    _require(
        starts[0] == 0 and starts[-1] <= len(X.data) and not np.count_nonzero(starts[1:] < starts[:-1]),
        "its indptr must start at 0, never fall, and end within the data",
    )
    _check_range(X.indices[: starts[-1]], width)


def _check_coordinates(X: Any) -> None:
    _check_array(X.data, "data", whole=False)
    for indices, count in zip(X.coords, X.shape, strict=True):
        _check_array(indices, "indices")
        _require(len(indices) == len(X.data), "its indices and data differ in length")
        _check_range(indices, count)


def _check_lists(X: Any) -> None:
    _require(len(X.rows) == len(X.data) == X.shape[0], "its rows and data must have a list for each row")
    _require(list(map(len, X.rows)) == list(map(len, X.data)), "its rows and data differ in length")


def _diagonals_within(X: Any) -> Any:
    """A diagonal may lie outside the matrix, but one far outside overflows SciPy's integers."""
    _check_array(X.data, "data", 2, whole=False)
    _check_array(X.offsets, "offsets")
    _require(len(X.offsets) == len(X.data), "its offsets and data differ in length")
    within = (X.offsets > -X.shape[0]) & (X.offsets < X.shape[1])
    return type(X)((X.data[within], X.offsets[within]), shape=X.shape)
