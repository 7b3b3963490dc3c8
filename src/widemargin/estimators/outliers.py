"""OneClassSVM and SVDD."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import svm

from widemargin.arrays import Array, Vector
from widemargin.cluster.prediction import lazy_for_dask
from widemargin.compiled.threads import thread_count
from widemargin.device_model import on_device
from widemargin.estimators.base import KernelMachine
from widemargin.kernels.custom import for_each_sample
from widemargin.kernels.functions import Kernel
from widemargin.model import kernel_diagonal
from widemargin.training import formulations
from widemargin.training.fit import Fit


class OneClassSVM(KernelMachine, svm.OneClassSVM):
    """Outlier detection. At most the share nu of the training rows are flagged.

    Takes the parameters of scikit-learn's class, and also `n_jobs` (threads; by default every core), `max_time`
    (seconds), `warm_start` and `device`. After `fit`, `kkt_gap_` is the checked distance from optimality.
    """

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

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model. y is not used."""
        return self._fit(X, y, sample_weight, None)

    def _targets(self, X: Any, y: Any, kernel: Kernel) -> Array:
        return for_each_sample(partial(kernel_diagonal, kernel), X)

    def _formulation(self, targets: Array, weights: Vector) -> formulations.Formulation:
        return formulations.OneClass(float(self.nu))

    @property
    def offset_(self) -> Vector:
        """`decision_function` is `score_samples` less this."""
        return -self.intercept_

    @lazy_for_dask
    def decision_function(self, X: Any) -> Vector:
        """A value for each row that is negative for outliers."""
        X, threads = self._prepare(X)
        return self._predictor.decision_values(X, threads)[:, 0]

    def score_samples(self, X: Any) -> Vector:
        """How usual each row is."""
        return self.decision_function(X) + self.offset_

    @lazy_for_dask
    def predict(self, X: Any) -> Array:
        """1 for each inlier and -1 for each outlier."""
        X, threads = self._prepare(X)
        return self._predictor.predictions(X, np.array([-1, 1]), threads)


class SVDD(OneClassSVM):
    """Support vector data description: the smallest sphere, in the kernel's space, around most of the rows.

    The decision value is `radius_` squared less the squared distance to the centre, and `dual_coef_` gives the
    centre as a mean of the support vectors. The parameters and methods are `OneClassSVM`'s.
    """

    def _targets(self, X: Any, y: Any, kernel: Kernel) -> Array:
        if kernel.function == "precomputed":
            raise ValueError(
                "SVDD cannot use a precomputed kernel: a distance to the centre needs K(x, x) for each new row. "
                "Pass the kernel as a function."
            )
        return super()._targets(X, y, kernel)

    def _adopt(self, fit: Fit, targets: Array, weights: Vector, groups: Array | None) -> None:
        super()._adopt(fit, targets, weights, groups)
        # Averaged with the centre's coefficients, 2 K @ coef is twice the centre's squared norm.
        model, threads = on_device(fit.model, self.device), thread_count(self.n_jobs)
        sums = model.decision_values(model.support_vectors, threads)[:, 0] - model.intercept[0]
        squared_centre = (
            model.coef[0] * (sums + kernel_diagonal(model.kernel, model.support_vectors))
        ).sum() / 2
        self.radius_ = float(np.sqrt(max(model.intercept[0] + squared_centre, 0)))

    def _formulation(self, targets: Array, weights: Vector) -> formulations.Formulation:
        return formulations.Sphere(float(self.nu))

    @property
    def offset_(self) -> Vector:
        """Minus the squared radius, so that `score_samples` is minus the squared distance to the centre."""
        return np.array([-(self.radius_**2)])
