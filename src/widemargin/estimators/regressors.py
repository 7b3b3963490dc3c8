"""SVR and NuSVR."""

from typing import Any

from sklearn import svm

from widemargin.arrays import Vector
from widemargin.cluster.prediction import lazy_for_dask
from widemargin.docstrings import documented
from widemargin.estimators.base import KernelMachine
from widemargin.training.formulations import EpsilonRegression, NuRegression


class Regressor(KernelMachine):
    @lazy_for_dask
    @documented("PREDICT")
    def predict(self, X: Any) -> Vector:
        """Estimate each row's target.

        Returns
        -------
        ndarray of shape (n_samples,)
            The estimates, in the units of y.
        """
        predictor, X, threads = self._prepare(X)
        return predictor.decision_values(X, threads)[:, 0]


@documented("MACHINE")
class SVR(Regressor, svm.SVR):
    """Support vector regression, in which errors up to epsilon cost nothing.

    A subclass of scikit-learn's SVR that takes its place. Beyond that tube, an error costs C for each
    unit. `C`, `epsilon` and `tol` are in the units of y, and their defaults suit targets with a spread
    of about 1: scale y, or let `SVRCV` choose.

    See Also
    --------
    SVRCV : Chooses C, gamma and epsilon by cross-validation.
    NuSVR : Finds the tube's width itself.
    SVC : Predicts a class.

    References
    ----------
    .. [1] A. J. Smola and B. Schölkopf, "A tutorial on support vector regression", Statistics and
       Computing 14, 2004.

    Examples
    --------
    The flattest line that stays within 0.5 of these points has the slope 1.75:

    >>> from widemargin import SVR
    >>> X, y = [[0], [1], [2], [3], [4]], [0, 2, 4, 6, 8]
    >>> model = SVR(kernel="linear", C=10, epsilon=0.5).fit(X, y)
    >>> model.coef_.round(2).tolist()
    [[1.75]]
    >>> model.predict([[2], [6]]).round(1).tolist()
    [4.0, 11.0]
    """

    formulation_type = EpsilonRegression

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        device: str = "cpu",
    ) -> None:
        self._keep_parameters(locals())


@documented("MACHINE")
class NuSVR(Regressor, svm.NuSVR):
    """Support vector regression, in which nu is the largest share of rows outside the tube.

    A subclass of scikit-learn's NuSVR that takes its place. The tube's width, which `SVR` takes as
    epsilon, is here part of the solution.

    Parameters
    ----------
    nu : float
        The largest share of rows that lie outside the tube and the smallest share that are support
        vectors, in (0, 1]. A larger nu gives a narrower tube.
    C : float
        The cost of each unit of error beyond the tube, above 0 and finite. A larger C follows the
        training rows more closely and takes longer to fit.

    See Also
    --------
    SVR : Takes the tube's width in place of nu.
    NuSVC : Predicts a class.

    References
    ----------
    .. [1] B. Schölkopf, A. J. Smola, R. C. Williamson and P. L. Bartlett, "New support vector
       algorithms", Neural Computation 12, 2000.

    Examples
    --------
    >>> import numpy as np
    >>> from widemargin import NuSVR
    >>> X = np.linspace(0, 6, 60).reshape(-1, 1)
    >>> model = NuSVR(nu=0.5, C=10).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 2], [3 * np.pi / 2]]).round(1).tolist()
    [1.0, -1.0]
    """

    formulation_type = NuRegression

    def __init__(
        self,
        *,
        nu: float = 0.5,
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
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        device: str = "cpu",
    ) -> None:
        self._keep_parameters(locals())
