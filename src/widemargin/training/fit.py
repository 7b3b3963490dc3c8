"""Fitting a whole model: a single decision function, or one for each pair of classes."""

import dataclasses
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.decision_functions import class_pairs, pair_number
from widemargin.lazy import cached_property
from widemargin.model import Model, keep_support_vectors, rows_at_once
from widemargin.solver.problem import Stop
from widemargin.solver.shard import likely_error
from widemargin.training.formulations import CSVC, Formulation, NuSVC, Sphere
from widemargin.training.results import Results, Task
from widemargin.training.small_pairs import solve_small_pairs
from widemargin.training.trainer import FEW_PAIRS, Trainer

_HELD_OUT_VALUES = 1 << 21


@dataclass(frozen=True, eq=False)
class Fit:
    """A result for each decision function, and the model that they make."""

    trainer: Trainer
    results: Results
    # The model without its support vectors, which a fold can do without.
    outline: Model
    formulation: Formulation
    weights: Vector

    @cached_property
    def model(self) -> Model:
        vectors = keep_support_vectors(
            self.trainer.kernel, self.trainer.X, self.outline.support, self.trainer.threads
        )
        return dataclasses.replace(self.outline, support_vectors=vectors)

    @property
    def kkt_gap(self) -> float:
        return float(self.results.table["kkt_gap"].max())

    @property
    def steps(self) -> Indices:
        return self.results.table["steps"]

    @property
    def stops(self) -> set[Stop]:
        return set(map(Stop, np.bincount(self.results.table["stop"]).nonzero()[0].tolist()))

    def values_at(self, rows: Indices, tol: float) -> Iterator[tuple[Indices, Vector]]:
        """Decision values of some of the trainer's rows, in chunks, with a likely error below `tol`."""
        operator, model = self.trainer.operator, self.outline
        precise = not operator.has_fast_form
        if not precise:
            squares = np.einsum("ij,ij,j->i", model.coef, model.coef, operator.sizes[model.support] ** 2)
            euclidean = np.sqrt(2 * squares.max())
            precise = not likely_error(operator.rounding(False)[rows].max(), euclidean, 0.0, 0.0, False) < tol
        step = len(rows) if len(model.coef) == 1 else rows_at_once(_HELD_OUT_VALUES, model.values_held)
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            yield some, model.functions.sums(operator, some, model.support, precise) + model.intercept


def fit_model(
    trainer: Trainer,
    targets: Array,
    weights: Vector,
    formulation: Formulation,
    earlier: Fit | Model | None = None,
) -> Fit:
    """Fit the rows that have a weight. A classifier's targets are labels that count from 0.

    `earlier` only saves time. A `Model` may be any; a `Fit` must come from this trainer.
    """
    starts, results = _starts(earlier, trainer.n_functions, len(weights)), Results(trainer.n_functions)
    if isinstance(earlier, Fit) and starts is not None and _only_loosens(earlier, weights, formulation):
        results.take_over(starts, starts.converged & starts.table["unbound"])
    if trainer.n_classes:
        _solve_pairs(trainer, targets, weights, formulation, starts, results, isinstance(earlier, Model))
        return Fit(trainer, results, _one_against_one(trainer, targets, results), formulation, weights)
    if (result := results.get(0)) is None:
        merged = trainer.duplicates.merge(weights)
        task = Task(merged.rows, targets[merged.rows], starts.get(0) if starts else None)
        [result] = trainer.solve_all(formulation, merged, [0], lambda _: task)
        assert result is not None
        results[0] = result
    order = result.support.argsort()
    support, coef, intercept = result.support[order], result.coef[None, order], np.array([result.intercept])
    sizes, sphere = np.array([len(support)]), isinstance(formulation, Sphere)
    return Fit(
        trainer,
        results,
        Model(trainer.kernel, None, support, coef, intercept, sizes, sphere),
        formulation,
        weights,
    )


def _only_loosens(earlier: Fit, weights: Vector, formulation: Formulation) -> bool:
    same_but_for_C = vars(earlier.formulation) | {"C": 0} == vars(formulation) | {"C": 0}
    return (
        same_but_for_C and formulation.C >= earlier.formulation.C and np.array_equal(earlier.weights, weights)
    )


def _starts(earlier: Fit | Model | None, functions: int, count: int) -> Results | None:
    if isinstance(earlier, Fit):
        return earlier.results
    if earlier is None or len(earlier.intercept) != functions:
        return None
    rivals, vectors = np.nonzero((earlier.coef != 0) & (earlier.support < count))
    owners, n_classes = np.zeros(len(vectors), np.intp), len(earlier.class_sizes)
    if functions > 1:
        labels = np.arange(n_classes).repeat(earlier.class_sizes)[vectors]
        owners = pair_number(labels, rivals + (rivals >= labels), n_classes)
    order, starts = owners.argsort(kind="stable"), Results(functions)
    support, coef = earlier.support[vectors[order]], earlier.coef[rivals[order], vectors[order]]
    ends = np.bincount(owners, minlength=functions).cumsum()
    starts.set_many(np.arange(functions), support, coef, ends, kkt_gap=math.inf, stop=Stop.CONVERGED)
    return starts


def _by_class(rows: Indices, labels: Indices, n_classes: int) -> list[Indices]:
    # Short integers are sorted in linear time.
    own = labels[rows]
    rows, ends = (
        rows[own.astype(np.uint16).argsort(kind="stable")],
        np.bincount(own, minlength=n_classes).cumsum().tolist(),
    )
    return [rows[start:stop] for start, stop in itertools.pairwise([0, *ends])]


def _solve_pairs(
    trainer: Trainer,
    labels: Indices,
    weights: Vector,
    formulation: Formulation,
    starts: Results | None,
    results: Results,
    is_warm: bool,
) -> None:
    """Complete the `results`. `is_warm` means that the starts are a user's model, and not a related fit's."""
    n_classes = trainer.n_classes
    # A positive value means the pair's first class, except that a binary model's means the second.
    first_sign = -1.0 if n_classes == 2 else 1.0
    members = _by_class(weights.nonzero()[0], labels, n_classes)
    pairs, absent = class_pairs(n_classes), np.array([not len(rows) for rows in members])
    if absent.any():
        places = np.flatnonzero(absent[pairs].any(axis=1))
        intercepts = np.where(absent[pairs[places, 0]], -first_sign, first_sign)
        results.set_zeros(places, intercept=intercepts, stop=Stop.CONVERGED)
    has_start = np.zeros(len(pairs), bool) if starts is None else starts.table["size"] > 0

    # Where pairs are many, solving a small one afresh is quicker than even a warm start in the loop.
    if isinstance(formulation, CSVC | NuSVC) and (not is_warm or len(pairs) > FEW_PAIRS):
        easy = ~results.converged
        if starts is not None:
            # A pair that was hard before will be hard again.
            easy &= starts.table["steps"] < 1000 + 10 * starts.table["size"]
        attempt = partial(solve_small_pairs, trainer, formulation, members, weights, first_sign, results)
        # Under a time limit, the pairs that an earlier fit did not reach go first.
        attempt((easy & ~has_start if is_warm else easy).nonzero()[0])
        if is_warm:
            attempt((easy & has_start).nonzero()[0], keep_unfinished=False)

    unfinished = ~results.finished
    if trainer.is_too_late(formulation):
        unfinished &= has_start | (results.table["stop"] != 0)
    if len(remaining := unfinished.nonzero()[0]):
        merged = trainer.duplicates.merge(weights)
        distinct = _by_class(merged.rows, labels, n_classes)

        def task(place: int) -> Task:
            first, second = (distinct[label] for label in pairs[place])
            signs = np.full(len(first) + len(second), -first_sign)
            signs[: len(first)] = first_sign
            earlier = results.get(place) or (starts.get(place) if starts else None)
            return Task(np.concatenate([first, second]), signs, earlier, int(results.table["steps"][place]))

        places = remaining[has_start[remaining].argsort(kind="stable")].tolist()
        for place, result in zip(places, trainer.solve_all(formulation, merged, places, task), strict=True):
            if result is not None:
                results[place] = result
    if len(unbegun := (results.table["stop"] == 0).nonzero()[0]):
        # At zero each gradient is minus its target, so the gap is 2.
        results.set_zeros(unbegun, intercept=0.0, kkt_gap=2.0, stop=Stop.MAX_TIME)


def _one_against_one(trainer: Trainer, labels: Indices, results: Results) -> Model:
    n_classes, used = trainer.n_classes, np.zeros(len(labels), bool)
    # A small model's entries are one part, which is worth keeping for the second pass.
    parts = list(results.entries()) if len(results) <= FEW_PAIRS else None
    for _, rows, _ in parts or results.entries():
        used[rows] = True
    support = used.nonzero()[0]
    support = support[labels[support].argsort(kind="stable")]
    place = np.empty(len(labels), np.intp)
    place[support] = np.arange(len(support))

    coef, pairs = np.zeros((n_classes - 1, len(support))), class_pairs(n_classes)
    both = pairs[:, 0] + pairs[:, 1]
    for functions, rows, values in parts or results.entries():
        rival = both[functions] - labels[rows]
        coef[rival - (rival > labels[rows]), place[rows]] = values
    intercept, sizes = results.table["intercept"].copy(), np.bincount(labels[support], minlength=n_classes)
    return Model(trainer.kernel, None, support, coef, intercept, sizes)
