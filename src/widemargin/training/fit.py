"""Fitting a whole model: every decision function that its scheme calls for. All training goes through here."""

import dataclasses
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, singledispatch
from typing import Self

import numpy as np

from widemargin import costs
from widemargin.arrays import Array, FloatType, Indices, Vector
from widemargin.compiled.threads import slices
from widemargin.kernels.rounding import likely_error
from widemargin.kernels.samples import keep_support_vectors
from widemargin.lazy import cached_property
from widemargin.model import Model
from widemargin.model.predictor import rows_at_once
from widemargin.model.scheme import Scheme
from widemargin.solver.problem import Stop
from widemargin.training.base import HELD_OUT_VALUES, BaseFit
from widemargin.training.batches import solve_in_batches
from widemargin.training.detectors import Sphere
from widemargin.training.formulations import Formulation
from widemargin.training.results import FittedFunctions
from widemargin.training.schedule import is_too_late, solve_all
from widemargin.training.specification import Specification, TrainingSet
from widemargin.training.trainer import Trainer

# By the reason for stopping, where 0 is none yet.
_IS_UNFINISHED = np.array([stop not in (Stop.CONVERGED, Stop.MAX_ITER) for stop in (0, *Stop)])


@dataclass(eq=False)
class Fit(BaseFit):
    """A model, and all that it was fitted from. `weights` include the class weights."""

    trainer: Trainer
    targets: Array
    weights: Vector
    formulation: Formulation
    functions: FittedFunctions
    # The model without its support vectors, which a fold can do without.
    bare_model: Model
    seconds: float

    @cached_property
    def model(self) -> Model:
        bare = self.bare_model
        vectors = keep_support_vectors(bare.kernel, self.trainer.data.X, bare.support)
        arrays = bare.support, bare.coef, bare.intercept, bare.class_sizes
        return Model(bare.kernel, vectors, *arrays, bare.sphere, bare.sigmoids, bare.scheme)

    @cached_property
    def kkt_gap(self) -> float:
        return float(self.functions.table["kkt_gap"].max())

    @cached_property
    def stops(self) -> set[Stop]:
        return set(map(Stop, set(self.functions.table["stop"].tobytes())))

    @property
    def has_converged(self) -> bool:
        return self.stops == {Stop.CONVERGED} and self.kkt_gap <= self.trainer.limits.tol

    def with_sigmoids(self, sigmoids: Vector) -> Self:
        return dataclasses.replace(self, bare_model=dataclasses.replace(self.bare_model, sigmoids=sigmoids))

    def values_at(self, rows: Indices, tol: float) -> Iterator[tuple[Indices, Vector]]:
        operator, model = self.trainer.operator, self.bare_model
        dtype: FloatType = np.float64
        if operator.supports_float32:
            norms = operator.kernel_norms[model.support]
            squares = np.einsum("ij,ij,j->i", model.coef, model.coef, norms**2)
            rounding, euclidean = operator.rounding(np.float32)[rows].max(), np.sqrt(2 * squares.max())
            dtype = np.float32 if likely_error(rounding, euclidean, 0.0, 0.0, np.float32) < tol else dtype
        for part in slices(len(rows), rows_at_once(HELD_OUT_VALUES, model.coefficients.numbers_held)):
            some = rows[part]
            yield some, model.coefficients.sums(operator, some, model.support, dtype) + model.intercept


Earlier = Fit | Model | None


def train(spec: Specification, data: TrainingSet, earlier: Model | None = None, fits: float = 1) -> Fit:
    """One model of all the rows. `fits` is about how many its trainer will make, this one included."""
    trainer, weights = Trainer(spec, data, fits), spec.weighted(data.targets, data.weights)
    return fit_model(trainer, trainer.targets, weights, spec.formulation, earlier)


@singledispatch
def fit_model(
    trainer: Trainer, targets: Array, weights: Vector, formulation: Formulation, earlier: Earlier = None
) -> Fit:
    """Fit the rows that have a weight. `earlier` only saves time: any `Model`, or a `Fit` from this trainer.

    `training/linear.py` adds the version for a `LinearTrainer`.
    """
    started, scheme = time.perf_counter(), trainer.scheme
    results = FittedFunctions(scheme.n_functions)
    starts = earlier.functions if isinstance(earlier, Fit) else _starts_from(earlier, scheme, len(weights))
    if isinstance(earlier, Fit) and (unchanged := _unchanged(earlier, weights, formulation)).any():
        results.take_over(earlier.functions, unchanged)
    constants, values = scheme.constants(targets, weights)
    if len(constants):
        results.set_zeros(constants, intercept=values, stop=Stop.CONVERGED)
    has_start = np.zeros(scheme.n_functions, bool) if starts is None else starts.table["size"] > 0

    # Where pairs are many, solving a small one afresh is quicker than even a warm start in the loop.
    is_warm = isinstance(earlier, Model)
    if trainer.executor.plan.batched_class and (not is_warm or scheme.n_functions > costs.FEW_PAIRS):
        easy = ~results.stopped_by(Stop.CONVERGED)
        if starts is not None:
            # A pair that needed many steps in the earlier fit would only stall in a batch.
            allowed = costs.HARD_STEPS + costs.HARD_STEPS_A_VECTOR * starts.table["size"]
            easy &= starts.table["steps"] < allowed
        attempt = partial(solve_in_batches, trainer, formulation, targets, weights, results)
        # Under a time limit, the pairs that an earlier fit did not reach go first.
        attempt((easy & ~has_start if is_warm else easy).nonzero()[0])
        if is_warm:
            attempt((easy & has_start).nonzero()[0], keep_unfinished=False)

    stops = results.table["stop"]
    unfinished = _IS_UNFINISHED[stops]
    if is_too_late(trainer, formulation):
        unfinished &= has_start | (stops != 0)
    if len(remaining := unfinished.nonzero()[0]):
        in_order = sorted(remaining.tolist(), key=has_start.item)
        solve_all(trainer, formulation, targets, weights, in_order, results, starts)
    if len(unbegun := (stops == 0).nonzero()[0]):
        value, gap = scheme.untrained_value, formulation.gap_at_zero
        results.set_zeros(unbegun, intercept=value, kkt_gap=gap, stop=Stop.MAX_TIME)

    support, coef, sizes = scheme.pack(results.entries, targets)
    arrays = support, coef, results.table["intercept"].copy(), sizes
    model = Model(trainer.kernel, None, *arrays, isinstance(formulation, Sphere), scheme=scheme)
    return Fit(trainer, targets, weights, formulation, results, model, time.perf_counter() - started)


def _unchanged(earlier: Fit, weights: Vector, formulation: Formulation) -> Array:
    """The functions that stay optimal: only C has grown, and it held back none of their coefficients."""
    C, is_same = earlier.formulation.C, vars(earlier.formulation) | {"C": 0} == vars(formulation) | {"C": 0}
    has_grown = is_same and formulation.starts_at_zero and formulation.C >= C
    if not has_grown or not np.array_equal(earlier.weights, weights):
        return np.zeros(0, bool)
    unchanged = earlier.functions.stopped_by(Stop.CONVERGED)
    sides = earlier.trainer.spec.side_factors(earlier.targets, weights)
    for functions, rows, coef in earlier.functions.entries():
        bounds = C * weights[rows] * (1 if sides is None else sides[functions, (coef > 0).astype(np.intp)])
        unchanged[functions[np.abs(coef) >= bounds * (1 - 1e-9)]] = False
    return unchanged


def _starts_from(model: Model | None, scheme: Scheme, n_rows: int) -> FittedFunctions | None:
    if model is None or (model.scheme.n_functions, model.scheme.share) != (scheme.n_functions, scheme.share):
        return None
    functions, vectors, coef = model.scheme.unpack(model.coef, model.class_sizes)
    order, starts = functions.argsort(kind="stable"), FittedFunctions(scheme.n_functions)
    order = order[model.support[vectors[order]] < n_rows]
    entries = functions[order], model.support[vectors[order]], coef[order]
    starts.set_entries(entries, kkt_gap=math.inf, stop=Stop.CONVERGED)
    return starts
