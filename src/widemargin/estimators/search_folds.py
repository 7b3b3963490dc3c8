"""From a search's data and `cv` to the folds of a study."""

import dataclasses
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import clone
from sklearn.utils import indexable

from widemargin.arrays import Array
from widemargin.estimators.inputs import check_samples, refuse_masked
from widemargin.estimators.splits import default_folds, search_splits
from widemargin.estimators.translation import kernel_of, specification, training_set
from widemargin.kernels.samples import take_samples
from widemargin.model_selection.automatic import Choices, largest_gamma
from widemargin.model_selection.cross_fit import gammas_at_once
from widemargin.model_selection.folds import FoldData, Split, make_fold
from widemargin.model_selection.target_units import TargetUnits
from widemargin.sparse_input import checked_if_sparse
from widemargin.training.linear import LinearFormulation, LinearTrainer
from widemargin.training.specification import Specification, TrainingSet
from widemargin.training.trainer import Trainer

# About how many candidates the automatic search tries on all the rows.
_AUTOMATIC_CANDIDATES = 8


def search_folds(
    search: Any, machine: Any, choices: Choices, X: Any, y: Any, sample_weight: Any, groups: Any
) -> list[FoldData]:
    """`machine` is the unfitted estimator that each fold's fit stands for. It gets the classes, and the `tol`."""
    if is_raw := search.transformer is not None:
        refuse_masked("X", X)
        [X] = indexable(checked_if_sparse(X))
    data = training_set(machine, X, y, sample_weight, groups, is_raw)
    is_classifier, targets = data.classes is not None, data.targets
    # A linear fit has a relative tolerance, and an intercept whose penalty a shift would change.
    keeps_units = is_classifier or machine.formulation_type is LinearFormulation
    units = TargetUnits() if keeps_units else _units_of(targets[data.weights > 0], choices)
    machine.tol *= units.tol_factor
    spec = specification(machine, data)
    settings = dataclasses.replace(spec.settings, tol=machine.tol / units.scale)
    y = targets if data.classes is None or targets.ndim == 2 else data.classes[targets]
    cv = default_folds(y, data.groups, is_classifier, search.scoring) if search.cv is None else search.cv
    splits = search_splits(cv, data.X, y, data.groups, is_classifier)
    if not is_raw:
        return _sharing_a_trainer(spec._replace(settings=settings), data, choices, splits, units)

    # Each fold has features of its own, and so a trainer of its own, with a share of the memory.
    settings = dataclasses.replace(settings, cache_megabytes=settings.megabytes / len(splits))
    spec, folds = spec._replace(settings=settings), []
    for train, test in splits:
        features, rows = _transformed(search.transformer, X, y, (train, test)), np.concatenate([train, test])
        features = check_samples(machine, features, kernel_of(machine), fitting=True)
        own_groups = None if data.groups is None else data.groups[rows]
        own = TrainingSet(features, targets[rows], data.weights[rows], data.classes, own_groups)
        split = np.arange(len(train)), np.arange(len(train), len(rows))
        folds += _sharing_a_trainer(spec, own, choices, [split], units)
    return folds


def _units_of(targets: Array, choices: Choices) -> TargetUnits:
    """Values that the user lists are in the units of y, for every output."""
    if targets.ndim == 1:
        return TargetUnits.of(targets)
    return TargetUnits.of_outputs(targets, evens_out=choices.Cs is None and choices.epsilons is None)


def _sharing_a_trainer(
    spec: Specification, data: TrainingSet, choices: Choices, splits: list[Split], units: TargetUnits
) -> list[FoldData]:
    """The trainer is made for the largest gamma."""
    gamma = 0.0
    if choices.gammas is None:
        gamma = largest_gamma(spec.kernel, data.X, data.weights)
    elif spec.kernel.uses_gamma:
        gamma = max(data.gammas.resolve(one, data.weights) for one in choices.gammas)
    # A fit that starts from its neighbour costs about a third of a fresh one.
    fits = 1 + len(choices.grid() or range(_AUTOMATIC_CANDIDATES)) * len(splits) / 3
    spec = spec._replace(kernel=dataclasses.replace(spec.kernel, gamma=gamma))
    is_linear = isinstance(spec.formulation, LinearFormulation)
    trainer = (
        LinearTrainer(spec, data, fits)
        if is_linear
        else Trainer(spec, data, fits, gammas=gammas_at_once(spec))
    )
    return [make_fold(trainer, split, data.targets, data.weights)._replace(units=units) for split in splits]


def _transformed(transformer: Any, X: Any, y: Array, split: Split) -> Any:
    """The training rows and then the test rows, through a transformer that has seen only the former."""
    (train, test), transformer = split, clone(transformer)
    parts = [transformer.fit_transform(take_samples(X, train), y[train])]
    parts.append(transformer.transform(take_samples(X, test)))
    if any(map(scipy.sparse.issparse, parts)):
        return scipy.sparse.vstack([scipy.sparse.csr_array(part) for part in parts])
    return np.concatenate([np.asarray(part) for part in parts])
