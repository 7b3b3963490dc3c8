"""The plan for a fit: a pure function of the data's shape, the kernel, the job and the budget."""

import enum
import math
from typing import Any, NamedTuple

import numpy as np

from widemargin import costs
from widemargin.arrays import FloatType
from widemargin.kernels.functions import Kernel

# For each value among a working set's variables: itself in float64, and the matrices of a Newton step.
_WORKING_SET_BYTES = 20
# A whole matrix may take this share of the memory.
_MEMORY_SHARE = 0.75


class Method(enum.Enum):
    """Where kernel values come from."""

    TILED = "computed when they are needed"
    LINEAR = "not needed for products, which go through the weight vector"
    POLYNOMIAL = "not needed for large products, which go through the multiplied-out polynomial"
    GRAM = "computed once, by BLAS"
    DISTANCES = "read from distances or inner products that are computed once, for every gamma"
    RESIDENT = "computed once, and kept"
    PRECOMPUTED = "read from the given matrix"
    CALLABLE = "asked of the kernel function when they are needed"
    CALLED_ONCE = "asked of the kernel function once, and kept"
    CUDA = "computed on the CUDA device when they are needed"


_WHOLE_MATRIX = Method.GRAM, Method.DISTANCES, Method.RESIDENT, Method.CALLED_ONCE


class DataShape(NamedTuple):
    """All but the first are for a built-in kernel, and come from its `Encoding`."""

    rows: int
    features: int = 0
    is_array: bool = False
    uses_sparse_loop: bool = False
    has_rare_features: bool = False
    value_cost: float = 0.0


class Job(NamedTuple):
    """About `fits` models, each of `functions` problems on the `share` of the rows."""

    functions: int = 1
    share: float = 1.0
    fits: float = 1
    is_classifier: bool = False
    # The number of classes if the problems are their pairs, and else 0.
    paired_classes: int = 0
    variables_per_row: int = 1
    starts_at_zero: bool = True
    # Batches and pilots are short cuts for SMO, and serve no other solver.
    uses_smo: bool = True
    tol: float = 1e-3
    shrinking: bool = True
    # How many gammas may be in use at once.
    gammas: int = 1
    # Only for the plan's description: the rows that have a weight, in each of the paired classes or else in all.
    sizes: tuple[int, ...] = ()

    @property
    def shares_rows(self) -> bool:
        """Whether a model's problems all have the same kernel matrix."""
        return self.functions > 1 and self.share == 1


class Budget(NamedTuple):
    """`device` is "cpu", "cuda", or "workers" for rows that are distributed over a cluster."""

    memory: int
    threads: int = 1
    device: str = "cpu"


class Forecast(NamedTuple):
    """The shares of the rows that a pilot expects to be support vectors, and to be free ones."""

    support: float
    free: float


class ProblemPlan(NamedTuple):
    """How one problem is solved."""

    gathers: bool
    caches: bool
    may_use_float32: bool
    has_pilot: bool
    starts_from_primal: bool
    shrinking: bool
    # If not 0, rounds work on this many violators at a time, and the other rows catch up in between.
    max_active: int
    max_working_set: int

    def dtype_for(self, kernel: Any) -> FloatType:
        """The type to start in. Asking an operator whether it supports float32 converts its rows."""
        return np.float32 if self.may_use_float32 and kernel.supports_float32 else np.float64


class Plan(NamedTuple):
    shape: DataShape
    job: Job
    budget: Budget
    method: Method
    reason: str
    # Nanoseconds for one kernel value by that method, and for all that one model needs.
    value_cost: float
    model_cost: float
    # Whether a pilot's forecast could change the method to `RESIDENT`.
    awaits_forecast: bool
    # Whether a `RESIDENT` matrix has a float32 copy, which is quicker to read.
    keeps_float32: bool
    merges_duplicates: bool
    # Pairs of classes with at most this many rows each are solved in batches.
    batched_class: int
    # The bytes left after any whole matrix, the problems that share them, and what each spends them on.
    room: int
    problems_at_once: int
    max_working_set: int
    cache_bytes: int

    def for_problem(self, rows: int, tol: float) -> ProblemPlan:
        job, method, is_local = self.job, self.method, self.budget.device != "workers"
        is_slow = is_local and _is_worth_caching(self.value_cost, rows, job)
        gathers = is_slow and rows <= min(costs.SMALL_PROBLEM, self.max_working_set // 2)
        # Products through w need no kernel rows. But on rows about as wide as they are many, the working sets do.
        is_tall = method is Method.LINEAR and rows > costs.LINEAR_CACHE_ROWS * self.value_cost
        # The nu forms cannot start at zero, so any pilot beats their arbitrary start.
        is_cheap = method in (Method.LINEAR, Method.POLYNOMIAL) or self.value_cost <= costs.PILOT_VALUE
        has_pilot = is_local and job.uses_smo and rows >= costs.PILOT_ROWS
        # A variable moves several times before it settles. Doing that among fewer rows pays on a large problem,
        # unless the values are cached or, as in regression, most rows stay near the margin.
        is_large = rows >= costs.LARGE_PROBLEM and job.variables_per_row == 1
        max_active = costs.MAX_ACTIVE if method is Method.CUDA else 0
        if method is Method.TILED and is_large and not is_slow:
            max_active = min(int(rows * costs.ACTIVE_SHARE), costs.MAX_ACTIVE)
        has_primal = method is Method.LINEAR and _has_primal_start(self.shape, job, self.budget, rows)
        return ProblemPlan(
            gathers=gathers,
            caches=is_slow and not gathers and not is_tall,
            may_use_float32=rows * job.variables_per_row > costs.SMALL_PROBLEM and tol >= costs.FLOAT32_TOL,
            has_pilot=has_pilot and not has_primal and (is_cheap or not job.starts_at_zero),
            starts_from_primal=has_primal,
            shrinking=job.shrinking,
            max_active=max_active if job.shrinking else 0,
            max_working_set=self.max_working_set,
        )

    def threads_for(self, models: float) -> int:
        """For tasks that each fit this many models. Small ones spend their time in Python, and contend for the GIL."""
        # Each model may need a matrix for a gamma of its own. Its functions can use the threads instead.
        if models >= 1 and self.method is Method.RESIDENT and self.job.gammas > 1:
            return 1
        return self.budget.threads if models * self.model_cost > costs.THREAD_PROBLEM else 1

    def is_trivial(self, n_support: int | None) -> bool:
        """Whether the next problem is likely to be too small for a thread, given the last one's support vectors."""
        if n_support is None:
            return self.model_cost < 20 * costs.THREAD_PROBLEM * self.job.functions
        return 4 * self.shape.rows * self.job.share * n_support * self.value_cost < costs.THREAD_PROBLEM


def plan_fit(
    shape: DataShape, kernel: Kernel, job: Job, budget: Budget, forecast: Forecast | None = None
) -> Plan:
    rows, is_local = shape.rows, budget.device != "workers"
    matrix_fits = is_local and 8 * rows**2 <= _MEMORY_SHARE * budget.memory
    values = _values_for_a_model(rows, job)
    method, reason = _choose_method(shape, kernel, job, budget, job.fits * values, matrix_fits)
    # The matrix of one fit cannot serve another gamma, and a cheap value is as soon computed again.
    might_keep = method is Method.TILED and matrix_fits and job.fits <= 1 and job.uses_smo
    might_keep &= rows > costs.SMALL_PROBLEM and _is_worth_caching(shape.value_cost, rows * job.share, job)
    if might_keep and forecast is not None and _keeping_saves(job, shape.value_cost, forecast):
        method, reason = Method.RESIDENT, "a pilot expects most rows to be support vectors"

    matrices = job.gammas if method is Method.RESIDENT else int(method in _WHOLE_MATRIX)
    keeps_float32 = method is Method.RESIDENT and job.shares_rows and job.tol >= costs.FLOAT32_TOL
    keeps_float32 &= 12 * matrices * rows**2 <= _MEMORY_SHARE * budget.memory
    room = budget.memory - (12 if keeps_float32 else 8) * matrices * rows**2
    max_working_set = max(16, min(costs.MAX_WORKING_SET, math.isqrt(room // _WORKING_SET_BYTES)))
    working_bytes = _WORKING_SET_BYTES * min(max_working_set, rows * job.variables_per_row) ** 2
    has_several = is_local and job.functions * job.fits > 1
    at_once = max(1, min(budget.threads, room // working_bytes)) if has_several else 1
    other_costs = {Method.CALLABLE: costs.CALLABLE_VALUE, Method.CUDA: costs.CUDA_BLOCK_VALUE}
    is_read = method in (*_WHOLE_MATRIX, Method.PRECOMPUTED)
    value_cost = costs.GATHERED_VALUE if is_read else other_costs.get(method, shape.value_cost)
    has_batches = job.paired_classes and job.uses_smo and is_local and method not in other_costs
    batched = costs.BATCHED_CLASS if job.paired_classes > 2 else costs.BATCHED_LONE_CLASS
    # A small problem gains no time by merging. But a detector must treat copies of a row as it treats a weight.
    merges = rows > costs.SMALL_PROBLEM or not job.is_classifier
    return Plan(
        shape,
        job,
        budget,
        method,
        reason,
        value_cost,
        model_cost=math.inf if method is Method.CUDA else values * value_cost,
        awaits_forecast=might_keep and forecast is None,
        keeps_float32=keeps_float32,
        merges_duplicates=merges and kernel.is_built_in and method is not Method.GRAM,
        batched_class=min(batched, max_working_set // 4) if has_batches else 0,
        room=room,
        problems_at_once=at_once,
        max_working_set=max_working_set,
        cache_bytes=max(0, room // at_once - working_bytes),
    )


def _choose_method(
    shape: DataShape, kernel: Kernel, job: Job, budget: Budget, values: float, matrix_fits: bool
) -> tuple[Method, str]:
    """`values` is how many the whole job would compute if it kept none."""
    rows, is_linear = shape.rows, kernel.function == "linear"
    if budget.device == "cuda":
        return Method.CUDA, "device='cuda' asks"
    if kernel.is_precomputed:
        return Method.PRECOMPUTED, "the kernel is precomputed"
    if kernel.is_callable:
        if matrix_fits and (rows <= costs.CALLABLE_ROWS or values > rows**2):
            return Method.CALLED_ONCE, "the matrix fits in memory, and one call is quicker than many"
        return Method.CALLABLE, "the whole matrix would take too much time or memory"
    if is_linear and shape.is_array and matrix_fits and shape.features >= max(rows, costs.GRAM_FEATURES):
        return Method.GRAM, "the kernel is linear, and there are more features than rows"
    if is_linear and _has_primal_start(shape, job, budget, rows * job.share):
        return Method.LINEAR, "the kernel is linear"
    # Half the pairs in float64 and their fresh memory, against what reading them back saves.
    factor = costs.SMALL_PRODUCT_FACTOR if job.fits > 1 and shape.has_rare_features else 1
    keeping = rows**2 * (costs.FLOAT64_FACTOR / 2 * shape.value_cost + costs.RESIDENT_VALUE)
    if job.shares_rows and matrix_fits and 8 * job.gammas * rows**2 <= _MEMORY_SHARE * budget.memory:
        # Where gamma varies, a single model may have to pay for its matrix, and distances are the rival.
        cost = shape.value_cost if job.gammas == 1 else min(shape.value_cost, costs.GATHERED_VALUE)
        if keeping < (values if job.gammas == 1 else values / job.fits) * (cost - costs.SHARED_VALUE):
            return Method.RESIDENT, "all the decision functions use the same ones"
    if matrix_fits and keeping < values * (factor * shape.value_cost - costs.GATHERED_VALUE):
        return Method.DISTANCES, "each is needed often, and is slower to compute than to read"
    if is_linear:
        return Method.LINEAR, "the kernel is linear"
    is_dense = budget.device == "cpu" and not shape.uses_sparse_loop
    if is_dense and is_worth_expanding(kernel, rows, shape.features):
        return Method.POLYNOMIAL, "that has far fewer terms than there are rows"
    if matrix_fits:
        return Method.TILED, "keeping them would save no time"
    return Method.TILED, "the whole matrix would not fit in the budget"


def _has_primal_start(shape: DataShape, job: Job, budget: Budget, rows: float) -> bool:
    """For the linear kernel. The nu forms have no such primal. Its Hessian has a row and a column for each feature."""
    is_narrow = shape.features <= min(rows / costs.PRIMAL_TALLNESS, math.isqrt(budget.memory // 64))
    return (
        budget.device == "cpu"
        and job.uses_smo
        and job.starts_at_zero
        and is_narrow
        and rows >= costs.PRIMAL_ROWS
    )


def is_worth_expanding(kernel: Kernel, rows: int, features: int) -> bool:
    """For sums of a polynomial kernel over about this many dense rows."""
    if kernel.function != "poly" or not 2 <= kernel.degree <= costs.POLYNOMIAL_DEGREE:
        return False
    monomials = math.comb(features + kernel.degree - 1, features)
    return rows >= max(costs.POLYNOMIAL_ROWS, costs.MONOMIAL_COLUMN * monomials)


def _values_for_a_model(rows: int, job: Job) -> float:
    """About how many float32 kernel values are computed if none are kept, or their worth in float64 ones."""
    if job.paired_classes > 2 and rows <= costs.BATCHED_CLASS * job.paired_classes:
        return costs.BATCHED_MATRIX_SHARE * costs.FLOAT64_FACTOR * rows**2
    each = rows * job.share
    for_a_row = min(costs.FLOAT64_FACTOR * each, max(costs.ROW_VALUES, each * costs.MATRIX_SHARE))
    return job.functions * each * for_a_row


def _is_worth_caching(value_cost: float, rows: float, job: Job) -> bool:
    # Functions on the same rows share a cache, and so the cost of its fresh memory.
    rows /= job.functions if job.shares_rows else 1
    return value_cost > min(costs.CACHE_FROM + rows / costs.CACHE_ROWS, costs.CACHE_ALWAYS)


def _keeping_saves(job: Job, cost: float, forecast: Forecast) -> bool:
    """Whether half of all pairs in float64 cost less than the support vectors' rows and the check of the free ones."""
    support, free = forecast
    cached, checked = support * (1 - support / 2), free * (support - free / 2)
    # Between them, class pairs compute the values within a class many times.
    repeats = job.functions * job.share**2
    return cost + costs.RESIDENT_VALUE < repeats * (cached * (cost + costs.CACHED_VALUE) + 2 * checked * cost)
