"""The estimators to and from LIBSVM's model files. Unlike the rest of this package, it imports scikit-learn."""

import dataclasses
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from widemargin.arrays import Indices
from widemargin.estimators.classifiers import SVC, NuSVC
from widemargin.estimators.outliers import OneClassSVM
from widemargin.estimators.regressors import SVR, NuSVR
from widemargin.files import FilePath
from widemargin.libsvm.machine import KERNELS, SVM_TYPES, Machine, is_label
from widemargin.libsvm.model_file import read_model, write_model
from widemargin.libsvm.rows import renumbered
from widemargin.model import Model

_ESTIMATORS = dict(zip(SVM_TYPES, (SVC, NuSVC, OneClassSVM, SVR, NuSVR), strict=True))


def save_libsvm(estimator: Any, path: FilePath, *, first_index: int = 1) -> None:
    """Write a fitted SVC, NuSVC, OneClassSVM, SVR or NuSVR as a model file that LIBSVM and its ports read.

    Column 0 of X becomes the feature `first_index`, which is 1 or 0.
    """
    _check_first_index(first_index)
    svm_type = next((name for name, cls in _ESTIMATORS.items() if type(estimator) is cls), None)
    if svm_type is None:
        raise TypeError(
            "A LIBSVM model file holds one of widemargin's SVC, NuSVC, OneClassSVM, SVR or NuSVR, but this is a "
            f"{type(estimator).__module__}.{type(estimator).__qualname__}."
        )
    check_is_fitted(estimator)
    model, labels = estimator.model_, getattr(estimator, "classes_", None)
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


def load_libsvm(path: FilePath, *, n_features: int | None = None, first_index: int = 1) -> Any:
    """The fitted estimator for a LIBSVM model file. The feature `first_index` becomes column 0 of X.

    The file does not say how wide X is: `n_features` does, by default up to the largest index in the file.
    With a precomputed kernel it is the count of training rows.
    """
    _check_first_index(first_index)
    svm_type, model, labels, *_ = read_model(path)
    kernel, vectors = model.kernel, model.support_vectors
    precomputed = kernel.function == "precomputed"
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
    n_classes, new_place = len(order), order.argsort()
    old_class = np.repeat(np.arange(n_classes), model.class_sizes)
    moved = np.argsort(new_place[old_class], kind="stable")
    own, slots = old_class[moved], np.arange(n_classes - 1)[:, None]
    rival = order[slots + (slots >= new_place[own])]
    kept_order = (own < rival) == (new_place[own] < new_place[rival])
    coef = np.where(kept_order, 1, -1) * model.coef[rival - (rival > own), moved]

    upper = np.triu_indices(n_classes, 1)
    first, second = order[upper[0]], order[upper[1]]
    pair_of = np.zeros((n_classes, n_classes), np.intp)
    pair_of[upper] = np.arange(len(first))
    pairs, signs = (pair_of + pair_of.T)[first, second], np.where(first < second, 1, -1)
    sigmoids = model.sigmoids
    if sigmoids is not None:
        sigmoids = np.array([sigmoids[0, pairs], signs * sigmoids[1, pairs]])
    precomputed = model.kernel.function == "precomputed"
    return Model(
        model.kernel,
        model.support_vectors if precomputed else model.support_vectors[moved],
        model.support[moved] if precomputed else model.support,
        coef,
        signs * model.intercept[pairs],
        model.class_sizes[order],
        sigmoids=sigmoids,
    )
