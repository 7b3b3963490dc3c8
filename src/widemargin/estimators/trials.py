"""From a search's data and `cv` to the trials of a study."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import clone
from sklearn.utils import indexable

from widemargin.arrays import Array, Vector
from widemargin.cluster.trainers import make_trainer
from widemargin.estimators.inputs import check_samples, check_weights, refuse_masked
from widemargin.estimators.splits import Split, check_groups, default_folds, search_splits
from widemargin.kernels.custom import count_samples, take_samples
from widemargin.kernels.functions import USES_GAMMA, Kernel
from widemargin.sparse_input import checked_if_sparse
from widemargin.training import memory
from widemargin.training.automatic import Choices, largest_gamma
from widemargin.training.folds import make_fold
from widemargin.training.gamma import NamedGammas
from widemargin.training.study import Trial
from widemargin.training.target_units import TargetUnits
from widemargin.training.trainer import Settings, Trainer

# About how many cells the automatic search tries on all the rows.
_AUTOMATIC_CELLS = 8


def trials_on(
    machine: Any,
    trainer: Trainer,
    gammas: NamedGammas,
    targets: Array,
    weights: Vector,
    splits: Sequence[Split],
    groups: Array | None,
) -> list[Trial]:
    """A trial for each split of the trainer's rows. Class weights come from each one's training rows."""
    adjust = partial(machine._training_weights, targets)
    folds = (make_fold(*split, weights, adjust) for split in splits)
    return [Trial(trainer, gammas, targets, fold, weights, groups) for fold in folds]


def _transformed(transformer: Any, X: Any, y: Array, split: Split) -> Any:
    """The training rows and then the test rows, through a transformer that has seen only the former."""
    (train, test), transformer = split, clone(transformer)
    parts = [transformer.fit_transform(take_samples(X, train), y[train])]
    parts.append(transformer.transform(take_samples(X, test)))
    if any(map(scipy.sparse.issparse, parts)):
        return scipy.sparse.vstack([scipy.sparse.csr_array(part) for part in parts])
    return np.concatenate([np.asarray(part) for part in parts])


@dataclasses.dataclass
class Design:
    """What a search will try, and how. `machine` is the unfitted estimator that each fold's fit stands for."""

    machine: Any
    choices: Choices
    cv: Any
    transformer: Any
    scoring: Any

    def trials(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> list[Trial]:
        """Check the data, and leave its classes and the tolerance to use in `machine`."""
        machine = self.machine
        if self.transformer is None:
            X, targets, weights, *_ = machine._set_up(X, y, sample_weight)
        else:
            refuse_masked("X", X)
            [X] = indexable(checked_if_sparse(X))
            targets, weights = machine._targets(X, y, None), check_weights(sample_weight, count_samples(X))
        machine._formulation(targets, machine._training_weights(targets, weights))
        classifier, groups = bool(machine._n_classes), check_groups(groups, len(targets))
        units = TargetUnits() if classifier else TargetUnits.of(targets[weights > 0])
        machine.tol *= units.tol_factor
        settings = dataclasses.replace(machine._settings(), tol=machine.tol / units.scale)
        y = machine.classes_[targets] if classifier else targets
        cv = default_folds(y, groups, classifier, self.scoring) if self.cv is None else self.cv
        splits = search_splits(cv, X, y, groups, classifier)
        if self.transformer is None:
            return self._sharing(X, targets, weights, groups, splits, settings, units)

        # Each fold has features of its own, and so a trainer of its own, with a share of the memory.
        megabytes = settings.cache_megabytes or memory.automatic_cache_bytes() / memory.MEGABYTE
        settings, trials = dataclasses.replace(settings, cache_megabytes=megabytes / len(splits)), []
        for train, test in splits:
            features = _transformed(self.transformer, X, y, (train, test))
            features = check_samples(machine, features, machine.kernel, fitting=True)
            rows = np.concatenate([train, test])
            own_split = np.arange(len(train)), np.arange(len(train), len(rows))
            own_groups = None if groups is None else groups[rows]
            trials += self._sharing(
                features, targets[rows], weights[rows], own_groups, [own_split], settings, units
            )
        return trials

    def _sharing(
        self,
        X: Any,
        targets: Array,
        weights: Vector,
        groups: Array | None,
        splits: list[Split],
        settings: Settings,
        units: TargetUnits,
    ) -> list[Trial]:
        """Trials that share one trainer, which is made for the largest gamma."""
        machine, gammas = self.machine, NamedGammas(X)
        kernel = Kernel(machine.kernel, 0.0, float(machine.coef0), int(machine.degree))
        if self.choices.gammas is None:
            kernel = dataclasses.replace(kernel, gamma=largest_gamma(kernel, X, weights))
        elif machine.kernel in USES_GAMMA:
            largest = max(gammas.resolve(gamma, weights) for gamma in self.choices.gammas)
            kernel = dataclasses.replace(kernel, gamma=largest)
        grid = self.choices.grid()
        # A fit that starts from its neighbour costs about a third of a fresh one.
        fits = 1 + (len(grid) if grid else _AUTOMATIC_CELLS) * len(splits) / 3
        trainer = make_trainer(X, targets, kernel, settings, machine._n_classes, fits)
        trials = trials_on(machine, trainer, gammas, targets, weights, splits, groups)
        return [trial._replace(units=units) for trial in trials]
