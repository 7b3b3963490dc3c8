"""SVCCV and SVRCV: a classifier and a regressor that choose their own parameters."""

from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from widemargin.arrays import Vector
from widemargin.cluster.prediction import lazy_for_dask
from widemargin.docstrings import documented
from widemargin.estimators.classifiers import SVC
from widemargin.estimators.regressors import SVR
from widemargin.estimators.search import Search
from widemargin.sparse_input import checked_if_sparse


class ClassifierSearch(ClassifierMixin, Search):
    score = Search.score

    @lazy_for_dask
    @documented("PREDICT", "DECISION_VALUES")
    def decision_function(self, X: Any) -> Vector:
        """Compute the best model's decision values, after any transformer."""
        return self._best().decision_function(checked_if_sparse(X))

    @available_if(lambda self: self.probability)
    @lazy_for_dask
    @documented("PREDICT", "PROBABILITIES")
    def predict_proba(self, X: Any) -> Vector:
        """Estimate the probability of each class with the best model. It needs ``probability=True``."""
        return self._best().predict_proba(checked_if_sparse(X))

    @available_if(lambda self: self.probability)
    @lazy_for_dask
    @documented("PREDICT", "LOG_PROBABILITIES")
    def predict_log_proba(self, X: Any) -> Vector:
        """Compute the natural logarithm of `predict_proba`."""
        return self._best().predict_log_proba(checked_if_sparse(X))


@documented("MACHINE", "CLASSIFIER_OPTIONS", "CLASSIFIER", "MANY_LABELS", "SEARCH")
class SVCCV(ClassifierSearch):
    """Support vector classification with C and gamma chosen by cross-validation.

    Given `Cs` and `gammas`, it scores every combination. Otherwise it climbs from a start that the data
    suggests, which is far quicker but can miss a separate peak. Folds and settings share kernel values,
    and each fit starts from its neighbour's solution. It then predicts as the best `SVC`, fitted on all
    rows.

    See Also
    --------
    SVC : The model that is tuned.
    SVRCV : The same search for regression.
    plot_search : Draws the score over C and gamma.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import StandardScaler
    >>> from widemargin import SVCCV
    >>> X, y = load_wine(return_X_y=True)
    >>> search = SVCCV(transformer=StandardScaler()).fit(X, y)
    >>> search.best_score_ > 0.95
    True

    With a grid of your own:

    >>> search = SVCCV(Cs=[0.01, 1], gammas=[0.1, 10], transformer=StandardScaler()).fit(X, y)
    >>> search.best_params_
    {'C': 1, 'gamma': 0.1}
    """

    estimator_type = SVC
    # For pickles that are older than the parameter.
    multi_class = "ovo"

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        cv: Any = None,
        scoring: Any = None,
        refit: Any = True,
        transformer: Any = None,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        probability: bool = False,
        class_weight: dict[Any, float] | str | None = None,
        multi_class: str = "ovo",
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        device: str = "cpu",
    ) -> None:
        self._keep_parameters(locals())


@documented("MACHINE", "REGRESSOR", "SEARCH")
class SVRCV(RegressorMixin, Search):
    """Support vector regression with C, gamma and epsilon chosen by cross-validation.

    Given `Cs`, `gammas` and `epsilons`, it scores every combination. Otherwise it climbs from a start
    that the rows and the targets' scale suggest, so y may be in any units. It then predicts as the best
    `SVR`, fitted on all rows.

    Parameters
    ----------
    epsilons : array-like of float or None
        The values of epsilon, the largest error that costs nothing, to try. They are in the units of
        y. None searches for one automatically.
    tol : float
        The largest KKT gap at which a fit has converged. It is scaled to targets that span less than
        1 or typically lie over 1,000 from their median: ``best_estimator_.tol`` is the value used.

    Attributes
    ----------
    output_scales_ : ndarray of shape (n_outputs,)
        What each output is divided by, so that one setting suits outputs of very different spreads.
        `best_params_`, `tol` and `kkt_gap_` are for ``y / output_scales_``, while the model predicts y
        itself. All are 1 if there is one output, or if `Cs` or `epsilons` is given.

    See Also
    --------
    SVR : The model that is tuned.
    SVCCV : The same search for classification.
    plot_search : Draws the score over C and gamma.

    Examples
    --------
    >>> import numpy as np
    >>> from widemargin import SVRCV
    >>> X = np.random.default_rng(0).uniform(0, 6, (100, 1))
    >>> search = SVRCV().fit(X, 500 * np.sin(X[:, 0]))
    >>> sorted(search.best_params_)
    ['C', 'epsilon', 'gamma']
    >>> search.best_score_ > 0.95
    True
    """

    estimator_type = SVR
    score = Search.score

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        epsilons: Any = None,
        cv: Any = None,
        scoring: Any = None,
        refit: Any = True,
        transformer: Any = None,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        device: str = "cpu",
    ) -> None:
        self._keep_parameters(locals())
