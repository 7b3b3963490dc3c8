"""SVR and NuSVR."""

from typing import Any

import numpy as np
from sklearn import svm

from widemargin.arrays import Array, Vector
from widemargin.cluster.prediction import lazy_for_dask
from widemargin.estimators.base import KernelMachine
from widemargin.estimators.inputs import check_targets
from widemargin.kernels.custom import count_samples
from widemargin.kernels.functions import Kernel
from widemargin.training import formulations


class Regressor(KernelMachine):
    def _targets(self, X: Any, y: Any, kernel: Kernel) -> Array:
        return check_targets(self, y, count_samples(X), np.float64)

    @lazy_for_dask
    def predict(self, X: Any) -> Vector:
        """The estimate for each row."""
        X, threads = self._prepare(X)
        return self._predictor.decision_values(X, threads)[:, 0]


class SVR(Regressor, svm.SVR):
    """Support vector regression, in which errors up to epsilon cost nothing.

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

    def _formulation(self, targets: Array, weights: Vector) -> formulations.Formulation:
        return formulations.EpsilonSVR(float(self.C), float(self.epsilon))


class NuSVR(Regressor, svm.NuSVR):
    """Support vector regression, in which nu is the largest share of rows outside the tube.

    Takes the parameters of scikit-learn's class, and also `n_jobs` (threads; by default every core), `max_time`
    (seconds), `warm_start` and `device`. After `fit`, `kkt_gap_` is the checked distance from optimality.
    """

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

    def _formulation(self, targets: Array, weights: Vector) -> formulations.Formulation:
        if not float(self.C) * float(weights.sum()) < 1e150:
            raise ValueError(
                "NuSVR needs a finite C below 1e150, since its coefficients add up to a multiple of C."
            )
        return formulations.NuSVR(float(self.C), float(self.nu))
