"""From scikit-learn's splitters and scorers to the trials of a study."""

import copy
import inspect
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import clone
from sklearn.metrics import check_scoring

from widemargin.arrays import Array, Vector
from widemargin.estimators.base import KernelMachine
from widemargin.estimators.splits import Split
from widemargin.kernels.custom import take_samples
from widemargin.training.fit import Fit
from widemargin.training.folds import make_fold
from widemargin.training.gamma import NamedGammas
from widemargin.training.study import Trial, default_score
from widemargin.training.trainer import Trainer


def transformed(transformer: Any, X: Any, y: Array, split: Split) -> Any:
    """The training rows and then the test rows, through a transformer that has seen only the former."""
    (train, test), transformer = split, clone(transformer)
    parts = (
        transformer.fit_transform(take_samples(X, train), y[train]),
        transformer.transform(take_samples(X, test)),
    )
    if any(map(scipy.sparse.issparse, parts)):
        return scipy.sparse.vstack([scipy.sparse.csr_array(part) for part in parts])
    return np.concatenate([np.asarray(part) for part in parts])


def trials_for(
    machine: KernelMachine,
    shared: tuple[Trainer, NamedGammas],
    targets: Array,
    weights: Vector,
    splits: Sequence[Split],
) -> list[Trial]:
    """`shared` is the trainer and the named gammas of the rows that the splits divide."""
    adjust = partial(machine._training_weights, targets)
    return [Trial(*shared, targets, make_fold(*split, weights, adjust), weights) for split in splits]


class Scoring:
    """Scores a fold's fit as scikit-learn would score the estimator that it stands for."""

    def __init__(self, machine: Any, scoring: Any, weighted: bool, groups: Array | None = None) -> None:
        self._machine, self._weighted, self._groups = machine, weighted, groups
        # scikit-learn's metrics take longer to check their arguments than a small fold takes to fit.
        usual = "accuracy" if hasattr(machine, "classes_") else "r2"
        is_usual = scoring is None or (isinstance(scoring, str) and scoring == usual)
        self._scorer: Any = None if is_usual else check_scoring(machine, scoring)

    def __call__(self, fit: Fit, trial: Trial, parameters: dict[str, Any]) -> dict[str, float]:
        machine, test = self._machine, trial.fold.test
        if self._scorer is None:
            scored = trial if self._weighted else trial._replace(sample_weights=np.ones(len(trial.targets)))
            return {"score": default_score(fit, scored, machine.tol, getattr(machine, "break_ties", False))}
        machine = copy.copy(machine)
        vars(machine).pop("feature_names_in_", None)
        vars(machine).update(parameters, n_jobs=1)
        if hasattr(fit.trainer.X, "shape") and len(fit.trainer.X.shape) == 2:
            machine.n_features_in_ = fit.trainer.X.shape[1]
        machine._adopt(fit, trial.targets, trial.sample_weights * (trial.fold.weights > 0), self._groups)
        truth = machine.classes_[trial.targets[test]] if hasattr(machine, "classes_") else trial.targets[test]
        extra = (
            {"sample_weight": trial.sample_weights[test]} if self._weighted and self._takes_weights() else {}
        )
        scores = self._scorer(machine, take_samples(fit.trainer.X, test), truth, **extra)
        return (
            {name: float(score) for name, score in scores.items()}
            if isinstance(scores, dict)
            else {"score": float(scores)}
        )

    def _takes_weights(self) -> bool:
        if hasattr(self._scorer, "get_metadata_routing"):
            return True
        return "sample_weight" in inspect.signature(self._scorer).parameters
