"""The driver's side of one problem on a cluster: a shard made of the workers' parts, and the block's source."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.cluster.part import DenseEncoding, Moves, Overall, Standing
from widemargin.cluster.rows import SpreadRows
from widemargin.kernels.functions import Kernel
from widemargin.kernels.tiled import Tiled
from widemargin.solver.block import Block
from widemargin.solver.problem import DualProblem, Products
from widemargin.solver.selection import CAN_FALL, CAN_RISE, GROUP, find_extremes
from widemargin.solver.shard import likely_error

# Room for the extremes of both groups and directions, beside the variables that just moved.
_SMALLEST_OFFER = 16
# Rows with a coefficient at the start pass through the driver this many values at a time.
_VALUES_AT_ONCE = 1 << 22


class Offered:
    """The block source: the rows of the variables that the workers offered last."""

    def __init__(self, kernel: Kernel, has_fast_form: bool, value_cost: float, threads: int) -> None:
        self.kernel, self.has_fast_form, self.value_cost = kernel, has_fast_form, value_cost
        self._threads = threads

    def hold(self, variables: Indices, X: Vector) -> None:
        self._variables, self._order, self.X = variables, np.argsort(variables), X

    def places(self, variables: Indices) -> Indices:
        return self._order[np.searchsorted(self._variables, variables, sorter=self._order)]

    def square(self, rows: Indices, precise: bool, buffer: Array | None = None) -> Array:
        kernel = Tiled(DenseEncoding(self.kernel, self.X), threads=self._threads)
        return kernel.square(self.places(rows), precise, buffer)


def _surviving(method: Callable[..., Any]) -> Callable[..., Any]:
    """If a worker is lost, the parts are rebuilt from the coefficients and the method starts again."""

    @functools.wraps(method)
    def run(self: "Composite", *arguments: Any, **named: Any) -> Any:
        def attempt() -> Any:
            if self._built_for != self._spread.deals:
                self._build()
            return method(self, *arguments, **named)

        return self._spread.surviving(attempt)

    return run


class Composite:
    """Answers the loop as a `Shard` does. The coefficients are kept here too: all else follows from them."""

    # Two trips to the workers, over a quick network.
    round_cost = 4e6

    def __init__(
        self,
        spread: SpreadRows,
        rows: Indices,
        problem: DualProblem,
        offered: Offered,
        shrinking: bool,
        precise: bool,
    ) -> None:
        self._spread, self._rows, self._problem, self._offered = spread, rows, problem, offered
        self._shrinking, self.precise = shrinking, precise
        self.coef, self.spent = problem.start.copy(), 0.0
        self._built_for, self._is_checked = 0, False
        self.wake()

    @_surviving
    def products(self) -> Products:
        sums, drift = np.empty((2, len(self.coef)))
        for members, part in zip(self._members, self._run_everywhere("products"), strict=True):
            sums[members], drift[members] = part.sums, part.drift
        return Products(self.coef, sums, drift)

    @_surviving
    def noise(self, precise: bool) -> float:
        rounding, euclidean, absolute, linear = np.transpose(self._run_everywhere("error_terms", precise))
        norms = float(np.hypot.reduce(euclidean)), float(absolute.sum())
        return likely_error(float(rounding.max()), *norms, float(linear.max()), precise)

    @_surviving
    def worst_violators(self, size: int) -> Block:
        blocks, rows = zip(*self._run("offer", self._shares(size)), strict=True)
        renumbered = (
            block._replace(variables=members[block.variables])
            for block, members in zip(blocks, self._members, strict=True)
        )
        block = Block(*map(np.concatenate, zip(*renumbered, strict=True)))
        self._offered.hold(block.variables, np.concatenate(rows))
        return block

    @_surviving
    def narrow(self, size: int) -> bool:
        return any(self._run("keep_only", self._shares(size)))

    @_surviving
    def apply(self, block: Block) -> int:
        self._is_checked = False
        moved = np.flatnonzero(block.coef != self.coef[block.variables])
        variables, values, count = block.variables[moved], block.coef[moved], len(self._rows)
        places, first = np.unique(variables % count, return_index=True)
        # The driver's coefficients change only once every worker has followed, so that this can be repeated.
        table = self.coef.reshape(-1, count)[:, places]
        table[variables // count, np.searchsorted(places, variables % count)] = values
        moves = self._moves(places, table.sum(axis=0), self._offered.X[moved[first]])
        shares = zip(self._spread.split(self._rows[variables % count]), self._members, strict=True)
        self._run(
            "follow",
            ((moves, np.searchsorted(members, variables[own]), values[own]) for own, members in shares),
        )
        self.coef[variables] = values
        return len(moved)

    @_surviving
    def waking_cost(self) -> float:
        return max(self._run_everywhere("waking_cost"))

    @_surviving
    def wake(self) -> None:
        if self.n_active < len(self.coef):
            self._run_everywhere("wake")

    @_surviving
    def check(self) -> float:
        # Each part makes its own extremes exact, which makes the overall ones so.
        error = max(self._run_everywhere("check"))
        self._is_checked = True
        return error

    def _build(self) -> None:
        spread, problem, count = self._spread, self._problem, len(self._rows)
        rows = np.resize(self._rows, len(self.coef))
        self._members = spread.split(rows)
        self._slots, self._slots_used = np.full(count, -1), 0

        scalars = {"diagonal_weight": problem.diagonal_weight, "tie_width": problem.tie_width}

        def beginning(members: Indices) -> tuple[Any, ...]:
            vectors = (
                vector[members] for vector in (problem.linear, problem.lower, problem.upper, self.coef)
            )
            groups = None if problem.groups is None else problem.groups[members]
            own = DualProblem(*vectors)._replace(groups=groups, **scalars)  # type: ignore[arg-type]
            return self._offered.kernel, own, rows[members] // spread.n_workers, self._shrinking

        self._combine(spread.ask("begin", map(beginning, self._members)))
        coef, step = self.coef.reshape(-1, count).sum(axis=0), max(1, _VALUES_AT_ONCE // spread.shape[1])
        support = coef.nonzero()[0]
        for start in range(0, len(support), step):
            places = support[start : start + step]
            moves = self._moves(places, coef[places], spread.fetch(self._rows[places]))
            self._run_everywhere("follow", moves, np.zeros(0, np.intp), np.zeros(0))
        if self._is_checked:
            # The loop is about to trust the gap.
            self._run_everywhere("check")
        self._built_for = spread.deals

    def _moves(self, places: Indices, coef: Vector, X: Vector) -> Moves:
        new = self._slots[places] < 0
        first, self._slots_used = self._slots_used, self._slots_used + int(new.sum())
        self._slots[places[new]] = np.arange(first, self._slots_used)
        return Moves(self._slots[places], coef, X[new])

    def _shares(self, size: int) -> list[tuple[Overall, int]]:
        """Each worker has the same mix of rows, so the worst of each make up about the worst of all."""
        shares = (size * standing.n_active // max(1, self.n_active) for standing in self._standings)
        return [(self._overall, max(_SMALLEST_OFFER, share)) for share in shares]

    def _run_everywhere(self, method: str, *arguments: Any) -> Sequence[Any]:
        return self._run(method, [arguments] * self._spread.n_workers)

    def _run(self, method: str, arguments: Iterable[Sequence[Any]]) -> Sequence[Any]:
        replies = self._spread.ask("run", ((method, self.precise, *own) for own in arguments))
        results, standings = zip(*replies, strict=True)
        self._combine(standings)
        return results

    def _combine(self, standings: Sequence[Standing]) -> None:
        self._standings = standings
        self.n_active: int = sum(standing.n_active for standing in standings)
        self.n_free = sum(standing.n_free for standing in standings)
        self.spent += max(standing.spent for standing in standings)
        # The parts' extremes stand in for their variables.
        slopes, n_groups = (
            np.concatenate([one.extremes for one in standings]),
            len(standings[0].extremes) // 2,
        )
        kinds = [way + group * GROUP for group in range(n_groups) for way in (CAN_RISE, CAN_FALL)]
        status, extremes = np.array(kinds * len(standings), np.int8), np.empty(2 * n_groups)
        self.offsets = np.empty(n_groups)
        self.gap = find_extremes(np.arange(len(slopes)), slopes, status, extremes, self.offsets)
        self._overall = Overall(extremes, self.offsets, self.gap)
