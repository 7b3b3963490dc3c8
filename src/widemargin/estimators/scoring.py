"""Scoring a fold's fit as scikit-learn would score the estimator that it stands for."""

import copy
import functools
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.utils import column_or_1d
from sklearn.utils.metadata_routing import get_routing_for_object

from widemargin.arrays import Vector
from widemargin.estimators.inputs import check_weights
from widemargin.estimators.translation import calibrated, calibrates, class_weights_of, set_fitted
from widemargin.kernels.samples import take_samples
from widemargin.model_selection import metrics
from widemargin.model_selection.folds import FoldData
from widemargin.model_selection.study import Scores, default_score
from widemargin.model_selection.target_units import TargetUnits
from widemargin.training.base import BaseFit
from widemargin.training.specification import class_factors


def is_several(scoring: Any) -> bool:
    return isinstance(scoring, list | tuple | set | dict)


def _declines_weights(scorer: Any) -> bool:
    """Whether the user has called `set_score_request(sample_weight=False)` on it."""
    request = getattr(get_routing_for_object(scorer), "score", None)
    return request is not None and request.requests.get("sample_weight") is False


def restore_units(machine: Any, units: TargetUnits) -> None:
    """Turn a fitted estimator of the targets' standard form into one of the targets."""
    if units != TargetUnits():
        machine.model_, machine.kkt_gap_ = units.restored(machine.model_), machine.kkt_gap_ * units.scale


class FoldScorer(ABC):
    """Scores a search's fits. A search takes one of these as its `scoring`, and wraps anything else in `Scoring`."""

    # The metrics that turned out to have no `sample_weight` argument.
    unweighted: frozenset[str] = frozenset()

    @abstractmethod
    def prepare(self, folds: Sequence[FoldData]) -> list[FoldData]:
        """The folds of one cross-validation, ready for `of_fold`."""

    @abstractmethod
    def of_fold(self, fit: BaseFit, fold: FoldData, parameters: dict[str, Any]) -> Scores:
        """Each metric's score, by name. Any thread may call it."""


class Scoring(FoldScorer):
    """Whatever scikit-learn takes as `scoring`. Scores come by name, and a single metric is called "score".

    `weighted` says whether sample weights count, and `by_class` whether class weights do in the default metric.
    """

    def __init__(self, machine: Any, scoring: Any, weighted: bool, by_class: bool) -> None:
        self._machine, self._weighted = machine, weighted
        # Few rows get every one of many labels right, so accuracy would hardly tell candidates apart.
        classifiers = "f1_micro" if getattr(machine, "multilabel_", False) else "accuracy"
        usual = classifiers if hasattr(machine, "classes_") else "r2"
        by_class &= scoring is None and usual == "accuracy"
        self._by_class = by_class and machine.class_weight is not None
        if is_several(scoring):
            check_scoring(machine, scoring)
            names = sorted(scoring) if isinstance(scoring, set) else scoring
            named = scoring if isinstance(scoring, dict) else {name: name for name in names}
        else:
            named = {"score": usual if scoring is None else scoring}
        self._scorers = {name: check_scoring(machine, metric) for name, metric in named.items()}
        # Computed here: scikit-learn's take longer to check their arguments than a small fold takes to fit, and
        # cannot pool folds.
        self._usual = {name for name, metric in named.items() if metric == usual}
        # A user's scorer may not be safe to call from two threads, and scikit-learn's edit the warning filters.
        self._lock = threading.Lock()

    def prepare(self, folds: Sequence[FoldData]) -> list[FoldData]:
        truths = [fold.units.standard(fold.targets[fold.test]) for fold in folds]
        weights = [fold.test_weights if self._weighted else np.ones(len(fold.test)) for fold in folds]
        if folds[0].trainer.scheme.is_classifier:
            factors = functools.partial(class_factors, class_weights_of(self._machine))
            found = metrics.for_classes(truths, weights, factors if self._by_class else None)
        else:
            found = metrics.for_quantities(truths, weights, folds[0].units.standard(folds[0].targets))
        return [fold._replace(metric=own) for fold, own in zip(folds, found, strict=True)]

    def of_fold(self, fit: BaseFit, fold: FoldData, parameters: dict[str, Any]) -> Scores:
        machine, test = self._machine, fold.test
        break_ties = getattr(machine, "break_ties", False)
        usual = {name: default_score(fit, fold, break_ties) for name in self._usual}
        if len(usual) == len(self._scorers):
            return {name: usual[name] for name in self._scorers}
        weights = fold.test_weights if self._weighted else None
        truth = machine.classes_[fold.targets[test]] if fit.trainer.scheme.n_classes else fold.targets[test]
        stand_in = self._stand_in(fit, fold, parameters)
        with self._lock:
            return self._scores((stand_in, take_samples(fit.trainer.data.X, test), truth), weights, usual)

    def of_model(self, model: Any, X: Any, y: Any, weights: Vector | None) -> Scores:
        """`model` is the fitted machine, or a pipeline that ends in it."""
        if self._by_class:
            weights = self._with_class_weights(y, weights)
        return self._scores((model, X, y), weights, {})

    def _with_class_weights(self, y: Any, weights: Vector | None) -> Vector:
        machine, y = self._machine, column_or_1d(y)
        weights = check_weights(weights, len(y))
        # A label that the model never saw is numbered after its classes.
        labels, codes = np.unique(y, return_inverse=True)
        numbers = {label: number for number, label in enumerate(machine.classes_.tolist())}
        codes = np.array([numbers.setdefault(label, len(numbers)) for label in labels.tolist()])[codes]
        factors = class_factors(class_weights_of(machine), np.bincount(codes, weights, len(numbers)))
        return weights * np.pad(factors, (0, len(numbers) - len(factors)), constant_values=1)[codes]

    def _scores(self, arguments: tuple[Any, ...], weights: Vector | None, known: Scores) -> Scores:
        scores: dict[str, Any] = {}
        for name in self._scorers:
            score = known[name] if name in known else self._call(name, arguments, weights)
            scores |= score if isinstance(score, Mapping) else {name: score}
        return {name: float(score) for name, score in scores.items()}

    def _call(self, name: str, arguments: tuple[Any, ...], weights: Vector | None) -> Any:
        scorer = self._scorers[name]
        if weights is not None and name not in self.unweighted and not _declines_weights(scorer):
            try:
                return scorer(*arguments, sample_weight=weights)
            except TypeError as error:
                # No public name tells whether the metric inside a scorer takes weights.
                if "unexpected keyword argument 'sample_weight'" not in str(error):
                    raise
                self.unweighted |= {name}
        return scorer(*arguments)

    def _stand_in(self, fit: BaseFit, fold: FoldData, parameters: dict[str, Any]) -> Any:
        """The estimator that a fit on the fold's rows would have given."""
        machine = copy.copy(self._machine)
        # A scorer is given plain rows and dense targets.
        for name in "feature_names_in_", "sparse_output_":
            vars(machine).pop(name, None)
        vars(machine).update(parameters, n_jobs=1)
        if getattr(fit.trainer.data.X, "ndim", 1) == 2:
            machine.n_features_in_ = fit.trainer.data.X.shape[1]
        set_fitted(machine, fit, fold.sample_weights)
        restore_units(machine, fold.units)
        if calibrates(machine):
            # Calibration takes five more fits, so it waits until a scorer asks for probabilities.
            pending, weights = copy.copy(machine), fold.sample_weights
            finish = functools.cache(lambda: set_fitted(pending, calibrated(pending, fit, weights), weights))

            def predict_proba(X: Any) -> Vector:
                finish()
                return pending.predict_proba(X)

            machine.predict_proba = predict_proba
        return machine
