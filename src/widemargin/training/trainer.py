"""One training set under one kernel, and how a single problem is solved on it."""

import copy
import dataclasses
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.execution.local import current_backend
from widemargin.model.one_vs_one import OneVsOne
from widemargin.operators.base import Operator
from widemargin.planning.description import describe
from widemargin.planning.fit import Job
from widemargin.solver import loop
from widemargin.solver.problem import DualProblem, Limits, Stop
from widemargin.solver.start import warm_started
from widemargin.training.audit import Audit
from widemargin.training.base import BaseTrainer
from widemargin.training.detectors import OneClass
from widemargin.training.duplicates import Duplicates, Merged
from widemargin.training.formulations import Formulation
from widemargin.training.results import FittedFunction
from widemargin.training.specification import Specification, TrainingSet


class Task(NamedTuple):
    """One function's problem: some distinct rows, their targets, and perhaps an earlier result to start from."""

    function: int
    merged: Merged
    rows: Indices
    targets: Vector
    earlier: FittedFunction | None = None
    # Those that this fit has already taken on it, which count towards its limit.
    steps: int = 0


class Trainer(BaseTrainer):
    """What class pairs, folds and grid points share: the executor, the knowledge of duplicate rows, and the limits.

    `fits` is about how many whole models will be fitted. `merges` must be false if their targets will differ.
    `gammas` is how many may be in use at once, through `with_gamma`.
    """

    def __init__(
        self, spec: Specification, data: TrainingSet, fits: float = 1, merges: bool = True, gammas: int = 1
    ) -> None:
        super().__init__(spec, data)
        formulation, kernel, scheme, settings = spec.formulation, spec.kernel, spec.scheme, spec.settings
        job = Job(
            scheme.n_functions,
            scheme.share,
            fits,
            is_classifier=scheme.is_classifier,
            paired_classes=scheme.n_classes if isinstance(scheme, OneVsOne) else 0,
            variables_per_row=formulation.variables_per_row,
            starts_at_zero=formulation.starts_at_zero,
            uses_smo=type(formulation).solver is loop.solve,
            tol=settings.tol,
            shrinking=settings.shrinking,
            gammas=gammas,
            sizes=self._sizes() if settings.announce else (),
        )
        self.targets = formulation.targets(kernel, data.X, data.targets)
        self.executor = current_backend.get()(data.X, kernel, job, settings)
        merges &= self.executor.plan.merges_duplicates
        # Functions on the same rows each have targets of their own, by which `tasks` splits the copies.
        targets = np.zeros(len(self.targets)) if scheme.shares_rows else self.targets
        self.duplicates = Duplicates(self.executor.row_keys() if merges else None, targets)

    @property
    def operator(self) -> Operator:
        assert self.executor.operator is not None, "The rows are on a cluster."
        return self.executor.operator

    def map(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        return self.executor.map(work, items)

    def typical_C(self, rows: Indices, weights: Vector, target_scale: float) -> float:
        values = self.operator.block(rows, rows, np.float64)
        spread = abs(float(values.diagonal().mean() - values.mean())) * weights[rows].mean()
        return target_scale / spread if spread > 1e-200 else 1.0

    def describe(self) -> str:
        plan = self.executor.plan
        return describe(plan._replace(job=plan.job._replace(sizes=self._sizes())))

    def _sizes(self) -> tuple[int, ...]:
        counts = self.data.weights > 0
        is_paired = isinstance(self.scheme, OneVsOne)
        sizes = np.bincount(self.data.targets[counts]) if is_paired else np.array([counts.sum()])
        return tuple(sizes[sizes > 0].tolist())

    def with_gamma(self, gamma: float) -> Self:
        twin = copy.copy(self)
        twin.kernel = dataclasses.replace(self.kernel, gamma=gamma)
        twin.executor = self.executor.with_kernel(twin.kernel)
        return twin

    def tasks(self, targets: Array, weights: Vector) -> Callable[[int], Task]:
        """What gives a function's task. Each is built when its turn comes, as together they may be large."""
        if not self.scheme.shares_rows:
            problem_of = self.scheme.problems(targets, (merged := self.duplicates.merge(weights)).rows)
            return lambda function: Task(function, merged, *problem_of(function))
        problem_of = self.scheme.problems(targets, np.arange(len(weights)))
        sides = self.spec.side_factors(targets, weights)

        def task(function: int) -> Task:
            _, own = problem_of(function)
            weighted = weights if sides is None else weights * sides[function].take(own > 0)
            merged = self.duplicates.split_by(own).merge(weighted)
            return Task(function, merged, merged.rows, own[merged.rows])

        return task

    def solve(self, formulation: Formulation, task: Task, deadline: float) -> FittedFunction:
        merged, rows, report = task.merged, task.rows, self.spec.settings.report
        listener = report and partial(report, task.function, self.scheme.n_functions)
        limits = Limits(self.limits.tol, self.limits.max_steps - task.steps, deadline, listener)
        problem = formulation.problem(task.targets, merged.weights[rows])
        if isinstance(formulation, OneClass):
            problem = formulation.tilted(problem, task.targets, partial(self._kernel_sums, rows), limits.tol)
        started = problem if task.earlier is None else _resumed(problem, merged, rows, task.earlier)
        solution = self.executor.solve(type(formulation).solver, started, rows, limits)

        support, coef = merged.scatter(rows, solution.coef.reshape(-1, len(rows)).sum(axis=0), formulation.C)
        (intercept, gap, scale), stop = formulation.read(problem, solution), solution.stop
        if solution.unproven is not None:
            # Scaling rounds the coefficients, and those are the ones that must pass.
            rounded = (coef * scale).astype(np.longdouble) / scale
            exact, most = Audit(self.kernel, self.data.X, support, rounded).gap(problem, rows, solution)
            if most < math.inf:
                gap = formulation.read(problem, solution._replace(kkt_gap=exact)).kkt_gap
            stop = Stop.CONVERGED if most <= solution.unproven else stop
        is_stuck = stop in (Stop.ROUNDING, Stop.STALLED) and solution.kkt_gap > limits.tol
        if is_stuck and math.isinf(formulation.C):
            raise ValueError(
                "C=inf allows no training error, but with this kernel the classes cannot be separated "
                "(or the targets cannot be met within epsilon). Use a finite C."
            )
        will_resume = self.executor.plan.job.fits > 1 or solution.stop is Stop.MAX_TIME
        state = (rows, solution.products) if will_resume and solution.products else None
        return FittedFunction(support, coef * scale, intercept, gap, task.steps + solution.steps, stop, state)

    def _kernel_sums(self, rows: Indices, some: Indices, others: Indices, weights: Vector) -> Vector:
        return self.executor.product(rows[some], rows[others], weights)


def _resumed(problem: DualProblem, merged: Merged, rows: Indices, earlier: FittedFunction) -> DualProblem:
    if earlier.state is not None and np.array_equal(earlier.state[0], rows):
        return warm_started(problem, earlier.state[1].coef, earlier.state[1])
    return warm_started(problem, merged.gather(earlier.support, earlier.coef)[rows])
