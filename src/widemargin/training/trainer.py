"""One training set under one kernel, and the problems solved on it: class pairs, folds and grid points alike."""

import copy
import dataclasses
import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.threads import parallel_map, thread_count
from widemargin.kernels.cached import WORTH_CACHING, Cached
from widemargin.kernels.custom import count_samples
from widemargin.kernels.functions import Kernel
from widemargin.kernels.linear import Linear
from widemargin.kernels.operator import GivenValues, Operator, Selection
from widemargin.kernels.resident import Resident
from widemargin.kernels.tiled import Tiled
from widemargin.solver.loop import Limits, solve
from widemargin.solver.problem import DualProblem, Products, Solution, Stop
from widemargin.solver.shard import SMALL
from widemargin.training import memory
from widemargin.training.duplicates import Duplicates, Merged
from widemargin.training.formulations import Formulation
from widemargin.training.operators import Operators, expected_values
from widemargin.training.warm_start import started_from

# Nanoseconds. Smaller problems spend their time in Python, where a second thread only fights for the GIL.
_WORTH_A_THREAD = 400e3
_LARGE = 12_000
# Passes over more variables than this would take longer than a card's products.
_MOST_ACTIVE = 1 << 16


@dataclass(frozen=True)
class Settings:
    """How to run a fit. Only `tol` and the two limits on its length bear on the model."""

    tol: float = 1e-3
    max_steps: int | None = None
    max_seconds: float | None = None
    shrinking: bool = True
    cache_megabytes: float | None = None
    n_jobs: int | None = None
    device: str = "cpu"
    # Told a problem's position, the number of problems, and that problem's gap. Any thread may call it.
    report: Callable[[int, int, float], None] | None = None


class State(NamedTuple):
    """What a related problem can go on from."""

    rows: Indices
    linear: Vector
    products: Products
    # No coefficient is held back by C.
    unbound: bool


class Result(NamedTuple):
    """One decision function, over the caller's rows."""

    support: Indices
    coef: Vector
    intercept: float
    kkt_gap: float
    steps: int
    stop: Stop
    state: State | None = None


class Task(NamedTuple):
    """One problem: some distinct rows, their targets, and perhaps an earlier result to start from."""

    rows: Indices
    targets: Vector
    earlier: Result | None = None


def _is_unbound(coef: Vector, problem: DualProblem) -> bool:
    return not problem.start.any() and bool((np.abs(coef) < np.abs(problem.lower + problem.upper)).all())


def _still_optimal(earlier: Result, rows: Indices, problem: DualProblem) -> bool:
    """Bounds that hold nothing back can move without changing the optimum or its gap."""
    state = earlier.state
    if state is None or not state.unbound or earlier.stop is not Stop.CONVERGED:
        return False
    same = np.array_equal(state.rows, rows) and np.array_equal(state.linear, problem.linear)
    return same and _is_unbound(state.products.coef, problem)


class Trainer:
    """What related problems share: kernel values, the knowledge of duplicate rows, threads and memory.

    Rows are merged only where `targets` agree; None merges nothing, for when the targets will vary.
    `n_classes` is 0 for a single function. `fits` is about how many whole models will be fitted.
    """

    _make_operators: Callable[..., Any] = Operators

    def __init__(
        self,
        X: Any,
        targets: Array | None,
        kernel: Kernel,
        settings: Settings,
        n_classes: int = 0,
        fits: float = 1,
    ) -> None:
        self.X, self.kernel, self.n_classes, self._settings = X, kernel, n_classes, settings
        deadline = time.monotonic() + (math.inf if settings.max_seconds is None else settings.max_seconds)
        megabytes, count = settings.cache_megabytes, count_samples(X)
        room = memory.automatic_cache_bytes() if megabytes is None else int(megabytes * memory.MEGABYTE)
        # The user's function may not be safe to call from two threads.
        self.threads = 1 if callable(kernel.function) else thread_count(settings.n_jobs)
        self._related = fits > 1

        pairs = math.comb(max(n_classes, 2), 2)
        values = expected_values(2 * count / max(n_classes, 2))
        self._operators = self._make_operators(
            X, kernel, settings.device, fits * pairs * values, room, self.threads
        )
        self.operator: Operator = self._operators.at(kernel)
        self.duplicates = Duplicates(self._operators.store() if count > SMALL else None, targets)
        self._worth_threads = values * self.operator.value_cost > _WORTH_A_THREAD or settings.device != "cpu"

        room -= self._operators.bytes_held
        block = memory.largest_block(room)
        self._limits = Limits(settings.tol, settings.max_steps, deadline, settings.shrinking, block)
        block_bytes = memory.block_bytes(min(block, count if n_classes else 2 * count))
        lanes = max(1, min(self.threads, room // block_bytes)) if pairs * fits > 1 else 1
        self._lanes, self._room = threading.Semaphore(lanes), max(0, room // lanes - block_bytes)

    def with_gamma(self, gamma: float) -> "Trainer":
        """The trainer for a smaller gamma, which shares all that does not depend on it."""
        twin = copy.copy(self)
        twin.kernel = dataclasses.replace(self.kernel, gamma=gamma)
        twin.operator = self._operators.at(twin.kernel)
        return twin

    def map(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """Work that solves problems, one to a thread. A thread with none left helps with the others' products."""
        return parallel_map(work, items, self.threads, self.threads if self._worth_threads else 1)

    def solve_all(
        self, formulation: Formulation, merged: Merged, tasks: Sequence[Callable[[], Task]]
    ) -> list[Result]:
        """Each task is built when its turn comes, as together they may be large."""

        def solve_one(place: int) -> Result:
            report = self._settings.report and partial(self._settings.report, place, len(tasks))
            with self._lanes:
                return self._solve(formulation, merged, tasks[place](), report)

        return [solve_one(0)] if len(tasks) == 1 else self.map(solve_one, range(len(tasks)))

    def _solve(self, formulation: Formulation, merged: Merged, task: Task, report: Any) -> Result:
        problem = formulation.problem(task.targets, merged.weights[task.rows])
        if task.earlier is not None and _still_optimal(task.earlier, task.rows, problem):
            return task.earlier._replace(steps=0)
        resumed = problem if task.earlier is None else self._resume(problem, merged, task.rows, task.earlier)
        solution = self.optimise(resumed, task.rows, self._limits, report)
        ran_away = solution.stop in (Stop.ROUNDING, Stop.STALLED) and solution.kkt_gap > self._limits.tol
        if ran_away and math.isinf(formulation.C):
            raise ValueError(
                "C=inf allows no training error, but with this kernel the classes cannot be separated "
                "(or the targets cannot be met within epsilon). Use a finite C."
            )
        coef = solution.coef.reshape(-1, len(task.rows)).sum(axis=0)
        support, coef = merged.scatter(task.rows, coef, formulation.C)
        intercept, gap, scale = formulation.read(problem, solution)
        state = None
        if self._related:
            state = State(task.rows, problem.linear, solution.products, _is_unbound(solution.coef, problem))
        return Result(support, coef * scale, intercept, gap, solution.steps, solution.stop, state)

    def optimise(self, problem: DualProblem, rows: Indices, limits: Limits, report: Any) -> Solution:
        """Solve a problem on some of the rows. This is the part that a cluster takes over."""
        variables = len(problem.linear)
        limits = self._limits_for(limits, len(rows), variables)
        return solve(problem, self._operator_for(rows, variables), limits, report)

    def _resume(self, problem: DualProblem, merged: Merged, rows: Indices, earlier: Result) -> DualProblem:
        if earlier.state is not None and np.array_equal(earlier.state.rows, rows):
            return started_from(problem, earlier.state.products.coef, earlier.state.products)
        return started_from(problem, merged.gather(earlier.support, earlier.coef)[rows])

    def _limits_for(self, limits: Limits, count: int, variables: int) -> Limits:
        """A variable moves several times before it settles. Doing that among fewer rows pays on a large problem,
        unless the values are cached or, as in regression, most rows stay near the margin."""
        if self._settings.device == "cuda":
            return dataclasses.replace(limits, most_active=_MOST_ACTIVE)
        if self._computes_each_value() and variables == count >= _LARGE:
            return dataclasses.replace(limits, most_active=min(count // 5, _MOST_ACTIVE))
        return limits

    def _computes_each_value(self) -> bool:
        return type(self.operator) is Tiled and self.operator.value_cost <= WORTH_CACHING

    def _operator_for(self, rows: Indices, variables: int) -> Operator:
        whole, count = self.operator, len(rows)
        operator: Operator = Selection(whole, rows)
        dear = whole.value_cost > WORTH_CACHING
        # A few rows of a large resident matrix are slow to gather too.
        scattered = isinstance(whole, GivenValues) and len(whole.sizes) > 4 * SMALL
        if (dear or scattered) and count <= SMALL and 8 * count**2 <= self._room:
            operator = Resident(np.ascontiguousarray(whole.block(rows, rows, True)), operator.sizes**2)
        elif dear and not isinstance(whole, Linear):
            operator = Cached(operator, self._room)
        return (
            operator
            if variables == count
            else Selection(operator, np.tile(np.arange(count), 2), repeats=True)
        )
