"""Ways in and out of scikit-learn's own classes. Its private names are used here and nowhere else."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse
from sklearn import svm
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.svm import _base, _classes

from widemargin.estimators.base import KernelMachine
from widemargin.estimators.classifiers import SVC, NuSVC
from widemargin.estimators.outliers import SVDD, OneClassSVM
from widemargin.estimators.regressors import SVR, NuSVR
from widemargin.kernels.custom import take_samples
from widemargin.kernels.functions import USES_GAMMA, Kernel
from widemargin.model import Model

_THEIRS = {ours: getattr(_classes, ours.__name__) for ours in (SVC, NuSVC, SVR, NuSVR, OneClassSVM)}
_OURS = {theirs: ours for ours, theirs in _THEIRS.items()}
_THEIR_KERNELS = "linear", "poly", "rbf", "sigmoid", "precomputed"
# Fitted attributes that both sides store as they are. A model has those that apply to it.
_PLAIN = (
    "classes_",
    "class_weight_",
    "feature_names_in_",
    "fit_status_",
    "n_features_in_",
    "n_iter_",
    "shape_fit_",
)
_SPELLINGS = ("probability", False), ("probability", "deprecated"), ("cache_size", "auto")
_displaced: dict[str, type] = {}


def patch_sklearn() -> None:
    """Make `sklearn.svm` hand out widemargin's classes. Code that has already imported one keeps the original."""
    for ours in _THEIRS:
        _displaced.setdefault(ours.__name__, getattr(svm, ours.__name__))
        setattr(svm, ours.__name__, ours)


def unpatch_sklearn() -> None:
    """Undo `patch_sklearn`."""
    vars(svm).update(_displaced)
    _displaced.clear()


def from_sklearn(fitted: Any) -> Any:
    """A copy of a fitted SVM from `sklearn.svm`, or of an estimator that holds some, with widemargin's classes.

    Nothing is refitted, so `kkt_gap_` is NaN: measuring it takes the training rows.
    """
    return _copy_with(_to_ours, fitted)


def to_sklearn(fitted: Any) -> Any:
    """A copy of a fitted widemargin SVM, or of an estimator that holds some, with scikit-learn's classes."""
    return _copy_with(_to_theirs, fitted)


def _copy_with(convert: Callable[[Any], Any], fitted: Any) -> Any:
    machines = list(_machines_in(fitted, set()))
    if not machines:
        raise TypeError(
            f"There is nothing to convert: {type(fitted).__name__} is not, and does not hold, an SVC, NuSVC, SVR, "
            "NuSVR or OneClassSVM."
        )
    # A search or an ensemble also holds the unfitted estimator that it cloned.
    if not any(map(_is_fitted, machines)):
        raise NotFittedError(
            f"This {type(fitted).__name__} is not fitted yet. Call 'fit' before converting it."
        )
    # `deepcopy` takes whatever its memo lists as already copied.
    return copy.deepcopy(fitted, {id(machine): convert(copy.deepcopy(machine)) for machine in machines})


def _machines_in(value: Any, seen: set[int]) -> Iterator[Any]:
    if id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, _base.BaseLibSVM):
        yield value
        return
    if isinstance(value, BaseEstimator) or type(value).__module__.startswith("sklearn."):
        value = getattr(value, "__dict__", ())
    if isinstance(value, dict | list | tuple):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _machines_in(member, seen)


def _is_fitted(machine: Any) -> bool:
    return hasattr(machine, "support_")


def _counterpart(source: Any, classes: dict[Any, Any]) -> Any:
    """The other side's estimator, with the parameters and the plain attributes of this one."""
    if type(source) not in classes:
        raise TypeError(
            f"{type(source).__name__} cannot be converted: it is a subclass, whose own behaviour would be lost."
        )
    target, state = classes[type(source)](), vars(source)
    # The two sides spell "no probabilities" differently, and only ours knows cache_size="auto".
    own_default = {name for name, value in _SPELLINGS if state.get(name) == value}
    names = {*target.get_params(deep=False), *_PLAIN}.difference(own_default)
    vars(target).update({name: state[name] for name in names & state.keys()})
    return target


def _to_ours(source: Any) -> Any:
    if isinstance(source, KernelMachine):
        return source
    target = _counterpart(source, _OURS)
    if not _is_fitted(source):
        return target
    support, vectors, coef = source.support_.astype(np.intp), source.support_vectors_, source.dual_coef_
    if callable(source.kernel):
        vectors = take_samples(source._BaseLibSVM__Xfit, support)
    elif scipy.sparse.issparse(vectors):
        vectors.sum_duplicates()
    coef = np.ascontiguousarray(coef.toarray() if scipy.sparse.issparse(coef) else coef)
    sizes = source.n_support_.astype(np.intp) if hasattr(source, "classes_") else np.array([len(support)])
    if hasattr(source, "classes_") and len(sizes) != len(source.classes_):
        raise ValueError(
            f"This model has {len(source.classes_)} classes but was trained on {len(sizes)}, since one had no "
            "weight, and scikit-learn then mislabels its predictions. Fit it again with widemargin."
        )
    # Compiled code trusts these shapes, and an old or edited pickle may not have kept them.
    counts = {sizes.sum(), len(support), coef.shape[1]}
    if not callable(source.kernel) and source.kernel != "precomputed":
        counts.add(vectors.shape[0])
    if len(counts) > 1 or len(coef) != max(1, len(sizes) - 1):
        raise ValueError(
            "This model's support vectors and coefficients do not match: it was altered after fit."
        )
    gamma = float(source._gamma) if source.kernel in USES_GAMMA else 0.0
    kernel = Kernel(source.kernel, gamma, float(source.coef0), int(source.degree))
    sigmoids = np.array([source._probA, source._probB]) if len(source._probA) and len(sizes) > 1 else None
    model = Model(kernel, vectors, support, coef, source.intercept_, sizes, sigmoids=sigmoids)
    target.model_, target.kkt_gap_ = model, np.nan
    return target


def _to_theirs(source: Any) -> Any:
    if not isinstance(source, KernelMachine):
        return source
    if isinstance(source, SVDD):
        raise TypeError("scikit-learn has no SVDD. With the RBF kernel, OneClassSVM gives the same labels.")
    target = _counterpart(source, _THEIRS)
    if not _is_fitted(source):
        return target
    model = source.model_
    kernel, vectors, support = model.kernel, model.support_vectors, source.support_
    if callable(kernel.function):
        # scikit-learn evaluates the function on all its training rows. Ours are the support vectors alone.
        target._BaseLibSVM__Xfit, target.shape_fit_ = vectors, (len(support), *target.shape_fit_[1:])
        vectors, support = np.empty((0, 0)), np.arange(len(support), dtype=np.int32)
    elif kernel.function not in _THEIR_KERNELS:
        raise ValueError(
            f"scikit-learn's SVMs have no {kernel.function!r} kernel. To convert, fit with kernel='precomputed'."
        )
    coef, sizes = model.coef, source.n_support_
    target._sparse = scipy.sparse.issparse(vectors)
    if target._sparse:
        # LIBSVM reads 32-bit indices, and the stored coefficients as a full matrix, zeros included.
        indices, starts = vectors.indices.astype(np.int32), vectors.indptr.astype(np.int32)
        vectors = type(vectors)((vectors.data, indices, starts), shape=vectors.shape)
        columns, starts = np.indices(coef.shape)[1].ravel(), np.arange(len(coef) + 1) * coef.shape[1]
        coef = type(vectors)((coef.ravel(), columns, starts), shape=coef.shape)
    # LIBSVM's binary model is positive for the first class, and its regressions count two classes.
    sigmoids = np.empty((2, 0)) if model.sigmoids is None else model.sigmoids
    sign = -1 if len(sizes) == 2 else 1
    vars(target).update(
        kernel=kernel.function,
        coef0=kernel.coef0,
        degree=kernel.degree,
        support_=support,
        support_vectors_=vectors,
        dual_coef_=coef,
        intercept_=model.intercept,
        _dual_coef_=sign * coef,
        _intercept_=sign * model.intercept,
        _n_support=sizes if len(sizes) > 1 else sizes.repeat(2),
        _gamma=kernel.gamma,
        _probA=sigmoids[0].copy(),
        _probB=sigmoids[1].copy(),
        _effective_probability=model.sigmoids is not None,
    )
    if isinstance(source, OneClassSVM):
        target.offset_ = source.offset_
    return target
