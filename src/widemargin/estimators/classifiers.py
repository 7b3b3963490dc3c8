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
from widemargin.estimators.inputs import sparse_type
from widemargin.estimators.translation import calibrates, refuse_unused_groups
from widemargin.model.one_vs_rest import MultiLabel
from widemargin.training.formulations import CClassification, NuClassification


class Classifier(KernelMachine):
    # With metadata routing on, groups that are meant for a splitter must pass by, as they do scikit-learn's SVC.
    __metadata_request__fit: ClassVar = {"groups": False}

    classes_: Array
    decision_function_shape: str
    break_ties: bool
    sparse_output_: bool
    # For NuSVC, and for pickles that are older than the parameter.
    multi_class = "ovo"

    @documented("FITTED", "FIT")
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the classifier. If that fails or is interrupted, the estimator stays as it was.

        Given a Dask array as X, it trains on the workers of the current client.

        Parameters
        ----------
        groups : array-like of shape (n_samples,) or None
            Only with ``probability=True``: rows with the same value stay in one calibration fold. Pass
            it when rows come in families, such as several from one patient.
        """
        refuse_unused_groups(self, groups)
        return self._fit(X, y, sample_weight, groups)

    @lazy_for_dask
    @documented("PREDICT", "DECISION_VALUES")
    def decision_function(self, X: Any) -> Vector:
        """Compute the scores from which each row's class is decided."""
        predictor, X, threads = self._prepare(X)
        if self.model_.scheme.n_functions == 1:
            return predictor.decision_values(X, threads)[:, 0]
        if self.decision_function_shape == "ovr" and not self.model_.scheme.shares_rows:
            return predictor.class_scores(X, threads)
        return predictor.decision_values(X, threads)

    @lazy_for_dask
    @documented("PREDICT")
    def predict(self, X: Any) -> Array:
        """Predict each row's class, or its labels if y was multi-label.

        Returns
        -------
        {ndarray, sparse matrix} of shape (n_samples,) or (n_samples, n_labels)
            One of `classes_` for each row. With many labels, 1 where a row has one and else 0, as CSR
            if y was sparse.
        """
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        predictor, X, threads = self._prepare(X)
        if isinstance(self.model_.scheme, MultiLabel):
            is_on = predictor.predictions(X, np.array([False, True]), threads)
            return (sparse_type()(is_on) if self.sparse_output_ else is_on).astype(int)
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
        """The slope of each decision function's sigmoid, as LIBSVM defines it. Empty without probabilities."""
        return np.empty(0) if self.model_.sigmoids is None else self.model_.sigmoids[0].copy()

    @property
    def probB_(self) -> Vector:
        """The offset of each decision function's sigmoid."""
        return np.empty(0) if self.model_.sigmoids is None else self.model_.sigmoids[1].copy()


@documented("MACHINE", "CLASSIFIER_OPTIONS", "CLASSIFIER", "MANY_LABELS")
class SVC(Classifier, svm.SVC):
    """Support vector classification, in which C is the cost of a row on the wrong side of the margin.

    A subclass of scikit-learn's SVC that takes its place, trains on every core and checks its own
    optimum. Classes are trained one against one or against the rest, up to 5,000 of them. A y with
    a column of 0 and 1 for each label makes it multi-label. Give the columns of X comparable scales
    first, as StandardScaler does.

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

    With a column for each label, a row may have any number of them:

    >>> model.fit(X, [[0, 1, 0], [0, 1, 0], [1, 1, 0], [1, 0, 0]]).predict([[0, 0], [3, 0]]).tolist()
    [[0, 1, 0], [1, 1, 0]]
    """

    formulation_type = CClassification
    # Only a multi-label fit sets these.
    multilabel_ = sparse_output_ = False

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
        multi_class: str = "ovo",
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        device: str = "cpu",
    ) -> None:
        self._keep_parameters(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


@documented("MACHINE", "CLASSIFIER_OPTIONS", "CLASSIFIER")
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
