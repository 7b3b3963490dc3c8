"""LinearSVCCV and LinearSVRCV: linear models that choose their own C."""

from typing import Any

from sklearn.base import RegressorMixin

from widemargin.docstrings import documented
from widemargin.estimators.linear import LinearSVC, LinearSVR
from widemargin.estimators.search import Search
from widemargin.estimators.tuned import ClassifierSearch


@documented("CLASSIFIER_OPTIONS", "LINEAR", "LINEAR_CLASSIFIER", "SEARCH")
class LinearSVCCV(ClassifierSearch):
    """Linear support vector classification with C chosen by cross-validation.

    Given `Cs`, it scores each. Otherwise it climbs from a start that the data suggests. In each fold a
    fit starts from the one at the C before it. It then predicts as the best `LinearSVC`, fitted on all
    rows.

    See Also
    --------
    LinearSVC : The model that is tuned.
    LinearSVRCV : The same search for regression.
    SVCCV : The same search with a kernel.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import StandardScaler
    >>> from widemargin import LinearSVCCV
    >>> X, y = load_wine(return_X_y=True)
    >>> search = LinearSVCCV(transformer=StandardScaler()).fit(X, y)
    >>> list(search.best_params_), search.best_score_ > 0.95
    (['C'], True)
    """

    estimator_type = LinearSVC

    def __init__(
        self,
        *,
        Cs: Any = None,
        cv: Any = None,
        scoring: Any = None,
        refit: Any = True,
        transformer: Any = None,
        loss: str = "squared_hinge",
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: dict[Any, float] | str | None = None,
        probability: bool = False,
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())


@documented("LINEAR", "LINEAR_REGRESSOR", "SEARCH")
class LinearSVRCV(RegressorMixin, Search):
    """Linear support vector regression with C chosen by cross-validation.

    Given `Cs`, it scores each. Otherwise it climbs from a start that the rows and the targets' scale
    suggest, so y may be in any units. In each fold a fit starts from the one at the C before it. It then
    predicts as the best `LinearSVR`, fitted on all rows.

    Attributes
    ----------
    output_scales_ : ndarray of shape (1,)
        Always 1, since C and epsilon are in the units of y. `SVRCV` has one for each of its outputs.

    See Also
    --------
    LinearSVR : The model that is tuned.
    LinearSVCCV : The same search for classification.
    SVRCV : The same search with a kernel.

    Examples
    --------
    >>> import numpy as np
    >>> from widemargin import LinearSVRCV
    >>> X = np.random.default_rng(0).uniform(0, 6, (100, 2))
    >>> search = LinearSVRCV().fit(X, 5000 * X[:, 0] - 2000 * X[:, 1])
    >>> search.coef_.round(-2).tolist()
    [5000.0, -2000.0]
    """

    estimator_type = LinearSVR
    score = Search.score

    def __init__(
        self,
        *,
        Cs: Any = None,
        cv: Any = None,
        scoring: Any = None,
        refit: Any = True,
        transformer: Any = None,
        epsilon: float = 0.0,
        loss: str = "epsilon_insensitive",
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        verbose: bool | int = 0,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())
