"""One training set under one kernel, and the problems solved on it: class pairs, folds and grid points alike."""

import copy
import dataclasses
import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.threads import parallel_map, thread_count
from widemargin.kernels.cached import Cached, worth_caching
from widemargin.kernels.custom import count_samples
from widemargin.kernels.functions import Kernel
from widemargin.kernels.linear import Linear
from widemargin.kernels.operator import GivenValues, Operator, Selection
from widemargin.kernels.resident import Bounds, Resident
from widemargin.kernels.tiled import Tiled
from widemargin.solver.loop import Limits, solve
from widemargin.solver.problem import DualProblem, Solution, Stop
from widemargin.solver.shard import SMALL
from widemargin.training import memory
from widemargin.training.audit import audited_gap
from widemargin.training.duplicates import Duplicates, Merged
from widemargin.training.formulations import CSVC, Formulation, OneClass
from widemargin.training.operators import Job, Operators, keeping_all_saves
from widemargin.training.pilot import piloted, run_pilot
from widemargin.training.results import Result, Task
from widemargin.training.turns import solve_in_turns
from widemargin.training.warm_start import started_from

# Nanoseconds. Smaller problems spend their time in Python, where a second thread only fights for the GIL.
_WORTH_A_THREAD = 400e3
_LARGE = 12_000
# Up to this many class pairs, each can afford half a millisecond of Python: for a warm start, or when time is up.
FEW_PAIRS = 300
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

        self.n_functions = math.comb(max(n_classes, 2), 2)
        self._job = job = Job(count, n_classes, fits)
        self._operators = self._make_operators(X, kernel, settings.device, job, room, self.threads)
        self.operator: Operator = self._operators.at(kernel)
        # A small problem gains no time by merging. But a detector must treat copies of a row as it treats a weight.
        self.duplicates = Duplicates(
            self._operators.store() if count > SMALL or not n_classes else None, targets
        )
        self._model_cost = (
            job.values_a_model * self.operator.value_cost if settings.device == "cpu" else math.inf
        )

        self.limits = Limits(settings.tol, settings.max_steps, deadline, settings.shrinking)
        self._divide(room - self._operators.bytes_held)

    def _divide(self, room: int) -> None:
        """Share the memory that is left among the problems that run at once: a block each, and then a cache."""
        rows, n_classes, fits = self._job
        self.room, block = room, memory.largest_block(room)
        self.limits = dataclasses.replace(self.limits, largest_block=block)
        block_bytes = memory.block_bytes(min(block, rows if n_classes else 2 * rows))
        lanes = max(1, min(self.threads, room // block_bytes)) if self.n_functions * fits > 1 else 1
        self.lanes, self._cache_room = threading.Semaphore(lanes), max(0, room // lanes - block_bytes)

    def with_gamma(self, gamma: float) -> "Trainer":
        """The trainer for a smaller gamma, which shares all that does not depend on it."""
        twin = copy.copy(self)
        twin.kernel = dataclasses.replace(self.kernel, gamma=gamma)
        twin.operator = self._operators.at(twin.kernel)
        return twin

    def map(self, work: Callable[[Any], Any], items: Sequence[Any], share: float = 1) -> list[Any]:
        """Items that each fit a model, or a `share` of one. A thread with none left helps the others."""
        worth_threads = share * self._model_cost > _WORTH_A_THREAD
        return parallel_map(work, items, self.threads, self.threads if worth_threads else 1)

    def report(self, place: int, gap: float) -> None:
        if self._settings.report is not None:
            self._settings.report(place, self.n_functions, gap)

    def report_all(self, places: Indices, gaps: Vector) -> None:
        if self._settings.report is not None:
            for place, gap in zip(places.tolist(), gaps.tolist(), strict=True):
                self.report(place, gap)

    def solve_all(
        self, formulation: Formulation, merged: Merged, places: Sequence[int], task: Callable[[int], Task]
    ) -> list[Result | None]:
        """Some of a model's functions. Each task is built when its turn comes, as together they may be large.

        A result is None only if it `is_too_late` to begin it.
        """

        def solve_one(place: int, so_far: Result | None, deadline: float) -> Result | None:
            report = self._settings.report and partial(self.report, place)
            with self.lanes:
                own = task(place) if so_far is None else task(place)._replace(earlier=so_far)
                if own.is_cold and self.is_too_late(formulation):
                    return None
                return self._solve(formulation, merged, own, deadline, report)

        # The first half of the time is spent as if there were no limit, so that a generous one changes nothing.
        deadline = self.limits.deadline
        half_time = (time.monotonic() + deadline) / 2 if len(places) > 1 else deadline

        def begin(place: int) -> Result | None:
            return solve_one(place, None, half_time) if time.monotonic() < half_time else None

        if 2 * len(places) > self.n_functions and self._might_keep_all():
            self._keep_all_if_worthwhile(formulation, merged, task(places[0]))
        begun: list[Any] = []
        while len(begun) < len(places) and all(begun[-1:]) and self._looks_trivial(begun):
            begun.append(begin(places[len(begun)]))
        map_all = partial(self.map, share=1 / self.n_functions)
        results = dict(zip(places, begun + map_all(begin, places[len(begun) :]), strict=True))
        solve_in_turns(solve_one, results, map_all, deadline, self.threads)
        return list(results.values())

    def is_too_late(self, formulation: Formulation, grace: float = 0) -> bool:
        """Whether a pair that has not been begun must stay at zero. The nu forms cannot."""
        many = self.n_functions > FEW_PAIRS and isinstance(formulation, CSVC) and self.limits.tol < 2
        return many and time.monotonic() >= self.limits.deadline + grace

    def _looks_trivial(self, results: list[Result]) -> bool:
        """Whether the next problem is likely to have so few support vectors that it too spends its time in Python."""
        if not results:
            return self._model_cost < 20 * _WORTH_A_THREAD * self.n_functions
        rows = 2 * self._job.rows / max(self.n_classes, 2)
        return 4 * rows * len(results[-1].support) * self.operator.value_cost < _WORTH_A_THREAD

    def _might_keep_all(self) -> bool:
        """The operator may change only if no other fit shares it."""
        operator, count = self.operator, self._job.rows
        dear = type(operator) is Tiled and worth_caching(
            operator.value_cost, 2 * count // max(self.n_classes, 2)
        )
        unhurried = self.limits.has_time_for(count**2 * operator.value_cost)
        return dear and unhurried and not self._related and count > SMALL and 8 * count**2 <= 0.75 * self.room

    def _keep_all_if_worthwhile(self, formulation: Formulation, merged: Merged, task: Task) -> None:
        problem = formulation.problem(task.targets, merged.weights[task.rows])
        pilot = run_pilot(problem, task.rows, self.limits, partial(self.optimise, report=None))
        if pilot is None or not pilot.support_share:
            return
        # A sample has a larger share of support vectors than the whole does. On wide rows it says little.
        loss = pilot.hinge_loss(problem, self.operator, task.rows) if self.n_classes else 1.0
        support = min(pilot.support_share**2, loss)
        free = support * pilot.free_share / pilot.support_share
        if keeping_all_saves(self._job, self.operator.value_cost, support, free):
            values = self.operator.square(np.arange(self._job.rows), True)
            self.operator = Resident(values, Bounds.of(self.operator), self.threads)
            self._divide(self.room - values.nbytes)

    def _solve(
        self, formulation: Formulation, merged: Merged, task: Task, deadline: float, report: Any
    ) -> Result:
        limits = self.limits if deadline == math.inf else dataclasses.replace(self.limits, deadline=deadline)
        problem = formulation.problem(task.targets, merged.weights[task.rows])
        if isinstance(formulation, OneClass):
            problem = formulation.tilted(
                problem, task.targets, partial(self.kernel_sums, task.rows), limits.tol
            )
        resumed = problem if task.earlier is None else self._resume(problem, merged, task.rows, task.earlier)
        solution = self.optimise(resumed, task.rows, limits, report)
        coef = solution.coef.reshape(-1, len(task.rows)).sum(axis=0)
        support, coef = merged.scatter(task.rows, coef, formulation.C)
        intercept, gap, scale = formulation.read(problem, solution)
        stop = solution.stop
        if solution.unproven is not None:
            # Scaling rounds the coefficients, and those are the ones that must pass.
            rounded = (coef * scale).astype(np.longdouble) / scale
            exact, most = audited_gap(self.kernel, self.X, task.rows, problem, solution, support, rounded)
            if most < math.inf:
                gap = formulation.read(problem, solution._replace(kkt_gap=exact)).kkt_gap
            stop = Stop.CONVERGED if most <= solution.unproven else stop
        ran_away = stop in (Stop.ROUNDING, Stop.STALLED) and solution.kkt_gap > self.limits.tol
        if ran_away and math.isinf(formulation.C):
            raise ValueError(
                "C=inf allows no training error, but with this kernel the classes cannot be separated "
                "(or the targets cannot be met within epsilon). Use a finite C."
            )
        unbound = not problem.start.any() and bool((abs(solution.coef) < problem.upper - problem.lower).all())
        state = (task.rows, solution.products) if self._related or solution.stop is Stop.MAX_TIME else None
        return Result(support, coef * scale, intercept, gap, solution.steps, stop, unbound, state)

    def kernel_sums(self, rows: Indices, places: Indices, weights: Vector) -> Vector:
        """K[rows, rows[places]] @ weights, in float64."""
        return self.operator.product(rows, rows[places], weights, True)

    def optimise(self, problem: DualProblem, rows: Indices, limits: Limits, report: Any) -> Solution:
        """Solve a problem on some of the rows. This is the part that a cluster takes over."""
        problem = piloted(problem, self.operator, rows, limits, partial(self.optimise, report=None))
        variables = len(problem.linear)
        limits = self._limits_for(limits, len(rows), variables)
        return solve(problem, self._operator_for(rows, variables), limits, report)

    def _resume(self, problem: DualProblem, merged: Merged, rows: Indices, earlier: Result) -> DualProblem:
        if earlier.state is not None and np.array_equal(earlier.state[0], rows):
            return started_from(problem, earlier.state[1].coef, earlier.state[1])
        return started_from(problem, merged.gather(earlier.support, earlier.coef)[rows])

    def _limits_for(self, limits: Limits, count: int, variables: int) -> Limits:
        """A variable moves several times before it settles. Doing that among fewer rows pays on a large problem,
        unless the values are cached or, as in regression, most rows stay near the margin."""
        if self._settings.device == "cuda":
            return dataclasses.replace(limits, most_active=_MOST_ACTIVE)
        if self._computes_each_value(count) and variables == count >= _LARGE:
            return dataclasses.replace(limits, most_active=min(count // 5, _MOST_ACTIVE))
        return limits

    def _computes_each_value(self, count: int) -> bool:
        return type(self.operator) is Tiled and not worth_caching(self.operator.value_cost, count)

    def _operator_for(self, rows: Indices, variables: int) -> Operator:
        whole, count = self.operator, len(rows)
        operator: Operator = Selection(whole, rows)
        dear = worth_caching(whole.value_cost, count)
        # A few rows of a large resident matrix are slow to gather too.
        scattered = isinstance(whole, GivenValues | Resident) and len(whole.sizes) > 4 * SMALL
        if (dear or scattered) and count <= min(SMALL, self.limits.largest_block // 2):
            # Its products read by column, and a caller's matrix may be symmetric only to rounding.
            operator = Resident(np.ascontiguousarray(whole.block(rows, rows, True).T), Bounds.of(operator))
        # Products through w need no lines. But on rows about as wide as they are many, the blocks do.
        elif dear and not (isinstance(whole, Linear) and count > 200 * whole.value_cost):
            operator = Cached(operator, self._cache_room, self.threads)
        return (
            operator
            if variables == count
            else Selection(operator, np.tile(np.arange(count), 2), repeats=True)
        )
