"""The executor for this process, on its processor or on a CUDA device."""

import collections
import copy
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from contextvars import ContextVar
from functools import partial
from threading import Semaphore
from typing import Any, Self

import numpy as np

from widemargin import forks
from widemargin.arrays import Indices, Vector
from widemargin.compiled.threads import parallel_map
from widemargin.compiled.tiles import Store
from widemargin.execution.executor import Executor, MakeExecutor, Settings
from widemargin.execution.operators import make_operator, problem_operator, shape_of
from widemargin.execution.pilot import Pilot
from widemargin.kernels.encoding import Encoding
from widemargin.kernels.functions import Kernel
from widemargin.operators.base import Operator
from widemargin.operators.cached import Cached
from widemargin.operators.resident import measure_all_pairs
from widemargin.planning.fit import Job, Method, Plan, plan_fit
from widemargin.solver import loop
from widemargin.solver.problem import DualProblem, Limits, Solution
from widemargin.solver.protocols import Solver


class LocalExecutor(Executor):
    operator: Operator
    slots: Any

    def __init__(self, X: Any, kernel: Kernel, job: Job, settings: Settings) -> None:
        self._X, self.kernel, self._announce, dense = X, kernel, settings.announce, settings.device == "cuda"
        self._encoding: Any = Encoding(kernel, X, dense) if kernel.is_built_in else None
        # Those that no problem is using, each with its source. All gammas share the list, and so the memory.
        self._caches: collections.deque[tuple[Operator, Cached]] = collections.deque()
        self._follow(plan_fit(shape_of(X, self._encoding), kernel, job, settings.budget(kernel)))

    def _follow(self, plan: Plan) -> None:
        if self._announce is not None:
            self._announce(plan)
        is_tight = plan.problems_at_once < min(plan.budget.threads, plan.job.functions * plan.job.fits)
        self.plan, self.slots = plan, Semaphore(plan.problems_at_once) if is_tight else nullcontext()
        shares = plan.method is Method.DISTANCES
        self._distances = measure_all_pairs(self._encoding, plan.budget.threads) if shares else None
        self.operator = make_operator(plan, self._X, self.kernel, self._encoding, self._distances)

    def solve(self, solver: Solver, problem: DualProblem, rows: Indices, limits: Limits) -> Solution:
        own = self.plan.for_problem(len(rows), limits.tol)
        if own.starts_from_primal and np.isfinite(problem.upper).all():
            # Loading the linear solvers would add a thirtieth to the time that a command takes to start.
            with forks.importing:
                from widemargin.execution.primal_start import with_primal_start
            problem = with_primal_start(problem, self._encoding, rows, limits, self.plan.budget.threads)
        elif own.has_pilot and not problem.is_resumed:
            problem = Pilot(problem, self.operator, rows, limits, partial(self.solve, solver)).started()
        # A cache has values for all the rows, most of which a pilot's sample would not use.
        if not (own.caches and self.plan.job.shares_rows and 2 * len(rows) > self.plan.shape.rows):
            return solver(problem, problem_operator(self.plan, own, self.operator, rows), own, limits)
        cache = self._take_cache()
        cache.hold(own.dtype_for(cache))
        solution = solver(
            problem, problem_operator(self.plan, own._replace(caches=False), cache, rows), own, limits
        )
        self._caches.append((self.operator, cache))
        return solution

    def _take_cache(self) -> Cached:
        """One that an earlier function has filled, if there is one. What it holds changes no result."""
        with suppress(IndexError):
            if (spare := self._caches.pop())[0] is self.operator:
                return spare[1]
        return Cached(self.operator, self.plan.cache_bytes, self.plan.budget.threads)

    def product(self, rows: Indices, columns: Indices, weights: Vector) -> Vector:
        return self.operator.product(rows, columns, weights, np.float64)

    def map(self, work: Callable[[Any], Any], items: Sequence[Any], models: float = 1) -> list[Any]:
        # A thread with no item left helps with the others' products.
        return parallel_map(work, items, self.plan.budget.threads, self.plan.threads_for(models))

    def row_keys(self) -> Store:
        return self._encoding.reference.store(np.float64)

    def with_kernel(self, kernel: Kernel) -> Self:
        if kernel == self.kernel:
            return self
        twin: Self = copy.copy(self)
        twin.kernel = kernel
        if self._distances is None:
            twin._encoding = Encoding(kernel, self._X, dense=self.plan.method is Method.CUDA)
        twin.operator = make_operator(self.plan, self._X, kernel, twin._encoding, self._distances)
        return twin

    def consult_pilot(self, problem: DualProblem, rows: Indices, limits: Limits) -> None:
        plan = self.plan
        # Keeping the matrix begins with one long product, which a time limit may leave no time to use.
        if limits.has_time_for(plan.shape.rows**2 * plan.value_cost):
            pilot = Pilot(problem, self.operator, rows, limits, partial(self.solve, loop.solve))
            forecast = pilot.forecast(plan.job.is_classifier)
            revised = plan_fit(plan.shape, self.kernel, plan.job, plan.budget, forecast)
            if revised.method != plan.method:
                self._follow(revised)


# What makes the executor for the next training set. `cluster` replaces it within its contexts.
current_backend: ContextVar[MakeExecutor] = ContextVar("current_backend", default=LocalExecutor)
