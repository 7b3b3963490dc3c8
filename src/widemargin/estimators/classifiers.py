"""SVC and NuSVC."""

import dataclasses
import warnings
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from widemargin.arrays import Array, Vector
from widemargin.cluster.prediction import lazy_for_dask
from widemargin.estimators.base import KernelMachine
from widemargin.estimators.inputs import check_targets
from widemargin.estimators.splits import calibration_splits, check_groups
from widemargin.kernels.custom import count_samples
from widemargin.kernels.functions import Kernel
from widemargin.solver.problem import Stop
from widemargin.training import formulations
from widemargin.training.calibration import calibrate
from widemargin.training.diagnosis import MAX_CLASSES, check_nu
from widemargin.training.fit import Fit
from widemargin.training.folds import make_fold


class Classifier(KernelMachine):
    # With metadata routing on, groups that are meant for a splitter must pass by, as they do scikit-learn's SVC.
    __metadata_request__fit: ClassVar = {"groups": False}

    class_weight: Any
    decision_function_shape: str
    break_ties: bool
    probability: Any
    cv: Any
    random_state: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model. If that fails or is interrupted, the estimator stays as it was.

        With `probability=True`, rows with the same value in `groups` stay in one calibration fold.
        """
        return self._fit(X, y, sample_weight, groups)

    @property
    def _n_classes(self) -> int:
        return len(self.classes_)

    @property
    def _calibrates(self) -> bool:
        return bool(self.probability) and self.probability != "deprecated"

    @property
    def _n_fits(self) -> int:
        return 4 if self._calibrates else 1

    def _check_groups(self, groups: Any, count: int) -> Array | None:
        if groups is not None and not self._calibrates:
            raise ValueError("groups divide the rows for calibration, so they need probability=True.")
        return check_groups(groups, count)

    def _training_weights(self, targets: Array, weights: Vector) -> Vector:
        if self.class_weight is None:
            return weights
        return weights * self._class_weights(np.bincount(targets, weights, self._n_classes))[targets]

    def _class_totals(self, targets: Array, weights: Vector) -> Array:
        totals = np.bincount(targets, weights, self._n_classes)
        if np.count_nonzero(totals) < 2:
            raise ValueError(
                "Fewer than two classes have a positive weight. Check sample_weight and class_weight."
            )
        return totals

    def _adopt(self, fit: Fit, targets: Array, weights: Vector, groups: Array | None) -> None:
        super()._adopt(fit, targets, weights, groups)
        self.class_weight_ = self._class_weights(np.bincount(targets, weights, self._n_classes))
        self.n_iter_ = np.minimum(fit.steps, 2**31 - 1).astype(np.int32)
        if self._calibrates:
            self._calibrate(fit, targets, weights * (self.class_weight_[targets] > 0), groups)

    def _calibrate(self, fit: Fit, targets: Array, weights: Vector, groups: Array | None) -> None:
        splits = calibration_splits(self.cv, self.random_state, targets, weights, groups)
        folds = [make_fold(*split, weights, partial(self._training_weights, targets)) for split in splits]
        stops: set[Stop] = set()
        sigmoids = calibrate(fit, targets, weights, folds, self.tol, lambda fold: stops.update(fold.stops))
        self.model_ = dataclasses.replace(self.model_, sigmoids=sigmoids)
        # A fold starts from the whole model, so one that is cut short still knows its held-out rows.
        if stops & {Stop.MAX_TIME, Stop.MAX_ITER} and not self.fit_status_:
            message = "Calibration reached max_time or max_iter, so the probabilities may be overconfident."
            warnings.warn(message, ConvergenceWarning, stacklevel=5)

    def _targets(self, X: Any, y: Any, kernel: Kernel) -> Array:
        y = check_targets(self, y, count_samples(X))
        if y.dtype.kind not in "iubU" and not (y.dtype.kind == "f" and (y == np.rint(y)).all()):
            check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError(
                f"The number of classes has to be greater than one; got {len(self.classes_)} class."
            )
        if len(self.classes_) > MAX_CLASSES:
            raise ValueError(
                f"y has {len(self.classes_):,} distinct labels, and the limit is {MAX_CLASSES:,} classes. "
                "If it is a quantity, this is a regression: use SVR."
            )
        return np.searchsorted(self.classes_, y)

    def _class_weights(self, totals: Array) -> Vector:
        if self.class_weight is None:
            return np.ones(len(totals))
        if self.class_weight == "balanced":
            even_share = totals.sum() / np.count_nonzero(totals)
            return np.divide(even_share, totals, out=np.ones(len(totals)), where=totals > 0)
        weights = compute_class_weight(self.class_weight, classes=self.classes_, y=self.classes_)
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise ValueError(f"class_weight must be finite and not negative. Got {self.class_weight}.")
        return weights

    @lazy_for_dask
    def decision_function(self, X: Any) -> Vector:
        """For two classes, a value that is positive for `classes_[1]`. For more, see `decision_function_shape`."""
        X, threads = self._prepare(X)
        if len(self.classes_) == 2:
            return self._predictor.decision_values(X, threads)[:, 0]
        if self.decision_function_shape == "ovr":
            return self._predictor.class_scores(X, threads)
        return self._predictor.decision_values(X, threads)

    @lazy_for_dask
    def predict(self, X: Any) -> Array:
        """The class of each row."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        X, threads = self._prepare(X)
        if self.break_ties and len(self.classes_) > 2:
            return self.classes_[self._predictor.class_scores(X, threads).argmax(axis=1)]
        return self._predictor.predictions(X, self.classes_, threads)

    @available_if(lambda self: self._calibrates)
    @lazy_for_dask
    def predict_proba(self, X: Any) -> Vector:
        """A column for each of `classes_`. The likeliest class need not be the one that `predict` gives."""
        X, threads = self._prepare(X)
        if self.model_.sigmoids is None:
            raise NotFittedError("predict_proba is not available when fitted with probability=False")
        return self._predictor.probabilities(X, threads)

    @available_if(lambda self: self._calibrates)
    @lazy_for_dask
    def predict_log_proba(self, X: Any) -> Vector:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @property
    def probA_(self) -> Vector:
        """The slope of each pair's sigmoid, as LIBSVM defines it. Empty without probabilities."""
        return np.empty(0) if self.model_.sigmoids is None else self.model_.sigmoids[0].copy()

    @property
    def probB_(self) -> Vector:
        """The offset of each pair's sigmoid."""
        return np.empty(0) if self.model_.sigmoids is None else self.model_.sigmoids[1].copy()


class SVC(Classifier, svm.SVC):
    """Support vector classification, in which C is the cost of a row on the wrong side of the margin.

    Takes the parameters of scikit-learn's class, and also `n_jobs` (threads; by default every core), `max_time`
    (seconds), `warm_start` and `device`. After `fit`, `kkt_gap_` is the checked distance from optimality.
    """

    def __init__(
        self,
        *,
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
        probability: bool = False,
        cv: Any = None,
        class_weight: dict[Any, float] | str | None = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        device: str = "cpu",
    ) -> None:
        self._keep_parameters(locals())

    def _formulation(self, targets: Array, weights: Vector) -> formulations.Formulation:
        self._class_totals(targets, weights)
        return formulations.CSVC(float(self.C))


class NuSVC(Classifier, svm.NuSVC):
    """Support vector classification, in which nu is the largest share of rows on the wrong side of the margin.

    Takes the parameters of scikit-learn's class, and also `n_jobs` (threads; by default every core), `max_time`
    (seconds), `warm_start` and `device`. After `fit`, `kkt_gap_` is the checked distance from optimality.
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        probability: bool = False,
        cv: Any = None,
        class_weight: dict[Any, float] | str | None = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        device: str = "cpu",
    ) -> None:
        self._keep_parameters(locals())

    def _formulation(self, targets: Array, weights: Vector) -> formulations.Formulation:
        advice = "Lower nu, or set class_weight='balanced'."
        check_nu(self.nu, self.classes_, self._class_totals(targets, weights), advice)
        return formulations.NuSVC(float(self.nu))

    def _likely_cause(self) -> str:
        return (
            "Either the classes overlap too much to leave a margin at this nu (raise nu, or use SVC), "
            "or the scale of the data is too large"
        )
