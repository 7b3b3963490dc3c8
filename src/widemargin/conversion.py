"""Ways in and out of scikit-learn's own classes. Its private names are used here and nowhere else."""

import copy
import warnings
from collections.abc import Callable, Container, Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import scipy.sparse
from sklearn import svm
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.svm import _base, _classes

from widemargin.estimators.base import KernelMachine
from widemargin.estimators.classifiers import SVC, NuSVC
from widemargin.estimators.linear import LinearSVC, LinearSVR
from widemargin.estimators.linear_base import LinearMachine
from widemargin.estimators.linear_tuned import LinearSVCCV, LinearSVRCV
from widemargin.estimators.outliers import SVDD, OneClassSVM
from widemargin.estimators.regressors import SVR, NuSVR
from widemargin.estimators.search import Search, plain_estimator
from widemargin.estimators.tuned import SVCCV, SVRCV
from widemargin.kernels.functions import USES_GAMMA, Kernel
from widemargin.kernels.samples import take_samples
from widemargin.model import Model
from widemargin.sparse_input import checked_csr

_THEIRS = {
    ours: getattr(_classes, ours.__name__)
    for ours in (SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC, LinearSVR)
}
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
    """Make `sklearn.svm` hand out widemargin's SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC and LinearSVR.

    It is for libraries that build their own SVMs. Call it before importing them: a module that has
    already run ``from sklearn.svm import SVC`` keeps the class that it got.

    See Also
    --------
    unpatch_sklearn : Puts scikit-learn's classes back.
    from_sklearn : Converts a model that is already fitted.

    Examples
    --------
    >>> import sklearn.svm
    >>> import widemargin
    >>> widemargin.patch_sklearn()
    >>> sklearn.svm.SVC is widemargin.SVC
    True
    >>> widemargin.unpatch_sklearn()
    """
    for ours in _THEIRS:
        _displaced.setdefault(ours.__name__, getattr(svm, ours.__name__))
        setattr(svm, ours.__name__, ours)


def unpatch_sklearn() -> None:
    """Undo `patch_sklearn`, if it is in force.

    Modules that imported widemargin's classes in the meantime keep them, as do existing estimators.

    See Also
    --------
    patch_sklearn : Makes `sklearn.svm` hand out widemargin's classes.

    Examples
    --------
    >>> import sklearn.svm
    >>> import widemargin
    >>> widemargin.patch_sklearn()
    >>> widemargin.unpatch_sklearn()
    >>> sklearn.svm.SVC is widemargin.SVC
    False
    """
    vars(svm).update(_displaced)
    _displaced.clear()


def from_sklearn(fitted: Any) -> Any:
    """Copy a fitted model, with widemargin's SVMs in place of scikit-learn's.

    Nothing is refitted, so `kkt_gap_` or `duality_gap_` is NaN: measuring it takes the training rows.

    Parameters
    ----------
    fitted : estimator
        A fitted SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC or LinearSVR of scikit-learn's, or an
        estimator that holds some, such as a Pipeline or a GridSearchCV. It is not changed.

    Returns
    -------
    estimator
        A deep copy that gives the same decision values.

    Raises
    ------
    TypeError
        If it holds no such SVM, or a subclass of one with a kernel. A subclass of a linear one is
        copied as it is.
    NotFittedError
        If none of its SVMs is fitted.
    ValueError
        If a classifier was trained with a class of no weight, which scikit-learn mislabels.

    See Also
    --------
    to_sklearn : Converts the other way.

    Examples
    --------
    >>> import sklearn.svm
    >>> import widemargin
    >>> theirs = sklearn.svm.SVC().fit([[0], [1], [3], [4]], [0, 0, 1, 1])
    >>> ours = widemargin.from_sklearn(theirs)
    >>> isinstance(ours, widemargin.SVC), ours.predict([[0.5], [3.5]]).tolist()
    (True, [0, 1])
    """
    return _copy_with(_to_ours, fitted)


def to_sklearn(fitted: Any) -> Any:
    """Copy a fitted model, with scikit-learn's SVMs in place of widemargin's.

    Nothing is refitted. Use it before an exporter such as skl2onnx, or to predict where widemargin is
    not installed.

    Parameters
    ----------
    fitted : estimator
        A fitted SVM of widemargin's, or an estimator that holds some, such as a Pipeline. It is not
        changed.

    Returns
    -------
    estimator
        A deep copy that gives the same decision values. A search, such as `SVCCV`, becomes its best
        model, which is a Pipeline if the search has a transformer. A `LinearSVC` loses its
        probabilities, with a warning.

    Raises
    ------
    TypeError
        If it holds no SVM, an `SVDD` or a subclass of your own. A subclass of `LinearSVC` or `LinearSVR`
        is copied as it is, with a warning.
    NotFittedError
        If none of its SVMs is fitted, as after a search with ``refit=False``.
    ValueError
        For the 'laplacian', 'chi2' and 'tanimoto' kernels, which scikit-learn's SVMs lack, and for a
        model that is one against the rest, multi-label or multi-output.

    See Also
    --------
    from_sklearn : Converts the other way.

    Examples
    --------
    >>> import sklearn.svm
    >>> import widemargin
    >>> ours = widemargin.SVC().fit([[0], [1], [3], [4]], [0, 0, 1, 1])
    >>> theirs = widemargin.to_sklearn(ours)
    >>> type(theirs) is sklearn.svm.SVC, theirs.predict([[0.5], [3.5]]).tolist()
    (True, [0, 1])
    """
    converted = _copy_with(_to_theirs, fitted)
    if kept := {type(part).__name__ for part in _parts_of(converted) if isinstance(part, LinearMachine)}:
        message = f"The converted model still needs widemargin, for your subclass {', '.join(sorted(kept))}."
        warnings.warn(message, stacklevel=2)
    return converted


def _copy_with(convert: Callable[[Any], Any], fitted: Any) -> Any:
    machines = [part for part in _parts_of(fitted) if _is_machine(part)]
    if not machines:
        raise TypeError(
            f"There is nothing to convert: {type(fitted).__name__} is not, and does not hold, an SVC, NuSVC, SVR, "
            "NuSVR or OneClassSVM, or a LinearSVC or LinearSVR other than a subclass."
        )
    # A search or an ensemble also holds the unfitted estimator that it cloned.
    if not any(map(_is_fitted, machines)):
        raise NotFittedError(
            f"This {type(fitted).__name__} is not fitted yet, or was searched with refit=False. "
            "Fit a model before converting it."
        )
    return _replacing(convert, fitted)


def _replacing(convert: Callable[[Any], Any], holder: Any) -> Any:
    # `deepcopy` takes whatever its memo lists as already copied.
    parts = list(_parts_of(holder))
    memo = {id(part): convert(copy.deepcopy(part)) for part in parts if _is_machine(part)}
    for part in parts:
        if isinstance(part, MethodType) and _is_machine(part.__self__):
            memo[id(part)] = getattr(memo[id(part.__self__)], part.__name__)
    for part in parts:
        # A grid's estimators lie in such arrays in `cv_results_`, whose own deep copy ignores the memo.
        if isinstance(part, np.ma.MaskedArray) and part.dtype == object:
            memo[id(part)] = np.ma.array(copy.deepcopy(part.data, memo), mask=part.mask.copy())
    return copy.deepcopy(holder, memo)


def _parts_of(holder: Any) -> Iterator[Any]:
    """What a deep copy would reach, short of the insides of SVMs and of our other objects."""
    waiting, seen = [holder], {}
    while waiting:
        if id(value := waiting.pop()) in seen or isinstance(value, type | ModuleType | FunctionType):
            continue
        seen[id(value)] = value
        yield value
        if isinstance(value, dict):
            waiting += value.values()
        elif isinstance(value, list | tuple | set | frozenset):
            waiting += value
        elif isinstance(value, np.ndarray):
            waiting += np.asarray(value).flat if value.dtype == object else ()
        elif isinstance(value, MethodType):
            waiting.append(value.__self__)
        elif not _is_machine(value) and not type(value).__module__.startswith("widemargin."):
            waiting.append(getattr(value, "__dict__", None))


def _is_machine(part: Any) -> bool:
    """A subclass of a linear model is not one. It is copied like any other step, as it was before we had our own."""
    return isinstance(part, _base.BaseLibSVM | Search) or type(part) in (*_THEIRS, *_OURS)


def _is_fitted(machine: Any) -> bool:
    return hasattr(machine, "intercept_")


def _refuse_subclass(source: Any, classes: Container[type]) -> None:
    if type(source) not in classes:
        raise TypeError(
            f"{type(source).__name__} cannot be converted: it is a subclass, whose own behaviour would be lost."
        )


def _model_of(search: Any) -> Any:
    """The best model. For an ensemble's unfitted template, one of the same form."""
    _refuse_subclass(search, (SVCCV, SVRCV, LinearSVCCV, LinearSVRCV))
    if _is_fitted(search):
        return search.best_estimator_
    if search.transformer is None:
        return plain_estimator(search)
    return Pipeline([("transformer", search.transformer), ("svm", plain_estimator(search))])


def _counterpart(source: Any, classes: dict[Any, Any]) -> Any:
    """The other side's estimator, with the parameters and the plain attributes of this one."""
    _refuse_subclass(source, classes)
    target, state = classes[type(source)](), vars(source)
    # The two sides spell "no probabilities" differently, and only ours knows cache_size="auto".
    own_default = {name for name, value in _SPELLINGS if state.get(name) == value}
    names = {*target.get_params(deep=False), *_PLAIN}.difference(own_default)
    vars(target).update({name: state[name] for name in names & state.keys()})
    return target


def _to_ours(source: Any) -> Any:
    if isinstance(source, Search):
        # Its transformer may hold an SVM.
        source.__dict__ = _replacing(_to_ours, vars(source))
    if isinstance(source, KernelMachine | LinearMachine | Search):
        return source
    target = _counterpart(source, _OURS)
    if not _is_fitted(source):
        return target
    if isinstance(target, LinearMachine):
        vars(target).update(coef_=source.coef_, intercept_=source.intercept_, duality_gap_=np.nan)
        if isinstance(target, LinearSVC):
            target.probA_, target.probB_ = np.empty((2, 0))
        return target
    support, vectors, coef = source.support_.astype(np.intp), source.support_vectors_, source.dual_coef_
    if callable(source.kernel):
        vectors = take_samples(source._BaseLibSVM__Xfit, support)
    elif scipy.sparse.issparse(vectors):
        vectors = checked_csr(vectors)
    coef = np.ascontiguousarray(checked_csr(coef).toarray() if scipy.sparse.issparse(coef) else coef)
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
    # scikit-learn 1.11 drops probabilities from its SVMs.
    slopes, offsets = getattr(source, "_probA", ()), getattr(source, "_probB", ())
    sigmoids = np.array([slopes, offsets]) if len(slopes) and len(sizes) > 1 else None
    model = Model(kernel, vectors, support, coef, source.intercept_, sizes, sigmoids=sigmoids)
    target.model_, target.kkt_gap_ = model, np.nan
    return target


def _warn_of_lost_probabilities(classes: str) -> None:
    message = f"{classes} no probabilities, so the converted model has no predict_proba."
    warnings.warn(message, stacklevel=1)


def _linear_to_theirs(source: Any) -> Any:
    target = _counterpart(source, _THEIRS)
    # LIBLINEAR could not fit again with these two: it needs a limit, and solves a loss that is not squared in the dual.
    if target.max_iter == -1:
        target.max_iter = 2**31 - 1
    if not target.dual and target.loss in ("hinge", "epsilon_insensitive"):
        target.dual = "auto"
    if _is_fitted(source):
        target.coef_, target.intercept_ = source.coef_, source.intercept_
    if len(getattr(source, "probA_", ())):
        _warn_of_lost_probabilities("scikit-learn's LinearSVC has")
    return target


def _to_theirs(source: Any) -> Any:
    if isinstance(source, Search):
        return _replacing(_to_theirs, _model_of(source))
    if isinstance(source, LinearMachine):
        return _linear_to_theirs(source)
    if not isinstance(source, KernelMachine):
        return source
    if isinstance(source, SVDD):
        raise TypeError("scikit-learn has no SVDD. With the RBF kernel, OneClassSVM gives the same labels.")
    target = _counterpart(source, _THEIRS)
    if not _is_fitted(source):
        return target
    if (model := source.model_).scheme.shares_rows:
        raise ValueError(
            "scikit-learn's SVMs cannot hold a function for each class, label or output. To convert, fit "
            "OneVsRestClassifier or MultiOutputRegressor over widemargin's estimator."
        )
    kernel, vectors, support = model.kernel, model.support_vectors, source.support_
    if kernel.is_callable:
        # scikit-learn evaluates the function on all its training rows. Ours are the support vectors alone.
        target._BaseLibSVM__Xfit, target.shape_fit_ = vectors, (len(support), *target.shape_fit_[1:])
        vectors, support = np.empty((0, 0)), np.arange(len(support), dtype=np.int32)
    elif kernel.function not in _THEIR_KERNELS:
        raise ValueError(
            f"scikit-learn's SVMs have no {kernel.function!r} kernel. To convert, fit with kernel='precomputed'."
        )
    if model.sigmoids is not None and "probability" not in target.get_params():
        _warn_of_lost_probabilities("This scikit-learn's SVMs have")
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
    sign = model.scheme.first_sign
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
