"""What all the estimators share: one `fit`, and the fitted attributes as views of one model."""

import contextlib
import functools
import inspect
import warnings
from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from widemargin.arrays import Array, Rows, Vector
from widemargin.compiled.threads import thread_count
from widemargin.device_model import on_device
from widemargin.estimators.inputs import check_samples, check_weights
from widemargin.estimators.parameters import check_parameters
from widemargin.estimators.progress import progress_bar
from widemargin.kernels.custom import count_samples
from widemargin.kernels.functions import BUILT_IN, USES_GAMMA, Kernel
from widemargin.kernels.operator import read_only
from widemargin.model import Model
from widemargin.solver.problem import Stop
from widemargin.training.fit import Fit
from widemargin.training.gamma import scale_gamma
from widemargin.training.trainer import Settings


@functools.cache
def _declared_parameters(cls: type) -> tuple[str, ...]:
    """Those of our own class. A user's subclass may add some, or fix some."""
    ours = next(
        base for base in cls.__mro__ if base.__module__.startswith("widemargin.") and "__init__" in vars(base)
    )
    return tuple(inspect.signature(ours).parameters)


class KernelMachine:
    """Comes before one of scikit-learn's classes in the bases, and replaces all that it does through LIBSVM."""

    model_: Model
    kernel: Any
    gamma: Any
    coef0: float
    degree: int
    tol: float
    cache_size: Any
    shrinking: bool
    verbose: Any
    max_iter: int
    max_time: float | None
    n_jobs: int | None
    warm_start: bool
    device: str

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        # scikit-learn's constructor also sets the attributes that its other classes take as parameters.
        super().__init__()
        vars(self).update({name: arguments[name] for name in _declared_parameters(type(self))})  # type: ignore[arg-type]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. If that fails or is interrupted, the estimator stays as it was."""
        before = dict(vars(self))
        try:
            fit = self._fit(X, y, sample_weight)
        except BaseException:
            self.__dict__ = before
            raise
        if self.fit_status_:
            warnings.warn(self._explain(fit), ConvergenceWarning, stacklevel=2)
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Fit:
        check_parameters(self, _declared_parameters(type(self)))  # type: ignore[arg-type]
        earlier = vars(self).get("model_") if self.warm_start else None
        for name in "n_features_in_", "feature_names_in_":
            vars(self).pop(name, None)
        X = check_samples(self, X, self.kernel, fitting=True)
        count = count_samples(X)
        weights = check_weights(sample_weight, count)
        kernel = Kernel(self.kernel, self._resolve_gamma(X, weights), float(self.coef0), int(self.degree))
        with (
            progress_bar(type(self).__name__, self.tol)
            if self.verbose
            else contextlib.nullcontext() as report
        ):
            settings = Settings(
                tol=float(self.tol),
                max_steps=None if self.max_iter == -1 else int(self.max_iter),
                max_seconds=self.max_time,
                shrinking=bool(self.shrinking),
                cache_megabytes=None if isinstance(self.cache_size, str) else self.cache_size,
                n_jobs=self.n_jobs,
                device=self.device,
                report=report,
            )
            fit = self._train(X, y, weights, kernel, settings, earlier)
        self.model_, self.kkt_gap_ = fit.model, float(fit.kkt_gap)
        self.fit_status_ = int(fit.stops != {Stop.CONVERGED} or not fit.kkt_gap <= self.tol)
        self.shape_fit_ = getattr(X, "shape", (count,))
        return fit

    def _train(
        self, X: Any, y: Any, weights: Vector, kernel: Kernel, settings: Settings, earlier: Model | None
    ) -> Fit:
        """Check y, solve, and set the attributes that only this kind of estimator has."""
        raise NotImplementedError

    def _resolve_gamma(self, X: Any, weights: Vector) -> float:
        if self.kernel not in USES_GAMMA:
            return 0.0
        if isinstance(self.gamma, str):
            return scale_gamma(X, weights) if self.gamma == "scale" else 1 / X.shape[1]
        return float(self.gamma)

    def _explain(self, fit: Fit) -> str:
        if Stop.MAX_TIME in fit.stops:
            cause = f"it reached max_time={self.max_time}. Raise that, or fit again with warm_start=True"
        elif Stop.MAX_ITER in fit.stops:
            cause = f"it reached max_iter={self.max_iter}. Raise that, or scale the data"
        elif np.isinf(fit.kkt_gap):
            cause = f"it found no margin, so the model means little. {self._likely_cause()}"
        elif Stop.STALLED in fit.stops and self.kernel not in BUILT_IN:
            cause = f"it stopped making progress. Check that the kernel is symmetric. {self._likely_cause()}"
        elif Stop.STALLED in fit.stops:
            cause = f"it stopped making progress. {self._likely_cause()}"
        else:
            cause = f"float64 rounding hides any further progress. {self._likely_cause()}"
        return f"Solver terminated early at a KKT gap of {fit.kkt_gap:.3g} (tol={self.tol:g}): {cause}."

    def _likely_cause(self) -> str:
        return "The scale of the data, gamma or C is probably too large for this tol: try StandardScaler"

    def _prepare(self, X: Any) -> tuple[Any, int]:
        """Checked rows to predict, and the threads to use."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return check_samples(self, X, self.model_.kernel.function, fitting=False), thread_count(self.n_jobs)

    @property
    def _predictor(self) -> Model:
        return on_device(self.model_, self.device)

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.positive_only = self.kernel == "chi2"
        return tags

    @property
    def gamma_(self) -> float:
        """The gamma that was used, or 0 for a kernel that has none."""
        return self.model_.kernel.gamma

    @property
    def support_(self) -> Array:
        return self.model_.support.astype(np.int32)

    @property
    def support_vectors_(self) -> Rows:
        return self.model_.support_vectors

    @property
    def n_support_(self) -> Array:
        return self.model_.class_sizes.astype(np.int32)

    @property
    def dual_coef_(self) -> Rows:
        model = self.model_
        if scipy.sparse.issparse(model.support_vectors) and not callable(model.kernel.function):
            return type(model.support_vectors)(model.coef)
        return model.coef.copy()

    @property
    def intercept_(self) -> Vector:
        return self.model_.intercept.copy()

    @property
    def coef_(self) -> Rows:
        """The weight of each feature, for the linear kernel."""
        if self.model_.kernel.function != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = self.model_.weights
        if not scipy.sparse.issparse(weights):
            return read_only(weights)
        weights = weights.sorted_indices()
        weights.data.flags.writeable = False
        return weights
