"""SVC and NuSVC."""

from typing import Any

import numpy as np
from sklearn import svm
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from widemargin.arrays import Array, Vector
from widemargin.estimators.base import KernelMachine
from widemargin.estimators.inputs import check_targets
from widemargin.kernels.functions import Kernel
from widemargin.model import Model
from widemargin.training import formulations
from widemargin.training.fit import Fit, fit_classifier
from widemargin.training.trainer import Settings

# One against one solves a problem for each pair: twelve million at this limit.
MAX_CLASSES = 5000


class Classifier(KernelMachine):
    class_weight: Any
    decision_function_shape: str
    break_ties: bool
    probability: bool

    def _train(
        self, X: Any, y: Any, weights: Vector, kernel: Kernel, settings: Settings, earlier: Model | None
    ) -> Fit:
        if self.probability and self.probability != "deprecated":
            raise ValueError(
                "probability=True is not available yet. Use CalibratedClassifierCV(ensemble=False)."
            )
        labels = self._encode_classes(check_targets(self, y, len(weights)))
        self.class_weight_ = self._class_weights(np.bincount(labels, weights))
        weights = weights * self.class_weight_[labels]
        totals = np.bincount(labels, weights)
        if np.count_nonzero(totals) < 2:
            raise ValueError(
                "Fewer than two classes have a positive weight. Check sample_weight and class_weight."
            )
        formulation = self._formulation(totals)
        fit = fit_classifier(X, labels, len(totals), weights, kernel, formulation, settings, earlier)
        self.n_iter_ = np.minimum(fit.steps, 2**31 - 1).astype(np.int32)
        return fit

    def _formulation(self, class_totals: Array) -> formulations.Formulation:
        raise NotImplementedError

    def _encode_classes(self, y: Array) -> Array:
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

    def decision_function(self, X: Any) -> Vector:
        """For two classes, a value that is positive for `classes_[1]`. For more, see `decision_function_shape`."""
        X, threads = self._prepare(X)
        if len(self.classes_) == 2:
            return self._predictor.decision_values(X, threads)[:, 0]
        if self.decision_function_shape == "ovr":
            return self._predictor.class_scores(X, threads)
        return self._predictor.decision_values(X, threads)

    def predict(self, X: Any) -> Array:
        """The class of each row."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        X, threads = self._prepare(X)
        if self.break_ties and len(self.classes_) > 2:
            return self.classes_[self._predictor.class_scores(X, threads).argmax(axis=1)]
        return self.classes_[self._predictor.winners(X, threads)]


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

    def _formulation(self, class_totals: Array) -> formulations.Formulation:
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

    def _formulation(self, class_totals: Array) -> formulations.Formulation:
        lightest, heaviest = np.where(class_totals > 0, class_totals, np.inf).argmin(), class_totals.argmax()
        largest_nu = 2 * class_totals[lightest] / (class_totals[lightest] + class_totals[heaviest])
        if self.nu > largest_nu * (1 + 1e-14):
            small, large = self.classes_[[lightest, heaviest]].tolist()
            raise ValueError(
                f"The specified nu is infeasible: class {small!r} (weight {class_totals[lightest]:g}) against class "
                f"{large!r} (weight {class_totals[heaviest]:g}) allows nu up to {largest_nu:.6g}, not {self.nu}. "
                "Lower nu, or set class_weight='balanced'."
            )
        return formulations.NuSVC(float(self.nu))

    def _likely_cause(self) -> str:
        return (
            "Either the classes overlap too much to leave a margin at this nu (raise nu, or use SVC), "
            "or the scale of the data is too large"
        )
