"""Fitting a whole model: a single decision function, or one for each pair of classes."""

import itertools
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Indices, Vector
from widemargin.kernels.functions import Kernel
from widemargin.model import Model, keep_support_vectors
from widemargin.solver.problem import Stop
from widemargin.training.formulations import Formulation, Sphere
from widemargin.training.trainer import Result, Settings, Task, Trainer


class Fit(NamedTuple):
    model: Model
    kkt_gap: float
    # Pair steps taken for each decision function.
    steps: list[int]
    stops: set[Stop]


def _fit(model: Model, results: list[Result]) -> Fit:
    gap = max(result.kkt_gap for result in results)
    return Fit(model, gap, [result.steps for result in results], {result.stop for result in results})


def _earlier_coef(trainer: Trainer, support: Indices, coef: Vector, rows: Indices) -> Vector:
    still_there = support < len(trainer.merged.weights)
    return trainer.merged.gather(support[still_there], coef[still_there])[rows]


def fit_function(
    X: Any,
    targets: Vector,
    weights: Vector,
    kernel: Kernel,
    formulation: Formulation,
    settings: Settings,
    earlier: Model | None = None,
) -> Fit:
    """A regression or a one-class model. `earlier` is a model to start from."""
    trainer = Trainer(X, targets, weights, kernel, settings)
    rows = trainer.merged.rows
    start = None if earlier is None else _earlier_coef(trainer, earlier.support, earlier.coef[0], rows)
    [result] = trainer.solve_all(formulation, [partial(Task, rows, targets[rows], start)], len(rows))
    order = np.argsort(result.support)
    support, coef, intercept = result.support[order], result.coef[None, order], np.array([result.intercept])
    vectors, sizes = keep_support_vectors(kernel, X, support), np.array([len(support)])
    model = Model(kernel, vectors, support, coef, intercept, sizes, isinstance(formulation, Sphere))
    return _fit(model, [result])


def fit_classifier(
    X: Any,
    labels: Indices,
    n_classes: int,
    weights: Vector,
    kernel: Kernel,
    formulation: Formulation,
    settings: Settings,
    earlier: Model | None = None,
) -> Fit:
    """One against one. Labels count from 0, and at least two classes have some weight."""
    trainer = Trainer(X, labels.astype(np.float64), weights, kernel, settings)
    rows = trainer.merged.rows
    rows = rows[np.argsort(labels[rows], kind="stable")]
    members = np.split(rows, np.cumsum(np.bincount(labels[rows], minlength=n_classes))[:-1])
    # A positive value means the pair's first class, except that a binary model's means the second.
    first_sign = -1.0 if n_classes == 2 else 1.0

    def task(first: int, second: int) -> Task:
        rows = np.concatenate([members[first], members[second]])
        signs = np.where(labels[rows] == first, first_sign, -first_sign)
        if earlier is None or len(earlier.class_sizes) != n_classes:
            return Task(rows, signs)
        places, coef = earlier.pair(first, second)
        return Task(rows, signs, _earlier_coef(trainer, earlier.support[places], coef, rows))

    pairs = list(itertools.combinations(range(n_classes), 2))
    contested = [pair for pair in pairs if len(members[pair[0]]) and len(members[pair[1]])]
    size = sum(sorted(map(len, members))[-2:])
    solved = dict(
        zip(
            contested,
            trainer.solve_all(formulation, [partial(task, *pair) for pair in contested], size),
            strict=True,
        )
    )

    def walkover(first: int) -> Result:
        return Result(rows[:0], np.zeros(0), 1.0 if len(members[first]) else -1.0, 0.0, 0, Stop.CONVERGED)

    results = [solved.get(pair) or walkover(pair[0]) for pair in pairs]
    return _fit(_one_against_one(X, labels, n_classes, kernel, results), results)


def _one_against_one(X: Any, labels: Indices, n_classes: int, kernel: Kernel, results: list[Result]) -> Model:
    rows = np.concatenate([result.support for result in results])
    support = np.flatnonzero(np.bincount(rows, minlength=1))
    support = support[np.argsort(labels[support], kind="stable")]
    place = np.empty(len(labels), np.intp)
    place[support] = np.arange(len(support))

    pair_sums = [first + second for first, second in itertools.combinations(range(n_classes), 2)]
    rival = np.repeat(pair_sums, [len(result.support) for result in results]) - labels[rows]
    coef = np.zeros((n_classes - 1, len(support)))
    coef[rival - (rival > labels[rows]), place[rows]] = np.concatenate([result.coef for result in results])
    intercept = np.array([result.intercept for result in results])
    sizes = np.bincount(labels[support], minlength=n_classes)
    return Model(kernel, keep_support_vectors(kernel, X, support), support, coef, intercept, sizes)
