"""Scoring a fold's fit as scikit-learn would score the estimator that it stands for."""

import copy
import functools
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.utils import column_or_1d
from sklearn.utils.metadata_routing import get_routing_for_object

from widemargin.arrays import Vector
from widemargin.estimators.inputs import check_weights
from widemargin.kernels.custom import take_samples
from widemargin.training import marking
from widemargin.training.fit import Fit
from widemargin.training.study import Trial, default_score
from widemargin.training.target_units import TargetUnits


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


class Scoring:
    """Whatever scikit-learn takes as `scoring`. Scores come by name, and a single metric is called "score".

    `weighted` says whether sample weights count, and `by_class` whether class weights do in the default metric.
    """

    def __init__(self, machine: Any, scoring: Any, weighted: bool, by_class: bool) -> None:
        self._machine, self._weighted = machine, weighted
        self._by_class = by_class and scoring is None and getattr(machine, "class_weight", None) is not None
        usual = "accuracy" if hasattr(machine, "classes_") else "r2"
        if is_several(scoring):
            check_scoring(machine, scoring)
            names = sorted(scoring) if isinstance(scoring, set) else scoring
            metrics = scoring if isinstance(scoring, dict) else {name: name for name in names}
        else:
            metrics = {"score": usual if scoring is None else scoring}
        self._scorers = {name: check_scoring(machine, metric) for name, metric in metrics.items()}
        # Computed here: scikit-learn's take longer to check their arguments than a small fold takes to fit, and
        # cannot pool folds.
        self._usual = {name for name, metric in metrics.items() if metric == usual}
        # The metrics that turned out to have no `sample_weight` argument.
        self.unweighted: set[str] = set()
        # A user's scorer may not be safe to call from two threads, and scikit-learn's edit the warning filters.
        self._turn = threading.Lock()

    def marked(self, trials: Sequence[Trial]) -> list[Trial]:
        """The folds of one cross-validation, ready for `of_fold`."""
        truths = [trial.units.standard(trial.targets[trial.fold.test]) for trial in trials]
        weights = [
            trial.sample_weights[trial.fold.test] if self._weighted else np.ones(len(trial.fold.test))
            for trial in trials
        ]
        if trials[0].trainer.n_classes:
            class_weights = self._machine._class_weights if self._by_class else None
            markings = marking.for_classes(truths, weights, class_weights)
        else:
            markings = marking.for_quantities(truths, weights, trials[0].units.standard(trials[0].targets))
        return [trial._replace(marking=own) for trial, own in zip(trials, markings, strict=True)]

    def of_fold(self, fit: Fit, trial: Trial, parameters: dict[str, Any]) -> dict[str, float]:
        machine, test = self._machine, trial.fold.test
        usual = {
            name: default_score(fit, trial, getattr(machine, "break_ties", False)) for name in self._usual
        }
        if len(usual) == len(self._scorers):
            return {name: usual[name] for name in self._scorers}
        weights = trial.sample_weights[test] if self._weighted else None
        truth = machine.classes_[trial.targets[test]] if hasattr(machine, "classes_") else trial.targets[test]
        stand_in = self._stand_in(fit, trial, parameters)
        with self._turn:
            return self._scores((stand_in, take_samples(fit.trainer.X, test), truth), weights, usual)

    def of_model(self, model: Any, X: Any, y: Any, weights: Vector | None) -> dict[str, float]:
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
        factors = machine._class_weights(np.bincount(codes, weights, len(numbers)))
        return weights * np.pad(factors, (0, len(numbers) - len(factors)), constant_values=1)[codes]

    def _scores(
        self, arguments: tuple[Any, ...], weights: Vector | None, known: dict[str, float]
    ) -> dict[str, float]:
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
                self.unweighted.add(name)
        return scorer(*arguments)

    def _stand_in(self, fit: Fit, trial: Trial, parameters: dict[str, Any]) -> Any:
        """The estimator that a fit on the fold's rows would have given."""
        machine = copy.copy(self._machine)
        vars(machine).pop("feature_names_in_", None)
        vars(machine).update(parameters, n_jobs=1)
        if getattr(fit.trainer.X, "ndim", 1) == 2:
            machine.n_features_in_ = fit.trainer.X.shape[1]
        adopted = fit, trial.targets, trial.fold.sample_weights, trial.groups
        if not getattr(machine, "_calibrates", False):
            machine._adopt(*adopted)
            restore_units(machine, trial.units)
            return machine

        # Calibration takes five more fits, so it waits until a scorer asks for probabilities.
        pending = copy.copy(machine)
        calibrate = functools.cache(lambda: pending._adopt(*adopted))

        def predict_proba(X: Any) -> np.ndarray:
            calibrate()
            return pending.predict_proba(X)

        machine.probability = False
        machine._adopt(*adopted)
        machine.probability, machine.predict_proba = True, predict_proba
        return machine
