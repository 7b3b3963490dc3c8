"""Scoring a fold's fit as scikit-learn would score the estimator that it stands for."""

import copy
import functools
import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import get_routing_for_object

from widemargin.arrays import Vector
from widemargin.kernels.custom import take_samples
from widemargin.training.fit import Fit
from widemargin.training.study import Trial, default_score


def is_several(scoring: Any) -> bool:
    return isinstance(scoring, list | tuple | set | dict)


def _declines_weights(scorer: Any) -> bool:
    """Whether the user has called `set_score_request(sample_weight=False)` on it."""
    request = getattr(get_routing_for_object(scorer), "score", None)
    return request is not None and request.requests.get("sample_weight") is False


class Scoring:
    """Whatever scikit-learn takes as `scoring`. Scores come by name, and a single metric is called "score"."""

    def __init__(self, machine: Any, scoring: Any, weighted: bool) -> None:
        self._machine, self._weighted = machine, weighted
        # scikit-learn's metrics take longer to check their arguments than a small fold takes to fit.
        usual = "accuracy" if hasattr(machine, "classes_") else "r2"
        self._is_usual = scoring is None or (isinstance(scoring, str) and scoring == usual)
        if is_several(scoring):
            check_scoring(machine, scoring)
            names = sorted(scoring) if isinstance(scoring, set) else scoring
            metrics = scoring if isinstance(scoring, dict) else {name: name for name in names}
        else:
            metrics = {"score": usual if scoring is None else scoring}
        self._scorers = {name: check_scoring(machine, metric) for name, metric in metrics.items()}
        # The metrics that turned out to have no `sample_weight` argument.
        self.unweighted: set[str] = set()
        # A user's scorer may not be safe to call from two threads, and scikit-learn's edit the warning filters.
        self._turn = threading.Lock()

    def of_fold(self, fit: Fit, trial: Trial, parameters: dict[str, Any]) -> dict[str, float]:
        machine, test = self._machine, trial.fold.test
        weights = trial.sample_weights[test] if self._weighted else None
        if self._is_usual:
            break_ties = getattr(machine, "break_ties", False)
            return {"score": default_score(fit, trial, weights, machine.tol, break_ties)}
        truth = machine.classes_[trial.targets[test]] if hasattr(machine, "classes_") else trial.targets[test]
        stand_in = self._stand_in(fit, trial, parameters)
        with self._turn:
            return self.of_model(stand_in, take_samples(fit.trainer.X, test), truth, weights)

    def of_model(self, model: Any, X: Any, y: Any, weights: Vector | None) -> dict[str, float]:
        scores: dict[str, Any] = {}
        for name in self._scorers:
            score = self._call(name, (model, X, y), weights)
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
