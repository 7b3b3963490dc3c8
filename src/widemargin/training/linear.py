"""Fitting a linear model: a weight vector for each decision function, and no support vectors."""

import dataclasses
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse

from widemargin.arrays import Array, Indices, Rows, Vector
from widemargin.compiled.threads import parallel_map, slices, thread_count
from widemargin.linear.design import Design
from widemargin.linear.hessian import Hessian
from widemargin.linear.losses import Loss
from widemargin.linear.prediction import decision_values
from widemargin.linear.problem import LinearProblem, LinearSolution, ProblemSet
from widemargin.linear.solve import descent_plan, solve_all
from widemargin.solver.problem import Stop
from widemargin.training.base import HELD_OUT_VALUES, BaseFit, BaseTrainer
from widemargin.training.fit import fit_model
from widemargin.training.specification import ClassWeights, Specification, TrainingSet, class_factors

# A search's first C is raised by at most this factor for the intercept's sake.
_FARTHEST = 4096


@dataclass(frozen=True, eq=False)
class LinearFormulation:
    """LIBLINEAR's objectives (Fan et al., 2008). The intercept is the penalised weight of a `constant` feature."""

    C: float
    is_squared: bool
    constant: float
    epsilon: float = 0.0
    # With more than two classes, each one's weight counts only in its own problem.
    own_weights: ClassWeights = None


def _squared_offset(X: Rows) -> float:
    """How far the rows' mean is from 0, in standard deviations, along the columns that lie to one side of 0."""
    X = X[:, np.unique(X.indices)].toarray() if scipy.sparse.issparse(X) else X
    squares, variances = X.mean(axis=0, dtype=np.float64) ** 2, X.var(axis=0, dtype=np.float64)
    is_offset = (squares > variances) & (variances > 1e-24 * squares)
    return float((squares[is_offset] / variances[is_offset]).sum())


class LinearTrainer(BaseTrainer):
    """`fits` is about how many models will be fitted. With more than one, each keeps what the next can start from."""

    def __init__(self, spec: Specification, data: TrainingSet, fits: float = 1) -> None:
        super().__init__(spec, data)
        self.design = Design(data.X, spec.formulation.constant, thread_count(spec.settings.n_jobs))
        self.keeps_multipliers = fits > 1
        if not (largest := self.design.largest_squared_norm) < 1e150:
            values = data.X.data if self.design.is_sparse else data.X
            if not np.isfinite(largest) and not np.isfinite([values.min(), values.max()]).all():
                raise ValueError("Input X contains NaN or infinity. Drop or fill those cells.")
            raise ValueError(
                "The values in X are so large that a fit would overflow float64. Scale the data."
            )

    def map(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        return parallel_map(work, items, self.design.threads)

    def typical_C(self, rows: Indices, weights: Vector, target_scale: float) -> float:
        # By the median entry, since one column in large units would otherwise hide all the others.
        X, formulation = self.data.X[rows], self.spec.formulation
        entries = X.data if scipy.sparse.issparse(X) else X - np.median(X, axis=0)
        entries = np.abs(entries[entries != 0], dtype=np.float64)
        spread = len(entries) / len(rows) * (2 * float(np.median(entries))) ** 2 if len(entries) else 1.0
        # The intercept is penalised too, and must be within reach.
        if formulation.constant:
            count = np.count_nonzero(weights)
            # Columns far from 0 call for a large one. On tall data a C that is too large does little harm,
            # unless the classes are separable, which takes more rows to rule out.
            is_tall = count > (100 if self.scheme.is_classifier else 10) * X.shape[1]
            distance = _squared_offset(X) if is_tall else 0.0
            spread = min(spread, count * formulation.constant**2 / 16 / (1 + min(distance, _FARTHEST)))
        return (1.0 if formulation.is_squared else target_scale) / (spread * weights[rows].mean())

    def problems(self, targets: Array, weights: Vector, formulation: LinearFormulation) -> ProblemSet:
        loss = Loss(formulation.is_squared, self.scheme.is_classifier, formulation.epsilon)
        is_signed = self.scheme.n_classes == 2
        labels = 2.0 * targets - 1 if is_signed else np.require(targets, np.float64, ["C", "W"])
        shared = LinearProblem(labels, weights, formulation.C, loss)
        if self.scheme.n_functions == 1:
            return ProblemSet(shared, np.ones(1), is_signed=is_signed)
        totals = np.bincount(targets, weights, self.scheme.n_classes)
        return ProblemSet(
            shared, np.arange(float(len(totals))), class_factors(formulation.own_weights, totals)
        )

    def describe(self) -> str:
        design, count, hessian = self.design, self.scheme.n_functions, Hessian(self.design)
        system = "conjugate gradients" if not hessian.is_factorised else "a Cholesky factorisation"
        solver = f"Newton's method with {system}"
        if descent_plan(design, self.problems(self.data.targets, self.data.weights, self.spec.formulation))[
            1
        ]:
            solver = f"dual coordinate descent, as few passes should do; if they do not, {solver}"
        problems = f"{count:,} linear problems" if count > 1 else "one linear problem"
        title = f"Plan: {problems} of {design.count:,} rows and {design.width - 1:,} features"
        return f"{title}\n  solver: {solver}\n  budget: {design.threads} thread{'s' * (design.threads > 1)}"


@dataclass(frozen=True, eq=False)
class LinearFit(BaseFit):
    trainer: LinearTrainer
    targets: Array
    weights: Vector
    formulation: LinearFormulation
    # Each one's w is a column of `coef`, and then its constant feature's weight.
    solutions: list[LinearSolution]
    coef: Vector
    intercept: Vector
    seconds: float
    sigmoids: Vector | None = None

    @property
    def stops(self) -> set[Stop]:
        return {solution.stop for solution in self.solutions}

    def values_at(self, rows: Indices, tol: float) -> Iterator[tuple[Indices, Vector]]:
        design = self.trainer.design
        for part in slices(len(rows), int(HELD_OUT_VALUES / (design.entries + len(self.intercept))) + 1):
            yield rows[part], decision_values(self.trainer.data.X[rows[part]], self.coef, self.intercept, 1)

    def with_sigmoids(self, sigmoids: Vector) -> Self:
        return dataclasses.replace(self, sigmoids=sigmoids)


def _check_scale(problem: LinearProblem) -> None:
    """An objective that overflows, or vanishes, would pass for optimal."""
    targets, weights, C, loss = problem
    largest = 1.0 if loss.is_one_sided else float(max(targets.max(), -targets.min()))
    if largest and not 1e-100 < largest < 1e100:
        raise ValueError(
            f"The largest target is {largest:g} in size, too extreme for a fit in float64. Scale y."
        )
    if not C * float(weights.sum()) * max(largest * largest, 1) < 1e300:
        raise ValueError("The fit overflows float64. Lower C, or scale the weights or y.")


def fit_linear(
    trainer: LinearTrainer,
    targets: Array,
    weights: Vector,
    formulation: LinearFormulation,
    earlier: Any = None,
) -> LinearFit:
    """`earlier` is a `LinearFit`, or a solution for each function."""
    started, settings = time.perf_counter(), trainer.spec.settings
    starts = [LinearSolution(one.w, one.multipliers) for one in getattr(earlier, "solutions", earlier or ())]
    problems, keeps = trainer.problems(targets, weights, formulation), trainer.keeps_multipliers
    _check_scale(problems.shared)
    starts = starts or [None] * trainer.scheme.n_functions  # type: ignore[list-item]
    solutions = solve_all(trainer.design, problems, starts, trainer.limits, keeps, settings.report)
    if not np.isfinite(w := np.stack([solution.w for solution in solutions], axis=1)).all():
        raise ValueError("The fit overflows float64. Scale the data, or lower C.")
    solutions = [solution._replace(w=own) for solution, own in zip(solutions, w.T, strict=True)]
    arrays = w[:-1], formulation.constant * w[-1]
    return LinearFit(
        trainer, targets, weights, formulation, solutions, *arrays, time.perf_counter() - started
    )


fit_model.register(LinearTrainer, fit_linear)  # type: ignore[arg-type]
