"""Checking what callers pass to `fit` and `predict`, once, and without changing it."""

import math
from typing import Any

import numpy as np
import scipy.sparse
import sklearn
from sklearn.utils import check_array, column_or_1d, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from widemargin.arrays import Array, Vector
from widemargin.cluster.rows import DistributedRows, is_dask
from widemargin.kernels.functions import Kernel
from widemargin.sparse_input import checked_csr, checked_if_sparse


def refuse_masked(name: str, values: Any) -> None:
    if isinstance(values, np.ma.MaskedArray):
        raise ValueError(
            f"{name} is a masked array, whose masked cells would be taken for data. "
            "Drop or fill them, and pass a plain array."
        )


def refuse_dask(X: Any, name: str) -> None:
    if is_dask(X):
        raise TypeError(
            f"{name} cannot work on a Dask collection. Pass X.compute(), or a sample of it. "
            "Within widemargin.on_cluster(client), the workers then solve the folds."
        )


def sparse_type() -> Any:
    """The CSR class that scikit-learn is set to return."""
    as_array = sklearn.get_config().get("sparse_interface") == "sparray"
    return scipy.sparse.csr_array if as_array else scipy.sparse.csr_matrix


def _is_plain(X: Any, dimensions: int, is_checked_later: bool = False) -> bool:
    """Whether X is a finite numeric array. scikit-learn's checks take longer than a small fit does."""
    is_numeric = type(X) in (np.ndarray, np.memmap) and X.dtype.kind in "fiub"
    if not is_numeric or X.ndim != dimensions or not X.size:
        return False
    return (
        is_checked_later
        or X.dtype.kind != "f"
        or math.isfinite(np.einsum("ij->" if dimensions == 2 else "i->", X))
    )


def check_samples(estimator: Any, X: Any, kernel: Any, fitting: bool) -> Any:
    """Dense rows or canonical CSR; or, for a kernel function, any samples that can be indexed.

    Dense rows to predict keep their type and order, so that a large array is converted a chunk at a time.
    A `kernel` of None is a linear model's, which takes float32 as it is, and finds NaN itself when it is fitting.
    """
    refuse_masked("X", X)
    if is_distributed := isinstance(X, DistributedRows):
        # The cells themselves are checked by the workers.
        Kernel(kernel).require_built_in("A fit on a Dask array", "Pass X.compute().")
    if callable(kernel):
        return checked_if_sparse(X)
    if scipy.sparse.issparse(X):
        if kernel == "precomputed":
            raise TypeError("Sparse precomputed kernels are not supported. Pass a dense matrix.")
        X = checked_csr(X, sparse_type())
    dtypes, is_sparse = (np.float64, np.float32)[: 1 + (kernel is None)], scipy.sparse.issparse(X)
    plain = (
        X.dtype in dtypes and _is_plain(X.data, 1)
        if is_sparse
        else _is_plain(X, 2, kernel is None and fitting)
    )
    if not is_distributed and (not plain or hasattr(estimator, "feature_names_in_")):
        X = validate_data(estimator, X, reset=fitting, accept_sparse="csr", dtype=dtypes)
    elif fitting:
        estimator.n_features_in_ = X.shape[1]
    elif X.shape[1] != getattr(estimator, "n_features_in_", None):
        validate_data(estimator, X, reset=False)
    if kernel == "chi2" and X.min() < 0:
        raise ValueError(
            f"Negative values in data: the chi2 kernel needs counts or histograms, but X has {X.min()}."
        )
    if fitting and kernel == "precomputed" and X.shape[0] != X.shape[1]:
        raise ValueError(f"Precomputed matrix must be a square matrix. Input is {X.shape[0]}x{X.shape[1]}.")
    if fitting and isinstance(X, np.ndarray):
        return np.ascontiguousarray(X, X.dtype if X.dtype in dtypes else np.float64)
    return X


def has_many_outputs(y: Any) -> bool:
    """A single column counts as a vector."""
    shape = y.shape if hasattr(y, "shape") else np.asarray(y, object).shape
    return len(shape) == 2 and shape[1] > 1


def dense_targets(y: Any) -> Any:
    return y.toarray() if scipy.sparse.issparse(y := checked_if_sparse(y)) else y


def check_targets(estimator: Any, y: Any, count: int, dtype: Any = None) -> Array:
    """A vector, or a dense column for each of several outputs."""
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    y = dense_targets(y.compute() if is_dask(y) else y)
    refuse_masked("y", y)
    if not _is_plain(y, 1):
        y = y if has_many_outputs(y) else column_or_1d(y, warn=True)
        # A data frame of sparse columns comes back as a sparse matrix.
        y = dense_targets(check_array(y, accept_sparse="csr", ensure_2d=False, dtype=dtype, input_name="y"))
    if len(y) != count:
        raise ValueError(f"X and y have inconsistent numbers of samples: X has {count}, but y has {len(y)}.")
    return np.ascontiguousarray(y, dtype)


def _indicators(estimator: Any, y: Array) -> Array:
    if not get_tags(estimator).classifier_tags.multi_label:
        name = type(estimator).__name__
        raise ValueError(
            f"y should be a 1d array, but has shape {y.shape}: {name} takes one label for each row. "
            f"For several, use SVC or OneVsRestClassifier({name}())."
        )
    for row, column in np.argwhere((y != 0) & (y != 1))[:1].tolist():
        raise ValueError(
            "A y with several columns is multi-label, and must hold only 0 and 1, but "
            f"y[{row}, {column}] is {y.item(row, column)!r}. MultiLabelBinarizer makes such a y from lists of labels. "
            "For columns that each have classes of their own, use MultiOutputClassifier."
        )
    return (y == 1).view(np.int8)


def check_labels(estimator: Any, y: Any, count: int) -> tuple[Array, Array]:
    """The classes, and each row's place among them. For many labels: their numbers, and a column for each."""
    if (y := check_targets(estimator, y, count)).ndim == 2:
        return np.arange(y.shape[1]), _indicators(estimator, y)
    if y.dtype.kind not in "iubU" and not (y.dtype.kind == "f" and (y == np.rint(y)).all()):
        check_classification_targets(y)
    if len(classes := np.unique(y)) < 2:
        raise ValueError(f"The number of classes has to be greater than one; got {len(classes)} class.")
    return classes, np.searchsorted(classes, y)


def check_weights(sample_weight: Any, count: int) -> Vector:
    if sample_weight is None:
        return np.ones(count)
    refuse_masked("sample_weight", sample_weight)
    weights = np.asarray(sample_weight, np.float64)
    weights = np.full(count, weights) if weights.ndim == 0 else weights.copy()
    if weights.shape != (count,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {count} rows.")
    for row in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0))):
        raise ValueError(f"sample_weight must be finite and not negative, but row {row} has {weights[row]}.")
    if (most := weights.max()) > 1e150:
        raise ValueError(f"sample_weight reaches {most:g}, which overflows float64 in a fit. Scale it.")
    if not weights.any():
        raise ValueError("Every sample_weight is zero. At least one weight must be a non-zero number.")
    return weights
