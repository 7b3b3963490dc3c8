"""The driver's side of one problem on a cluster: a `Shard` made of the workers' own."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from widemargin import costs
from widemargin.arrays import Array, FloatType, Indices, Vector
from widemargin.cluster.rows import DistributedRows
from widemargin.cluster.worker_shard import Overall, ShardSummary, Update, WorkerShard, portable_encoding
from widemargin.kernels.functions import Kernel
from widemargin.kernels.rounding import likely_error
from widemargin.operators.tiled import Tiled
from widemargin.planning.fit import Plan
from widemargin.solver.gap import CAN_FALL, CAN_RISE, GROUP, measure_gap
from widemargin.solver.problem import DualProblem, Products
from widemargin.solver.start import feasible_start
from widemargin.solver.subproblem import WorkingSet

# Room for the extremes of both groups and directions, beside the variables that just moved.
_SMALLEST_OFFER = 16
# Rows with a coefficient at the start pass through the driver this many values at a time.
_VALUES_AT_ONCE = 1 << 22


def _surviving(method: Callable[..., Any]) -> Callable[..., Any]:
    """If a worker is lost, the workers' shards are rebuilt from the coefficients and the method starts again."""

    @functools.wraps(method)
    def run(self: "DistributedShard", *arguments: Any, **named: Any) -> Any:
        def attempt() -> Any:
            if self._built_for != self._X.deals:
                self._build()
            return method(self, *arguments, **named)

        return self._X.surviving(attempt)

    return run


class DistributedShard:
    """The coefficients are kept here too: all else follows from them. The variables belong to the `rows` of X."""

    round_cost = costs.CLUSTER_ROUND

    def __init__(
        self, X: DistributedRows, rows: Indices, problem: DualProblem, kernel: Kernel, plan: Plan, dtype: Any
    ) -> None:
        self._X, self._rows, self._problem, self._kernel, self._plan = X, rows, problem, kernel, plan
        self.dtype: FloatType = dtype
        self.value_cost = plan.value_cost
        self.coef, self.spent = feasible_start(problem).copy(), 0.0
        self._built_for, self._is_checked = 0, False
        self.unshrink()

    def square(self, variables: Indices, dtype: FloatType, buffer: Array) -> Array:
        kernel = Tiled(portable_encoding(self._kernel, self._offered), threads=self._plan.budget.threads)
        return kernel.square(np.arange(len(variables)), dtype, buffer)

    @_surviving
    def products(self) -> Products:
        sums, error = np.empty((2, len(self.coef)))
        for members, part in zip(self._members, self._run_everywhere(WorkerShard.products), strict=True):
            sums[members], error[members] = part.sums, part.error
        return Products(self.coef, sums, error)

    @_surviving
    def likely_error(self, dtype: FloatType) -> float:
        rounding, l2, l1, linear = np.transpose(self._run_everywhere(WorkerShard.error_terms, dtype))
        norms = float(np.hypot.reduce(l2)), float(l1.sum())
        return likely_error(float(rounding.max()), *norms, float(linear.max()), dtype)

    @_surviving
    def select_working_set(self, size: int) -> WorkingSet:
        offers, rows = zip(*self._run(WorkerShard.offer, self._shares(size)), strict=True)
        self._offered, (variables, *state) = np.concatenate(rows), zip(*offers, strict=True)
        renumbered = [members[own] for own, members in zip(variables, self._members, strict=True)]
        return WorkingSet(*map(np.concatenate, (renumbered, *state)))

    @_surviving
    def shrink_to(self, size: int) -> bool:
        return any(self._run(WorkerShard.keep_only, self._shares(size)))

    @_surviving
    def apply(self, chosen: WorkingSet) -> int:
        self._is_checked = False
        moved = np.flatnonzero(chosen.coef != self.coef[chosen.variables])
        variables, values, count = chosen.variables[moved], chosen.coef[moved], len(self._rows)
        places, first = np.unique(variables % count, return_index=True)
        # The driver's coefficients change only once every worker has followed, so that this can be repeated.
        table = self.coef.reshape(-1, count)[:, places]
        table[variables // count, np.searchsorted(places, variables % count)] = values
        update = self._update(places, table.sum(axis=0), self._offered[moved[first]])
        shares = zip(self._X.split(self._rows[variables % count]), self._members, strict=True)
        arguments = ((update, members.searchsorted(variables[own]), values[own]) for own, members in shares)
        self._run(WorkerShard.follow, arguments)
        self.coef[variables] = values
        return len(moved)

    @_surviving
    def unshrinking_cost(self) -> float:
        return max(self._run_everywhere(WorkerShard.unshrinking_cost))

    @_surviving
    def unshrink(self) -> None:
        if self.n_active < len(self.coef):
            self._run_everywhere(WorkerShard.unshrink)

    @_surviving
    def check(self) -> float:
        # Each worker makes its own extremes exact, which makes the overall ones so.
        error = max(self._run_everywhere(WorkerShard.check))
        self._is_checked = True
        return error

    def _build(self) -> None:
        X, problem, count = self._X, self._problem, len(self._rows)
        rows = np.resize(self._rows, len(self.coef))
        self._members = X.split(rows)
        self._slots, self._slots_used = np.full(count, -1), 0

        def beginning(members: Indices) -> tuple[Any, ...]:
            terms = problem.restricted(members)._replace(start=self.coef[members])
            return self._kernel, terms, rows[members] // X.n_workers, self._plan.job.shrinking

        self._combine(X.ask("begin", map(beginning, self._members)))
        coef, step = self.coef.reshape(-1, count).sum(axis=0), max(1, _VALUES_AT_ONCE // X.shape[1])
        support = coef.nonzero()[0]
        for start in range(0, len(support), step):
            places = support[start : start + step]
            update = self._update(places, coef[places], X.fetch(self._rows[places]))
            self._run_everywhere(WorkerShard.follow, update, np.zeros(0, np.intp), np.zeros(0))
        if self._is_checked:
            # The rebuilt gradients are unchecked, and the loop would take their gap for a checked one.
            self._run_everywhere(WorkerShard.check)
        self._built_for = X.deals

    def _update(self, places: Indices, coef: Vector, X: Vector) -> Update:
        new = self._slots[places] < 0
        first, self._slots_used = self._slots_used, self._slots_used + int(new.sum())
        self._slots[places[new]] = np.arange(first, self._slots_used)
        return Update(self._slots[places], coef, X[new])

    def _shares(self, size: int) -> list[tuple[Overall, int]]:
        """Each worker has the same mix of rows, so the worst of each make up about the worst of all."""
        shares = (size * summary.n_active // max(1, self.n_active) for summary in self._summaries)
        return [(self._overall, max(_SMALLEST_OFFER, share)) for share in shares]

    def _run_everywhere(self, method: Callable[..., Any], *arguments: Any) -> Sequence[Any]:
        return self._run(method, [arguments] * self._X.n_workers)

    def _run(self, method: Callable[..., Any], arguments: Iterable[Sequence[Any]]) -> Sequence[Any]:
        replies = self._X.ask("run", ((method, self.dtype, *own) for own in arguments))
        results, summaries = zip(*replies, strict=True)
        self._combine(summaries)
        return results

    def _combine(self, summaries: Sequence[ShardSummary]) -> None:
        self._summaries = summaries
        self.n_active: int = sum(summary.n_active for summary in summaries)
        self.n_free = sum(summary.n_free for summary in summaries)
        self.spent += max(summary.spent for summary in summaries)
        # The workers' extremes stand in for their variables.
        n_groups = len(self._problem.totals)
        kinds = [way + group * GROUP for group in range(n_groups) for way in (CAN_RISE, CAN_FALL)]
        slopes, status = np.concatenate([one.extremes for one in summaries]), np.array(kinds, np.int8)
        self.gap, extremes, self.offsets = measure_gap(slopes, np.tile(status, len(summaries)), n_groups)
        self._overall = extremes, self.offsets, self.gap
