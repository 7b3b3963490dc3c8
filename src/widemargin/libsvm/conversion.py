"""The estimators to and from LIBSVM's model files. Unlike the rest of this package, it imports scikit-learn."""

import dataclasses
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from widemargin.arrays import Indices
from widemargin.docstrings import documented
from widemargin.estimators.classifiers import SVC, NuSVC
from widemargin.estimators.linear_base import LinearMachine
from widemargin.estimators.outliers import OneClassSVM
from widemargin.estimators.regressors import SVR, NuSVR
from widemargin.files import FilePath
from widemargin.libsvm.machine import KERNELS, SVM_TYPES, Machine, is_label
from widemargin.libsvm.model_file import read_model, write_model
from widemargin.libsvm.rows import renumbered
from widemargin.model import Model
from widemargin.model.one_vs_one import OneVsOne

_ESTIMATORS = dict(zip(SVM_TYPES, (SVC, NuSVC, OneClassSVM, SVR, NuSVR), strict=True))


@documented("LIBSVM_FILE")
def save_libsvm(estimator: Any, path: FilePath, *, first_index: int = 1) -> None:
    """Write a fitted estimator as a model file that LIBSVM and its ports read.

    Parameters
    ----------
    estimator : estimator
        A fitted `SVC`, `NuSVC`, `OneClassSVM`, `SVR` or `NuSVR`. A classifier's probabilities are kept.
    path : str or path-like
        The model file to write, whole or not at all.

    Raises
    ------
    TypeError
        For any other class.
    ValueError
        If the kernel is not one of LIBSVM's five, the labels are not whole numbers that fit 32 bits, or
        the model is one against the rest, multi-label or multi-output.

    See Also
    --------
    load_libsvm : Reads the file.
    save : Writes widemargin's own format, which keeps all parameters and any labels.

    Examples
    --------
    >>> from pathlib import Path
    >>> from widemargin import SVC, save_libsvm
    >>> save_libsvm(SVC(kernel="linear").fit([[0], [1], [3], [4]], [0, 0, 1, 1]), "line.model")
    >>> Path("line.model").read_text().splitlines()[:2]
    ['svm_type c_svc', 'kernel_type linear']
    """
    _check_first_index(first_index)
    svm_type = next((name for name, cls in _ESTIMATORS.items() if type(estimator) is cls), None)
    if isinstance(estimator, LinearMachine):
        raise TypeError(
            f"A LIBSVM model file holds support vectors, and a {type(estimator).__name__} has none. "
            "Use widemargin.save, or fit SVC or SVR with kernel='linear'."
        )
    if svm_type is None:
        raise TypeError(
            "A LIBSVM model file holds one of widemargin's SVC, NuSVC, OneClassSVM, SVR or NuSVR, but this is a "
            f"{type(estimator).__module__}.{type(estimator).__qualname__}."
        )
    check_is_fitted(estimator)
    model, labels = estimator.model_, getattr(estimator, "classes_", None)
    if model.scheme.shares_rows:
        raise ValueError(
            "A LIBSVM model file cannot hold a model that is one against the rest, multi-label or multi-output. "
            "Use widemargin.save."
        )
    if model.kernel.function not in KERNELS:
        raise ValueError(
            f"LIBSVM's kernels are {', '.join(KERNELS)}, but this one is {model.kernel.function!r}."
        )
    if labels is not None:
        if labels.dtype.kind not in "biuf" or not is_label(labels.astype(np.float64)).all():
            raise ValueError(
                f"LIBSVM's labels are 32-bit whole numbers, but the classes are {labels}. Fit on numbered classes."
            )
        labels = labels.astype(np.int64)
    vectors = sparse.csr_matrix(model.support_vectors)
    vectors = renumbered(vectors, vectors.indices + first_index, vectors.shape[1] + first_index)
    write_model(Machine(svm_type, dataclasses.replace(model, support_vectors=vectors), labels), path)


@documented("LIBSVM_FILE")
def load_libsvm(path: FilePath, *, n_features: int | None = None, first_index: int = 1) -> Any:
    """Read a LIBSVM model file as a fitted estimator.

    The file does not record C, nu, epsilon or the training rows. So the estimator has the defaults for
    the three and a `kkt_gap_` of NaN, and numbers its `support_` from 0 unless the kernel is precomputed.

    Parameters
    ----------
    path : str or path-like
        A model file, as ``svm-train`` or `save_libsvm` writes it.
    n_features : int or None
        The number of columns of X, which the file does not record either. None means as many as its
        largest index needs. With a precomputed kernel it is the number of training rows.

    Returns
    -------
    estimator
        An `SVC`, `NuSVC`, `OneClassSVM`, `SVR` or `NuSVR`, by the file's type. A classifier has its
        classes sorted, and keeps its probabilities. The other types lose theirs.

    Raises
    ------
    ValueError
        If the file is damaged, has a single class, or has an index that X would have no column for.

    See Also
    --------
    save_libsvm : Writes the file.
    load : Reads widemargin's own format.

    Examples
    --------
    >>> from widemargin import SVC, load_libsvm, save_libsvm
    >>> save_libsvm(SVC().fit([[0, 0], [1, 0], [3, 0], [4, 0]], [0, 0, 1, 1]), "line.model")
    >>> load_libsvm("line.model", n_features=2).predict([[0.5, 0], [3.5, 0]]).tolist()
    [0, 1]
    """
    _check_first_index(first_index)
    svm_type, model, labels, *_ = read_model(path)
    kernel, vectors = model.kernel, model.support_vectors
    precomputed = kernel.is_precomputed
    needed = int(model.support.max(initial=0)) + 1 if precomputed else max(vectors.shape[1] - first_index, 1)
    n_features = needed if n_features is None else n_features
    if n_features < needed:
        raise ValueError(f"{path} uses {needed} features, but n_features is {n_features}.")
    if not precomputed:
        if (vectors.indices < first_index).any():
            raise ValueError(f"{path} uses index 0. Pass first_index=0.")
        vectors = renumbered(vectors, vectors.indices - first_index, n_features)
        model = dataclasses.replace(model, support_vectors=vectors)

    estimator = _ESTIMATORS[svm_type](
        kernel=kernel.function, gamma=kernel.gamma, coef0=kernel.coef0, degree=kernel.degree
    )
    if labels is not None:
        if len(labels) == 1:
            raise ValueError(f"{path} has a single class, {labels[0]}, and a classifier needs two.")
        model = _with_classes_in_order(model, labels.argsort())
        vars(estimator).update(classes_=np.sort(labels), probability=model.sigmoids is not None)
    shape = n_features if precomputed else len(model.support), n_features
    vars(estimator).update(
        model_=model, n_features_in_=n_features, shape_fit_=shape, fit_status_=0, kkt_gap_=np.nan
    )
    return estimator


def _check_first_index(first_index: int) -> None:
    if first_index not in (0, 1):
        raise ValueError(f"first_index must be 0 or 1, not {first_index!r}.")


def _with_classes_in_order(model: Model, order: Indices) -> Model:
    """The same model with class `order[k]` in place k. A pair whose classes change places changes sign."""
    scheme, new_place = model.scheme, order.argsort()
    assert isinstance(scheme, OneVsOne)
    # The function that each pair becomes, and whether it keeps its sign.
    first, second = new_place[scheme.pairs.T]
    becomes, signs = scheme.functions_of(second - (second > first), first), np.where(first < second, 1, -1)
    functions, vectors, values = scheme.unpack(model.coef, model.class_sizes)
    classes = new_place.repeat(model.class_sizes)
    moved, coef, came_from = classes.argsort(kind="stable"), np.zeros_like(model.coef), becomes.argsort()
    coef[scheme.slots_of(becomes[functions], classes[vectors]), vectors] = signs[functions] * values
    sigmoids = None if model.sigmoids is None else (model.sigmoids * [np.abs(signs), signs])[:, came_from]
    is_precomputed = model.kernel.is_precomputed
    return Model(
        model.kernel,
        model.support_vectors if is_precomputed else model.support_vectors[moved],
        model.support[moved] if is_precomputed else model.support,
        np.ascontiguousarray(coef[:, moved]),
        (signs * model.intercept)[came_from],
        model.class_sizes[order],
        sigmoids=sigmoids,
    )
