"""OneClassSVM and SVDD."""

from typing import Any, Self

import numpy as np
from sklearn import svm

from widemargin.arrays import Array, Vector
from widemargin.cluster.prediction import lazy_for_dask
from widemargin.docstrings import documented
from widemargin.estimators.base import KernelMachine
from widemargin.training.detectors import OneClass, Sphere


@documented("MACHINE", "DETECTOR")
class OneClassSVM(KernelMachine, svm.OneClassSVM):
    """Outlier detection. At most the share nu of the training rows are flagged.

    A subclass of scikit-learn's OneClassSVM that takes its place. It parts the rows from the origin of
    the kernel's space, which means nothing with a linear or odd polynomial kernel on centred data.
    Outliers that lie close together support one another: to flag them all, nu must be several times
    their share.

    See Also
    --------
    SVDD : Encloses the rows in a sphere, which suits those kernels too.

    References
    ----------
    .. [1] B. Schölkopf, J. C. Platt, J. Shawe-Taylor, A. J. Smola and R. C. Williamson, "Estimating
       the support of a high-dimensional distribution", Neural Computation 13, 2001.

    Examples
    --------
    >>> from widemargin import OneClassSVM
    >>> X = [[row, column] for row in range(3) for column in range(3)] + [[9, 9]]
    >>> detector = OneClassSVM(nu=0.15).fit(X)
    >>> detector.predict(X).tolist()
    [1, 1, 1, 1, 1, 1, 1, 1, 1, -1]
    >>> detector.predict([[1, 1.5], [-8, 4]]).tolist()
    [1, -1]
    """

    formulation_type = OneClass

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        nu: float = 0.5,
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

    @documented("FITTED", "FIT")
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn where the rows lie. If that fails or is interrupted, the estimator stays as it was.

        Given a Dask array as X, it trains on the workers of the current client.

        Parameters
        ----------
        y : object
            Not used. Pipelines pass it to every step.
        """
        return self._fit(X, y, sample_weight, None)

    @property
    def offset_(self) -> Vector:
        """`decision_function` is `score_samples` less this."""
        return -self.intercept_

    @lazy_for_dask
    @documented("PREDICT")
    def decision_function(self, X: Any) -> Vector:
        """Compute how far inside the boundary each row lies.

        Returns
        -------
        ndarray of shape (n_samples,)
            A value for each row that is negative for outliers.
        """
        predictor, X, threads = self._prepare(X)
        return predictor.decision_values(X, threads)[:, 0]

    @documented("PREDICT")
    def score_samples(self, X: Any) -> Vector:
        """Compute how usual each row is.

        Returns
        -------
        ndarray of shape (n_samples,)
            The decision values plus `offset_`. The lowest are the most unusual.
        """
        return self.decision_function(X) + self.offset_

    @lazy_for_dask
    @documented("PREDICT")
    def predict(self, X: Any) -> Array:
        """Tell inliers from outliers.

        Returns
        -------
        ndarray of shape (n_samples,)
            The label 1 for each inlier, and -1 for each outlier.
        """
        predictor, X, threads = self._prepare(X)
        return predictor.predictions(X, np.array([-1, 1]), threads)


@documented("MACHINE", "DETECTOR")
class SVDD(OneClassSVM):
    """Support vector data description: the smallest sphere, in the kernel's space, around most of the rows.

    The decision value is `radius_` squared less the squared distance to the centre, and `score_samples`
    is minus that squared distance. The distance needs K(x, x) for each new row, so
    ``kernel='precomputed'`` is refused.

    Parameters
    ----------
    kernel : str or callable
        The similarity K(x, z) of two rows: any that `OneClassSVM` takes, except 'precomputed'.

    Attributes
    ----------
    dual_coef_ : {ndarray, sparse matrix} of shape (1, n_SV)
        The centre, as a weighted mean of the support vectors in the kernel's space. They add up to 1.
    intercept_ : ndarray of shape (1,)
        The squared radius less the squared norm of the centre.
    coef_ : {ndarray, sparse matrix} of shape (1, n_features)
        The centre's coordinates, read-only. Only the linear kernel has it.
    radius_ : float
        The sphere's radius, in the kernel's space.

    See Also
    --------
    OneClassSVM : Gives the same labels with the RBF kernel.

    References
    ----------
    .. [1] D. M. J. Tax and R. P. W. Duin, "Support vector data description", Machine Learning 54, 2004.

    Examples
    --------
    With the linear kernel the sphere is an ordinary one, here a circle around (1, 1):

    >>> from widemargin import SVDD
    >>> X = [[1, 3], [3, 1], [1, -1], [-1, 1], [1, 1]]
    >>> detector = SVDD(kernel="linear", nu=0.1).fit(X)
    >>> round(detector.radius_, 1)
    2.0
    >>> detector.predict([[2, 2], [3, 3]]).tolist()
    [1, -1]
    """

    formulation_type = Sphere
    radius_: float

    @property
    def offset_(self) -> Vector:
        """Minus the squared radius, so that `score_samples` is minus the squared distance to the centre."""
        return np.array([-(self.radius_**2)])
