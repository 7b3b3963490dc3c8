"""From an estimator and its inputs to a specification and a training set, and from a fit back to its attributes.

Plain fits, searches and the permutation test all go through these. `linear.py` adds the linear models' versions.
"""

import warnings
from functools import partial, singledispatch
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.class_weight import compute_class_weight

from widemargin.arrays import Vector
from widemargin.cluster.rows import DistributedRows
from widemargin.compiled.threads import thread_count
from widemargin.estimators.inputs import check_labels, check_samples, check_targets, check_weights
from widemargin.estimators.parameters import check_parameters, declared_parameters
from widemargin.estimators.splits import calibration_splits, check_groups
from widemargin.execution.executor import Settings
from widemargin.kernels.functions import USES_GAMMA, Kernel
from widemargin.kernels.samples import count_samples, kernel_diagonal
from widemargin.model.one_vs_one import OneVsOne
from widemargin.model.one_vs_rest import MultiLabel, OneVsRest
from widemargin.model.predictor import predictor_for
from widemargin.model.scheme import Scheme
from widemargin.model_selection.calibration import AnyFit, calibrate
from widemargin.solver.problem import Stop
from widemargin.training.detectors import OneClass
from widemargin.training.diagnosis import Wording, check_problem
from widemargin.training.specification import ClassWeights, Specification, TrainingSet, class_factors

WORDING = Wording(
    too_few_classes="Fewer than two classes have a positive weight. Check sample_weight and class_weight.",
    too_many_classes="y has {count:,} distinct labels, and the limit is {limit:,} classes. "
    "If it is a quantity, this is a regression: use SVR.",
    lower_nu="Lower nu, or set class_weight='balanced'.",
    stopped="Solver terminated early at a KKT gap of {gap:.3g} (tol={tol:g}): {cause}.",
    rescale="The scale of the data, gamma or C is probably too large for this tol: try StandardScaler",
    raise_nu="Either the classes overlap too much to leave a margin at this nu (raise nu, or use SVC), "
    "or the scale of the data is too large",
)


def calibrates(estimator: Any) -> bool:
    probability = getattr(estimator, "probability", False)
    return bool(probability) and probability != "deprecated"


def refuse_unused_groups(classifier: Any, groups: Any) -> None:
    if groups is not None and not calibrates(classifier):
        raise ValueError("groups divide the rows for calibration, so they need probability=True.")


def kernel_of(estimator: Any) -> Any:
    """None for a linear model."""
    return getattr(estimator, "kernel", None)


def training_set(
    estimator: Any, X: Any, y: Any, sample_weight: Any, groups: Any, is_raw: bool = False
) -> TrainingSet:
    """Check the parameters and the inputs, and note the features and any classes in the estimator.

    X that `is_raw` is on its way to a transformer, and may be anything.
    """
    check_parameters(estimator, declared_parameters(estimator.__class__))
    for name in "n_features_in_", "feature_names_in_", "multilabel_", "sparse_output_":
        vars(estimator).pop(name, None)
    X = X if is_raw else check_samples(estimator, X, kernel_of(estimator), fitting=True)
    if isinstance(X, DistributedRows) and calibrates(estimator):
        raise ValueError(
            "probability=True cannot be fitted on a Dask array. Fit without it, "
            "and calibrate on held-out rows with CalibratedClassifierCV(FrozenEstimator(model))."
        )
    weights, targets, classes = check_weights(sample_weight, count := count_samples(X)), None, None
    if isinstance(estimator, ClassifierMixin):
        classes, targets = check_labels(estimator, y, count)
        estimator.classes_ = classes
        if targets.ndim == 2:
            estimator.multilabel_, estimator.sparse_output_ = True, scipy.sparse.issparse(y)
    elif not issubclass(estimator.formulation_type, OneClass):
        targets = check_targets(estimator, y, count, np.float64)
    return TrainingSet(X, targets, weights, classes, check_groups(groups, count))


def class_weights_of(estimator: Any) -> ClassWeights:
    """With many labels, the classes are those of each label's own problem: 0 and 1."""
    if not isinstance(given := getattr(estimator, "class_weight", None), dict):
        return given
    is_multilabel = getattr(estimator, "multilabel_", False)
    if is_multilabel and not (given.keys() <= {0, 1} and all(given.values())):
        raise ValueError(
            "With a multi-label y, class_weight gives positive factors for the rows that lack a label and those "
            f"that have it, such as {{0: 1, 1: 5}}. Got {given}."
        )
    classes = np.arange(2) if is_multilabel else estimator.classes_
    weights = compute_class_weight(given, classes=classes, y=classes)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"class_weight must be finite and not negative. Got {given}.")
    return weights


def _scheme_for(estimator: Any, data: TrainingSet) -> Scheme:
    if data.targets is not None and data.targets.ndim == 2:
        return (Scheme if data.classes is None else MultiLabel)(data.targets.shape[1])
    if data.classes is None:
        return Scheme()
    count = len(data.classes)
    return OneVsRest(count) if estimator.multi_class == "ovr" and count > 2 else OneVsOne(count)


def settings_of(estimator: Any, **others: Any) -> Settings:
    """From the parameters that every estimator has."""
    max_steps = None if estimator.max_iter == -1 else int(estimator.max_iter)
    return Settings(float(estimator.tol), max_steps, estimator.max_time, n_jobs=estimator.n_jobs, **others)


@singledispatch
def specification(estimator: Any, data: TrainingSet, **observers: Any) -> Specification:
    """One that can be fitted to the data. The `observers` are `Settings`'s."""
    gamma = data.gammas.resolve(estimator.gamma, data.weights) if estimator.kernel in USES_GAMMA else 0.0
    megabytes = None if isinstance(estimator.cache_size, str) else estimator.cache_size
    own = {"shrinking": bool(estimator.shrinking), "cache_megabytes": megabytes, "device": estimator.device}
    settings = settings_of(estimator, **own, **observers)
    scheme = _scheme_for(estimator, data)
    class_weights = class_weights_of(estimator) if scheme.is_classifier else None
    # Balancing the classes would leave one against the rest as lopsided as there are classes.
    by_side = isinstance(scheme, MultiLabel) or (scheme.shares_rows and isinstance(class_weights, str))
    spec = Specification(
        estimator.formulation_type.of(estimator),
        Kernel(estimator.kernel, gamma, float(estimator.coef0), int(estimator.degree)),
        scheme,
        None if by_side else class_weights,
        settings,
        class_weights if by_side else None,
    )
    weights = spec.weighted(data.targets, data.weights)
    check_problem(spec.formulation, data.classes, data.targets, weights, WORDING)
    return spec


def calibrated(estimator: Any, fit: AnyFit, sample_weights: Vector) -> AnyFit:
    groups = fit.trainer.data.groups
    split = partial(calibration_splits, estimator.cv, estimator.random_state, fit.targets, groups)
    fit, stops = calibrate(fit, sample_weights, split)
    # A fold starts from the whole model, so one that is cut short still knows its held-out rows.
    if stops & {Stop.MAX_TIME, Stop.MAX_ITER} and fit.has_converged:
        message = "Calibration reached max_time or max_iter, so the probabilities may be overconfident."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    return fit


@singledispatch
def set_fitted(estimator: Any, fit: Any, sample_weights: Vector) -> None:
    model, steps, spec = fit.model, fit.functions.table["steps"], fit.trainer.spec
    estimator.model_, estimator.kkt_gap_ = model, fit.kkt_gap
    estimator.fit_status_ = int(not fit.has_converged)
    estimator.shape_fit_ = getattr(fit.trainer.data.X, "shape", (len(sample_weights),))
    is_array = spec.scheme.is_classifier or len(steps) > 1
    estimator.n_iter_ = np.minimum(steps, 2**31 - 1).astype(np.int32) if is_array else int(steps[0])
    if (sides := spec.side_factors(fit.targets, sample_weights)) is not None:
        estimator.class_weight_ = sides.copy()
    elif isinstance(spec.scheme, MultiLabel):
        estimator.class_weight_ = np.ones((len(steps), 2))
    elif spec.scheme.is_classifier:
        totals = np.bincount(fit.targets, sample_weights, spec.scheme.n_classes)
        estimator.class_weight_ = class_factors(spec.class_weights, totals)
    if model.sphere:
        # Averaged with the centre's coefficients, 2 K @ coef is twice the centre's squared norm.
        vectors, predictor = model.support_vectors, predictor_for(model, estimator.device)
        sums = predictor.decision_values(vectors, thread_count(estimator.n_jobs))[:, 0] - model.intercept[0]
        squared_centre = (model.coef[0] * (sums + kernel_diagonal(model.kernel, vectors))).sum() / 2
        estimator.radius_ = float(np.sqrt(max(model.intercept[0] + squared_centre, 0)))
