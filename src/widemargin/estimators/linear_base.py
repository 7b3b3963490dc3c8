"""What LinearSVC and LinearSVR share: one `fit`, and their translation to and from training."""

import sys
import warnings
from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from widemargin.arrays import Vector
from widemargin.compiled.threads import thread_count
from widemargin.estimators import translation
from widemargin.estimators.base import unchanged_on_failure
from widemargin.estimators.inputs import check_samples
from widemargin.estimators.parameters import declared_parameters
from widemargin.estimators.progress import observers
from widemargin.kernels.functions import Kernel
from widemargin.linear.prediction import decision_values
from widemargin.linear.problem import LinearSolution
from widemargin.model.one_vs_one import OneVsOne
from widemargin.model.one_vs_rest import OneVsRest
from widemargin.model.scheme import Scheme
from widemargin.training.diagnosis import limit_reached
from widemargin.training.linear import LinearFit, LinearFormulation, LinearTrainer, fit_linear
from widemargin.training.specification import Specification, TrainingSet


class LinearMachine:
    """Comes before one of scikit-learn's classes in the bases, and replaces what it does through LIBLINEAR."""

    formulation_type = LinearFormulation
    coef_: Any
    intercept_: Any
    duality_gap_: float
    intercept_scaling: float
    tol: float
    verbose: Any
    max_iter: int
    max_time: float | None
    n_jobs: int | None
    warm_start: bool

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        vars(self).update({name: arguments[name] for name in declared_parameters(type(self))})  # type: ignore[arg-type]

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        with unchanged_on_failure(self):
            data, calibrates = (
                translation.training_set(self, X, y, sample_weight, groups),
                translation.calibrates(self),
            )
            with observers(type(self).__name__, self.tol, self.verbose, "duality gap") as shown:
                spec = translation.specification(self, data, **shown)
                trainer = LinearTrainer(spec, data, 1 + (calibrates or self.warm_start))
                if self.verbose:
                    print(trainer.describe(), file=sys.stderr)
                weights, earlier = spec.weighted(data.targets, data.weights), self._starts(trainer)
                fit = fit_linear(trainer, data.targets, weights, spec.formulation, earlier)
                fit = translation.calibrated(self, fit, data.weights) if calibrates else fit
            translation.set_fitted(self, fit, data.weights)
            # A warm start needs them too. They are as many as the rows, so other fits do not keep them.
            vars(self).pop("_multipliers", None)
            if self.warm_start:
                self._multipliers = np.array([solution.multipliers for solution in fit.solutions])
        if not fit.has_converged:
            warnings.warn(self._shortfall(fit), ConvergenceWarning, stacklevel=3)
        return self

    def _starts(self, trainer: LinearTrainer) -> list[LinearSolution] | None:
        if not self.warm_start or not hasattr(self, "coef_"):
            return None
        design, count = trainer.design, trainer.scheme.n_functions
        coef = self._dense_coef()
        if coef.shape != (count, design.width - 1):
            return None
        constant = trainer.spec.formulation.constant
        w = np.column_stack([coef, np.zeros(count) + (self.intercept_ / constant if constant else 0)])
        if not np.isfinite(w).all():
            return None
        kept: Any = getattr(self, "_multipliers", None)
        return list(
            map(LinearSolution, w, kept if np.shape(kept) == (count, design.count) else [None] * count)
        )

    def _shortfall(self, fit: LinearFit) -> str:
        rounding = "float64 rounding hides any further progress. Raise tol, or scale the data"
        cause = limit_reached(fit.stops, fit.trainer.spec.settings) or rounding
        return f"Solver terminated early at a duality gap of {self.duality_gap_:.3g} (tol={self.tol:g}): {cause}."

    def _dense_coef(self) -> Vector:
        """A row for each decision function. It is read afresh, since users may set it or sparsify it."""
        coef = self.coef_.toarray() if scipy.sparse.issparse(self.coef_) else self.coef_
        return np.atleast_2d(np.asarray(coef, np.float64))

    def _decision_values(self, X: Any) -> Vector:
        """A column for each decision function."""
        if "coef_" not in vars(self):
            check_is_fitted(self, "coef_")
        coef, X = self._dense_coef(), check_samples(self, X, None, fitting=False)
        if X.shape[1] != coef.shape[1]:
            raise ValueError(f"X has {X.shape[1]} features, but coef_ has {coef.shape[1]}.")
        values = decision_values(X, coef.T, np.zeros(len(coef)) + self.intercept_, thread_count(self.n_jobs))
        if not np.isfinite(values).all():
            raise ValueError(
                "The decision values overflow float64. Scale these rows as the training rows were."
            )
        return values


@translation.specification.register(LinearMachine)
def _specification(estimator: Any, data: TrainingSet, **observers: Any) -> Specification:
    if data.targets.ndim == 2:
        name = type(estimator).__name__
        raise ValueError(
            f"y should be a 1d array, but has shape {data.targets.shape}. Use MultiOutputRegressor({name}())."
        )
    count, class_weights = (
        0 if data.classes is None else len(data.classes),
        translation.class_weights_of(estimator),
    )
    constant = float(estimator.intercept_scaling) if estimator.fit_intercept else 0.0
    terms = (
        float(estimator.C),
        estimator.loss.startswith("squared"),
        constant,
        float(getattr(estimator, "epsilon", 0)),
    )
    settings = translation.settings_of(estimator, **observers)
    if count > 2:
        formulation = LinearFormulation(*terms, class_weights)
        spec = Specification(formulation, Kernel("linear"), OneVsRest(count), None, settings)
    else:
        scheme = OneVsOne(2) if count else Scheme()
        spec = Specification(LinearFormulation(*terms), Kernel("linear"), scheme, class_weights, settings)
    if count and np.count_nonzero(np.bincount(data.targets, spec.weighted(data.targets, data.weights))) < 2:
        raise ValueError(translation.WORDING.too_few_classes)
    return spec


@translation.set_fitted.register(LinearMachine)
def _set_fitted(estimator: Any, fit: LinearFit, sample_weights: Vector) -> None:
    estimator.coef_ = fit.coef.T if fit.trainer.scheme.is_classifier else fit.coef[:, 0]
    estimator.intercept_ = fit.intercept if estimator.fit_intercept else 0.0
    estimator.n_iter_ = max(solution.iterations for solution in fit.solutions)
    estimator.duality_gap_ = max(solution.gap for solution in fit.solutions)
    if fit.trainer.scheme.is_classifier:
        estimator.probA_, estimator.probB_ = np.empty((2, 0)) if fit.sigmoids is None else fit.sigmoids
