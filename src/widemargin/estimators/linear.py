"""LinearSVC and LinearSVR."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import svm
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from widemargin.arrays import Array, Vector
from widemargin.cluster.prediction import lazy_for_dask
from widemargin.docstrings import documented
from widemargin.estimators.base import unchanged_on_failure
from widemargin.estimators.inputs import check_labels, check_weights, refuse_masked
from widemargin.estimators.linear_base import LinearMachine
from widemargin.estimators.parameters import check_parameters, declared_parameters
from widemargin.estimators.translation import calibrates, refuse_unused_groups
from widemargin.kernels.samples import count_samples
from widemargin.model.one_vs_one import OneVsOne
from widemargin.model.one_vs_rest import OneVsRest
from widemargin.sparse_input import checked_if_sparse


@documented("CLASSIFIER_OPTIONS", "LINEAR", "LINEAR_CLASSIFIER")
class LinearSVC(LinearMachine, svm.LinearSVC):
    """Linear support vector classification, for text, embeddings and tall tables.

    A subclass of scikit-learn's LinearSVC that takes its place, with the same objective. It trains on
    every core, converges on unscaled data too, and checks its own optimum. Each class is trained
    against the rest.

    See Also
    --------
    LinearSVCCV : Chooses C by cross-validation.
    SVC : Has other kernels, and an intercept that is not penalised.
    LinearSVR : Predicts a quantity.

    References
    ----------
    .. [1] R.-E. Fan, K.-W. Chang, C.-J. Hsieh, X.-R. Wang and C.-J. Lin, "LIBLINEAR: a library for
       large linear classification", Journal of Machine Learning Research 9, 2008.

    Examples
    --------
    >>> from widemargin import LinearSVC
    >>> X, y = [[0, 0], [1, 0], [3, 0], [4, 1]], ["no", "no", "yes", "yes"]
    >>> model = LinearSVC().fit(X, y)
    >>> model.predict([[0.5, 0], [5, 0]]).tolist()
    ['no', 'yes']
    >>> model.duality_gap_ <= model.tol
    True
    """

    # With metadata routing on, groups that are meant for a splitter must pass by.
    __metadata_request__fit: ClassVar = {"groups": False}

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        probability: bool = False,
        cv: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    @documented("FITTED", "FIT", "LINEAR_FIT")
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the classifier. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        groups : array-like of shape (n_samples,) or None
            Only with ``probability=True``: rows with the same value stay in one calibration fold.
        """
        refuse_unused_groups(self, groups)
        if self.penalty != "l1" and self.multi_class != "crammer_singer":
            return self._fit(X, y, sample_weight, groups)
        if calibrates(self) or self.max_time is not None:
            raise ValueError(
                "penalty='l1' and multi_class='crammer_singer' use scikit-learn's solver, which has no max_time "
                "and no probability=True. For probabilities, wrap the model in CalibratedClassifierCV."
            )
        check_parameters(self, declared_parameters(type(self)))  # type: ignore[arg-type]
        refuse_masked("X", X)
        if sample_weight is not None:
            labels = check_labels(self, y, count := count_samples(X))[1]
            # scikit-learn's solver would drop such a class, and give the others' functions the wrong labels.
            if not np.bincount(labels, check_weights(sample_weight, count)).all():
                raise ValueError(
                    "All the rows of one class have weight 0, which this solver cannot take. Drop them."
                )
        with unchanged_on_failure(self):
            # scikit-learn's solver has no -1 for "no limit".
            max_iter, self.max_iter = self.max_iter, 2**31 - 1 if self.max_iter == -1 else self.max_iter
            super().fit(checked_if_sparse(X), y, sample_weight)
            self.max_iter = max_iter
        self.__dict__.pop("_multipliers", None)
        self.duality_gap_, self.probA_, self.probB_ = math.nan, np.empty(0), np.empty(0)
        return self

    @lazy_for_dask
    @documented("LINEAR_PREDICT")
    def decision_function(self, X: Any) -> Vector:
        """Compute the scores from which each row's class is decided.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            For two classes, one value that is positive for ``classes_[1]``. For more, one for each class.
        """
        values = self._decision_values(X)
        return values[:, 0] if values.shape[1] == 1 else values

    @lazy_for_dask
    @documented("LINEAR_PREDICT")
    def predict(self, X: Any) -> Array:
        """Predict each row's class.

        Returns
        -------
        ndarray of shape (n_samples,)
            One of `classes_` for each row.
        """
        values = self.decision_function(X)
        return np.take(
            self.classes_, (values > 0).view(np.int8) if values.ndim == 1 else values.argmax(axis=1)
        )

    @available_if(calibrates)
    @lazy_for_dask
    @documented("LINEAR_PREDICT", "PROBABILITIES")
    def predict_proba(self, X: Any) -> Vector:
        """Estimate the probability of each class. It needs ``probability=True``."""
        values = self._decision_values(X)
        if not len(getattr(self, "probA_", ())):
            raise NotFittedError("predict_proba is not available when fitted with probability=False")
        scheme = OneVsOne(2) if values.shape[1] == 1 else OneVsRest(values.shape[1])
        return scheme.probabilities(values, np.array([self.probA_, self.probB_]), np.ones(2, np.intp))

    @available_if(calibrates)
    @lazy_for_dask
    @documented("LINEAR_PREDICT", "LOG_PROBABILITIES")
    def predict_log_proba(self, X: Any) -> Vector:
        """Compute the natural logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))


@documented("LINEAR", "LINEAR_REGRESSOR")
class LinearSVR(LinearMachine, svm.LinearSVR):
    """Linear support vector regression, in which errors up to epsilon cost nothing.

    A subclass of scikit-learn's LinearSVR that takes its place, with the same objective. It trains on
    every core, converges on unscaled data too, and checks its own optimum. With the default loss, C is
    in the units of y, and its default suits targets of about 1: scale y, or let `LinearSVRCV` choose.

    See Also
    --------
    LinearSVRCV : Chooses C by cross-validation.
    SVR : Has other kernels, and an intercept that is not penalised.
    LinearSVC : Predicts a class.

    References
    ----------
    .. [1] C.-H. Ho and C.-J. Lin, "Large-scale linear support vector regression", Journal of Machine
       Learning Research 13, 2012.

    Examples
    --------
    >>> from widemargin import LinearSVR
    >>> model = LinearSVR(C=10).fit([[0], [1], [2], [3], [4]], [1, 3, 5, 7, 9])
    >>> model.coef_.round(2).tolist(), model.intercept_.round(2).tolist()
    ([2.0], [1.0])
    """

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    @documented("FITTED", "FIT", "LINEAR_FIT")
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. If that fails or is interrupted, the estimator stays as it was."""
        return self._fit(X, y, sample_weight, None)

    @lazy_for_dask
    @documented("LINEAR_PREDICT")
    def predict(self, X: Any) -> Vector:
        """Estimate each row's target.

        Returns
        -------
        ndarray of shape (n_samples,)
            The estimates, in the units of y.
        """
        return self._decision_values(X)[:, 0]
