"""What all the estimators share: one `fit`, and the fitted attributes as views of one model."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from widemargin.arrays import Array, Rows, Vector, read_only
from widemargin.cluster.executor import distributed_if_dask
from widemargin.compiled.threads import thread_count
from widemargin.docstrings import documented
from widemargin.estimators import translation
from widemargin.estimators.inputs import check_samples
from widemargin.estimators.parameters import declared_parameters
from widemargin.estimators.progress import observers
from widemargin.model import Model
from widemargin.model.predictor import Predictor, predictor_for
from widemargin.model.record import RECORD_VERSION, from_record, to_record, version_of
from widemargin.model_selection.calibration import CALIBRATED_FITS
from widemargin.training.diagnosis import shortfall
from widemargin.training.fit import train
from widemargin.training.formulations import Formulation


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

    formulation_type: ClassVar[type[Formulation]]
    model_: Model
    kernel: Any
    tol: float
    verbose: Any
    n_jobs: int | None
    warm_start: bool
    device: str

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        # scikit-learn's constructor also sets the attributes that its other classes take as parameters.
        super().__init__()
        vars(self).update({name: arguments[name] for name in declared_parameters(type(self))})  # type: ignore[arg-type]

    @documented("FITTED", "FIT")
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. If that fails or is interrupted, the estimator stays as it was.

        Given a Dask array as X, it trains on the workers of the current client.
        """
        return self._fit(X, y, sample_weight, None)

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        with unchanged_on_failure(self), distributed_if_dask(X) as X:
            earlier = vars(self).get("model_") if self.warm_start else None
            data = translation.training_set(self, X, y, sample_weight, groups)
            calibrates = translation.calibrates(self)
            with observers(type(self).__name__, self.tol, self.verbose) as shown:
                spec = translation.specification(self, data, **shown)
                fit = train(spec, data, earlier, CALIBRATED_FITS if calibrates else 1)
                fit = translation.calibrated(self, fit, data.weights) if calibrates else fit
                translation.set_fitted(self, fit, data.weights)
        if not fit.has_converged:
            warnings.warn(shortfall(fit, translation.WORDING), ConvergenceWarning, stacklevel=3)
        return self

    def _prepare(self, X: Any) -> tuple[Predictor, Any, int]:
        """The predictor, checked rows to predict, and the threads to use."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        X = check_samples(self, X, self.model_.kernel.function, fitting=False)
        return predictor_for(self.model_, self.device), X, thread_count(self.n_jobs)

    def __getstate__(self) -> dict[str, Any]:
        # The record that a model file holds. A pickle then names no class of ours but the estimator's own.
        state = dict(super().__getstate__())  # type: ignore[call-overload]
        if "model_" in state:
            state["model_"] = version_of(record := to_record(self.model_)), record
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if isinstance(stored := state.get("model_"), tuple):
            if (version := stored[0]) > RECORD_VERSION:
                raise ValueError(f"A newer widemargin pickled this (format version {version}): upgrade it.")
            state = state | {"model_": from_record(stored[1])}
        super().__setstate__(state)  # type: ignore[misc]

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
        if scipy.sparse.issparse(model.support_vectors) and not model.kernel.is_callable:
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
        weights = predictor_for(self.model_, self.device).weights()
        if not scipy.sparse.issparse(weights):
            return read_only(weights)
        weights = weights.sorted_indices()
        weights.data.flags.writeable = False
        return weights
