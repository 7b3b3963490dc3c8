"""What all the estimators share: one `fit`, and the fitted attributes as views of one model."""

import contextlib
import functools
import inspect
import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from widemargin.arrays import Array, Rows, Vector
from widemargin.cluster.rows import spread_if_dask
from widemargin.cluster.trainers import make_trainer
from widemargin.compiled.threads import thread_count
from widemargin.device_model import on_device
from widemargin.docstrings import FIT, documented
from widemargin.estimators.inputs import check_samples, check_weights
from widemargin.estimators.parameters import check_parameters
from widemargin.estimators.progress import progress_bar
from widemargin.kernels.custom import count_samples
from widemargin.kernels.functions import USES_GAMMA, Kernel
from widemargin.kernels.operator import read_only
from widemargin.model import Model
from widemargin.solver.problem import Stop
from widemargin.training.diagnosis import fell_short, obstacle
from widemargin.training.fit import Fit, fit_model
from widemargin.training.formulations import Formulation
from widemargin.training.gamma import NamedGammas
from widemargin.training.trainer import Settings


@functools.cache
def _declared_parameters(cls: type) -> tuple[str, ...]:
    """Those of our own class. A user's subclass may add some, or fix some."""
    ours = next(
        base for base in cls.__mro__ if base.__module__.startswith("widemargin.") and "__init__" in vars(base)
    )
    return tuple(inspect.signature(ours).parameters)


@contextlib.contextmanager
def unchanged_on_failure(estimator: Any) -> Iterator[None]:
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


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

    @documented(FIT)
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. If that fails or is interrupted, the estimator stays as it was.

        Given a Dask array as X, it trains on the workers of the current client.
        """
        return self._fit(X, y, sample_weight, None)

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        with unchanged_on_failure(self), spread_if_dask(X) as X:
            earlier = vars(self).get("model_") if self.warm_start else None
            X, targets, weights, kernel, _ = self._set_up(X, y, sample_weight)
            groups = self._check_groups(groups, len(weights))
            training_weights = self._training_weights(targets, weights)
            formulation = self._formulation(targets, training_weights)
            bar = progress_bar(type(self).__name__, self.tol) if self.verbose else contextlib.nullcontext()
            with bar as report:
                trainer = make_trainer(
                    X, targets, kernel, self._settings(report), self._n_classes, self._n_fits
                )
                fit = fit_model(trainer, targets, training_weights, formulation, earlier)
                self._adopt(fit, targets, weights, groups)
        if self.fit_status_:
            warnings.warn(self._explain(fit), ConvergenceWarning, stacklevel=3)
        return self

    def _set_up(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Array, Vector, Kernel, NamedGammas]:
        """Check everything, and note what the inputs say: the features, and any classes."""
        check_parameters(self, _declared_parameters(type(self)))  # type: ignore[arg-type]
        for name in "n_features_in_", "feature_names_in_":
            vars(self).pop(name, None)
        X = check_samples(self, X, self.kernel, fitting=True)
        weights, gammas = check_weights(sample_weight, count_samples(X)), NamedGammas(X)
        gamma = gammas.resolve(self.gamma, weights) if self.kernel in USES_GAMMA else 0.0
        kernel = Kernel(self.kernel, gamma, float(self.coef0), int(self.degree))
        return X, self._targets(X, y, kernel), weights, kernel, gammas

    def _settings(self, report: Any = None) -> Settings:
        return Settings(
            tol=float(self.tol),
            max_steps=None if self.max_iter == -1 else int(self.max_iter),
            max_seconds=self.max_time,
            shrinking=bool(self.shrinking),
            cache_megabytes=None if isinstance(self.cache_size, str) else self.cache_size,
            n_jobs=self.n_jobs,
            device=self.device,
            report=report,
        )

    # What each kind of estimator fills in.

    @property
    def _n_classes(self) -> int:
        return 0

    @property
    def _n_fits(self) -> int:
        return 1

    def _targets(self, X: Any, y: Any, kernel: Kernel) -> Array:
        raise NotImplementedError

    def _check_groups(self, groups: Any, count: int) -> Array | None:
        return None

    def _training_weights(self, targets: Array, weights: Vector) -> Vector:
        return weights

    def _formulation(self, targets: Array, weights: Vector) -> Formulation:
        raise NotImplementedError

    def _adopt(self, fit: Fit, targets: Array, weights: Vector, groups: Array | None) -> None:
        """Set the fitted attributes."""
        self.model_, self.kkt_gap_ = fit.model, float(fit.kkt_gap)
        self.fit_status_ = int(fell_short(fit, self.tol))
        self.shape_fit_ = getattr(fit.trainer.X, "shape", (len(weights),))
        self.n_iter_: Any = int(fit.steps[0])

    def _explain(self, fit: Fit) -> str:
        if Stop.MAX_TIME in fit.stops:
            cause = f"it reached max_time={self.max_time}. Raise that, or fit again with warm_start=True"
        elif Stop.MAX_ITER in fit.stops:
            cause = f"it reached max_iter={self.max_iter}. Raise that, or scale the data"
        else:
            cause = f"{obstacle(fit, self.tol)} {self._likely_cause()}"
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
