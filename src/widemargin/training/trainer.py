"""One training set under one kernel, and how a single problem is solved on it."""

import copy
import dataclasses
import math
from functools import partial
from typing import NamedTuple

import numpy as np

from widemargin.arrays import Indices, Vector
from widemargin.compiled import clock
from widemargin.execution.local import current_backend
from widemargin.model.one_vs_one import OneVsOne
from widemargin.operators.base import Operator
from widemargin.planning.fit import Job
from widemargin.solver import loop
from widemargin.solver.problem import DualProblem, Limits, Stop
from widemargin.solver.start import warm_started
from widemargin.training.audit import Audit
from widemargin.training.detectors import OneClass
from widemargin.training.duplicates import Duplicates, Merged
from widemargin.training.formulations import Formulation
from widemargin.training.results import FittedFunction
from widemargin.training.specification import Specification, TrainingSet


class Task(NamedTuple):
    """One function's problem: some distinct rows, their targets, and perhaps an earlier result to start from."""

    function: int
    rows: Indices
    targets: Vector
    earlier: FittedFunction | None = None
    # Those that this fit has already taken on it, which count towards its limit.
    steps: int = 0


class Trainer:
    """What class pairs, folds and grid points share: the executor, the knowledge of duplicate rows, and the limits.

    `fits` is about how many whole models will be fitted. `merges` must be false if their targets will differ.
    """

    def __init__(self, spec: Specification, data: TrainingSet, fits: float = 1, merges: bool = True) -> None:
        formulation, kernel, scheme, _, settings = spec
        self.spec, self.data, self.kernel, self.scheme = spec, data, kernel, scheme
        deadline = clock.now() + (math.inf if settings.max_seconds is None else settings.max_seconds)
        max_steps = Limits().max_steps if settings.max_steps is None else settings.max_steps
        self.limits = Limits(settings.tol, max_steps, deadline)
        job = Job(
            scheme.n_functions,
            scheme.share,
            fits,
            is_classifier=scheme.n_classes > 0,
            paired_classes=scheme.n_classes if isinstance(scheme, OneVsOne) else 0,
            variables_per_row=formulation.variables_per_row,
            starts_at_zero=formulation.starts_at_zero,
            uses_smo=type(formulation).solver is loop.solve,
            tol=settings.tol,
            shrinking=settings.shrinking,
        )
        self.targets = formulation.targets(kernel, data.X, data.targets)
        self.executor = current_backend.get()(data.X, kernel, job, settings)
        merges &= self.executor.plan.merges_duplicates and self.targets.ndim == 1
        self.duplicates = Duplicates(self.executor.row_keys() if merges else None, self.targets)

    @property
    def operator(self) -> Operator:
        assert self.executor.operator is not None, "The rows are on a cluster."
        return self.executor.operator

    def with_gamma(self, gamma: float) -> "Trainer":
        """The trainer for a smaller gamma, which shares all that does not depend on it."""
        twin = copy.copy(self)
        twin.kernel = dataclasses.replace(self.kernel, gamma=gamma)
        twin.executor = self.executor.with_kernel(twin.kernel)
        return twin

    def solve(self, formulation: Formulation, merged: Merged, task: Task, deadline: float) -> FittedFunction:
        rows, report = task.rows, self.spec.settings.report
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
