"""SVC and NuSVC."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn import svm
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from widemargin.arrays import Array, Vector
from widemargin.cluster.prediction import lazy_for_dask
from widemargin.docstrings import documented
from widemargin.estimators.base import KernelMachine
from widemargin.estimators.translation import calibrates
from widemargin.training.formulations import CClassification, NuClassification


class Classifier(KernelMachine):
    # With metadata routing on, groups that are meant for a splitter must pass by, as they do scikit-learn's SVC.
    __metadata_request__fit: ClassVar = {"groups": False}

    classes_: Array
    decision_function_shape: str
    break_ties: bool

    @documented("FIT")
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the classifier. If that fails or is interrupted, the estimator stays as it was.

        Given a Dask array as X, it trains on the workers of the current client.

        Parameters
        ----------
        groups : array-like of shape (n_samples,) or None
            Only with ``probability=True``: rows with the same value stay in one calibration fold. Pass
            it when rows come in families, such as several from one patient.
        """
        if groups is not None and not calibrates(self):
            raise ValueError("groups divide the rows for calibration, so they need probability=True.")
        return self._fit(X, y, sample_weight, groups)

    @lazy_for_dask
    @documented("PREDICT", "DECISION_VALUES")
    def decision_function(self, X: Any) -> Vector:
        """Compute the scores from which each row's class is decided."""
        predictor, X, threads = self._prepare(X)
        if len(self.classes_) == 2:
            return predictor.decision_values(X, threads)[:, 0]
        if self.decision_function_shape == "ovr":
            return predictor.class_scores(X, threads)
        return predictor.decision_values(X, threads)

    @lazy_for_dask
    @documented("PREDICT")
    def predict(self, X: Any) -> Array:
        """Predict each row's class, by a vote among the pairs of classes.

        Returns
        -------
        ndarray of shape (n_samples,)
            One of `classes_` for each row.
        """
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        predictor, X, threads = self._prepare(X)
        if self.break_ties and len(self.classes_) > 2:
            return self.classes_[predictor.class_scores(X, threads).argmax(axis=1)]
        return predictor.predictions(X, self.classes_, threads)

    @available_if(calibrates)
    @lazy_for_dask
    @documented("PREDICT", "PROBABILITIES")
    def predict_proba(self, X: Any) -> Vector:
        """Estimate the probability of each class. It needs ``probability=True``."""
        predictor, X, threads = self._prepare(X)
        if self.model_.sigmoids is None:
            raise NotFittedError("predict_proba is not available when fitted with probability=False")
        return predictor.probabilities(X, threads)

    @available_if(calibrates)
    @lazy_for_dask
    @documented("PREDICT", "LOG_PROBABILITIES")
    def predict_log_proba(self, X: Any) -> Vector:
        """Compute the natural logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @property
    def probA_(self) -> Vector:
        """The slope of each pair's sigmoid, as LIBSVM defines it. Empty without probabilities."""
        return np.empty(0) if self.model_.sigmoids is None else self.model_.sigmoids[0].copy()

    @property
    def probB_(self) -> Vector:
        """The offset of each pair's sigmoid."""
        return np.empty(0) if self.model_.sigmoids is None else self.model_.sigmoids[1].copy()


@documented("MACHINE", "CLASSIFIER")
class SVC(Classifier, svm.SVC):
    """Support vector classification, in which C is the cost of a row on the wrong side of the margin.

    A subclass of scikit-learn's SVC that takes its place, trains on every core and checks its own
    optimum. Classes are trained one against one, up to 5,000 of them. Give the columns comparable
    scales first, as StandardScaler does.

    See Also
    --------
    SVCCV : Chooses C and gamma by cross-validation.
    NuSVC : Takes a share of margin errors in place of C.
    SVR : Predicts a quantity.

    References
    ----------
    .. [1] C. Cortes and V. Vapnik, "Support-vector networks", Machine Learning 20, 1995.
    .. [2] R.-E. Fan, P.-H. Chen and C.-J. Lin, "Working set selection using second order information
       for training support vector machines", Journal of Machine Learning Research 6, 2005.
    .. [3] T.-F. Wu, C.-J. Lin and R. C. Weng, "Probability estimates for multi-class classification
       by pairwise coupling", Journal of Machine Learning Research 5, 2004.

    Examples
    --------
    >>> from widemargin import SVC
    >>> X, y = [[0, 0], [1, 0], [3, 0], [4, 1]], ["no", "no", "yes", "yes"]
    >>> model = SVC(kernel="linear", C=10).fit(X, y)
    >>> model.predict([[0.5, 1], [5, 0]]).tolist()
    ['no', 'yes']
    >>> model.support_.tolist()
    [1, 2]
    >>> model.kkt_gap_ <= model.tol
    True
    """

    formulation_type = CClassification

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        probability: bool = False,
        cv: Any = None,
        class_weight: dict[Any, float] | str | None = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        device: str = "cpu",
    ) -> None:
        self._keep_parameters(locals())


@documented("MACHINE", "CLASSIFIER")
class NuSVC(Classifier, svm.NuSVC):
    """Support vector classification, in which nu is the largest share of rows on the wrong side of the margin.

    A subclass of scikit-learn's NuSVC that takes its place. It finds the boundaries that `SVC` does,
    but is steered by a share of the rows, which can be easier to choose than a cost.

    Parameters
    ----------
    nu : float
        In each pair of classes, the largest share of rows that are margin errors and the smallest
        share that are support vectors, in (0, 1]. It can be at most twice the lighter class's share
        of the pair's weight. If the classes overlap too much for it, `fit` warns of no margin.

    See Also
    --------
    SVC : Takes the cost C in place of nu.
    NuSVR : Predicts a quantity.

    References
    ----------
    .. [1] B. Schölkopf, A. J. Smola, R. C. Williamson and P. L. Bartlett, "New support vector
       algorithms", Neural Computation 12, 2000.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from widemargin import NuSVC
    >>> X, y = load_iris(return_X_y=True)
    >>> model = NuSVC(nu=0.2).fit(X, y)
    >>> model.predict(X[[0, 50, 100]]).tolist()
    [0, 1, 2]
    >>> len(model.support_) >= 0.2 * len(X)
    True
    """

    formulation_type = NuClassification

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        probability: bool = False,
        cv: Any = None,
        class_weight: dict[Any, float] | str | None = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        device: str = "cpu",
    ) -> None:
        self._keep_parameters(locals())
