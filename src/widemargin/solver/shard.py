"""The state that a solve keeps for each variable: its coefficient, its gradient, and whether it is active."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from widemargin import costs
from widemargin.arrays import Array, Arrays, FloatType, Indices, Vector
from widemargin.compiled.jit import brief
from widemargin.compiled.vectors import at
from widemargin.kernels.rounding import OVERFLOW, UNDERFLOW_L1, likely_error, summing_error, unit_rounding
from widemargin.operators.base import Operator
from widemargin.solver import selection
from widemargin.solver.gap import FREE, assign, find_doubtful, find_extremes, gap_error
from widemargin.solver.problem import DualProblem, Products
from widemargin.solver.selection import BINS
from widemargin.solver.start import feasible_start
from widemargin.solver.subproblem import WorkingSet

_UNIT = unit_rounding(np.float64)
# The columns whose coefficient has changed, the changes, and their L1 norm weighted by the kernel norms.
Moves = tuple[Indices, Vector, float]


class Columns(Protocol):
    """The coefficients that a shard's gradients sum over. They are its own, unless it has only some variables."""

    def snapshot(self) -> Vector: ...

    def moves_since(self, snapshot: Vector) -> Moves: ...


class _Shrunk(NamedTuple):
    """Variables whose gradient is no longer updated, and the coefficients that it was last right for."""

    variables: Indices
    snapshot: Vector


@brief
def _find_moves(
    variables: Indices, now: Vector, then: Vector, kernel_norms: Vector, columns: Indices, moves: Vector
) -> tuple[int, float]:
    """List the variables whose value `now` differs from `then`. Return their number, and their weighted L1 norm."""
    length, weighted_l1 = 0, 0.0
    for place in range(len(variables)):
        variable = at(variables, place)
        move = at(now, place) - at(then, variable)
        columns[np.uintp(length)], moves[np.uintp(length)] = variable, move
        length += move != 0
        weighted_l1 += abs(move) * at(kernel_norms, variable)
    return length, weighted_l1


@brief
def _add_product(variables: Indices, sums: Vector, bounds: Any, gradient: Vector, errors: Vector) -> None:
    rounding, row_kernel_norms, summing, weighted_l1 = bounds
    for place in range(len(variables)):
        variable = np.uintp(at(variables, place))
        gradient[variable] += at(sums, place)
        error = (at(rounding, variable) + summing * at(row_kernel_norms, variable)) * weighted_l1
        errors[variable] += error + _UNIT * abs(gradient[variable])


@brief
def _error_terms(coef: Vector, base: Vector, bounds: Arrays, status: Array, last_moved: Indices) -> Any:
    """Among the variables that set the gap: the worst rounding, two norms of what it multiplies, and the worst
    error in a linear term."""
    kernel_norms, rounding, linear_error = bounds
    total = squares = worst = worst_linear = 0.0
    for variable in range(len(coef)):
        term = (at(coef, variable) - at(base, variable)) * at(kernel_norms, variable)
        total += abs(term)
        squares += term * term
        free = at(status, variable) & FREE == FREE
        worst = max(worst, at(rounding, variable) if free else 0.0)
        worst_linear = max(worst_linear, at(linear_error, variable) if free else 0.0)
    for variable in last_moved:
        worst = max(worst, at(rounding, variable))
    return worst, np.sqrt(squares), total, worst_linear


class LocalShard:
    """A `Shard` in this process's memory. `kernel` has a row for each variable, and a column for each of `columns`."""

    round_cost = costs.ROUND
    columns: Columns | None = None

    def __init__(self, problem: DualProblem, kernel: Operator, shrinking: bool, dtype: FloatType) -> None:
        self._problem, self._kernel, self._shrinking = problem, kernel, shrinking
        self.dtype, self.square, self.value_cost, self.spent = dtype, kernel.square, kernel.value_cost, 0.0
        self._norms = kernel.kernel_norms if self.columns is None else kernel.row_kernel_norms
        count, n_groups = len(problem.linear), len(problem.totals)
        self._everyone = np.arange(count)
        self._activate(self._everyone)
        self._shrunk: list[_Shrunk] = []
        self._last_moved: Indices = self._everyone[:0]
        self._checked = self._zeros = np.zeros(count)
        # Each group's lowest gradient that can rise, and highest that can fall.
        self.extremes, self.offsets = np.empty(2 * n_groups), np.empty(n_groups)
        self._ranks, self._counts = np.empty(count, np.int16), np.empty(4 * n_groups * BINS, np.int32)
        self._chosen, self._move_buffers = np.zeros(count, bool), (np.empty(count, np.intp), np.empty(count))

        self.coef, self._status, self.n_free = np.empty(count), np.zeros(count, np.int8), 0
        self._assign(self._everyone, feasible_start(problem))
        known = problem.known or Products(self._zeros, self._zeros, self._zeros)
        self._linear_error = 4 * _UNIT * np.abs(problem.linear)
        if problem.diagonal_weight:
            self._linear_error += problem.diagonal_weight * kernel.rounding(np.float64) * self._norms
        # The error bounds how far rounding has moved each gradient from its exact value.
        self._gradient, self._gradient_error = problem.linear + known.sums, known.error + self._linear_error
        if problem.known:
            # They may have been scaled.
            weighted_l1 = float((np.abs(known.coef) * self._norms).sum())
            self._gradient_error += summing_error(0) * weighted_l1 * kernel.row_kernel_norms
        self._catch_up(self._everyone, known.coef, dtype)
        self._find_extremes()

    def products(self) -> Products:
        error = self._gradient_error + _UNIT * abs(self._gradient)
        return Products(self.coef, self._gradient - self._problem.linear, error)

    def likely_error(self, dtype: FloatType) -> float:
        return likely_error(*self.error_terms(dtype), dtype)

    def error_terms(self, dtype: FloatType) -> tuple[float, float, float, float]:
        base = self._zeros if dtype is np.float64 else self._checked
        bounds = self._norms, self._kernel.rounding(dtype), self._linear_error
        return _error_terms(self.coef, base, bounds, self._status, self._last_moved)

    def select_working_set(self, size: int) -> WorkingSet:
        if self.n_active > min(size, costs.SMALL_PROBLEM):
            self._rank_and_shrink()
        variables = self._choose(size, self._last_moved) if self.n_active > size else self._active
        (lower, upper, groups), offsets = self._problem.box, self.offsets
        groups = groups[variables]
        gradient = self._gradient[variables] - (offsets[groups] if len(offsets) > 1 else offsets)
        coef, box = self.coef[variables], (lower[variables], upper[variables], groups)
        return WorkingSet(variables, gradient, coef, *box)

    def shrink_to(self, size: int) -> bool:
        self._rank_and_shrink()
        if self.n_active <= size:
            return False
        kept = self._choose(size, self._active)
        self._shrink(np.setdiff1d(self._active, kept, assume_unique=True), kept)
        return True

    def apply(self, chosen: WorkingSet) -> int:
        moves = self._find_moves(chosen.variables, chosen.coef, self.coef)
        self._assign(chosen.variables, chosen.coef)
        self._follow(moves, moves[0].copy())
        return len(moves[0])

    def apply_moves(self, moves: Moves, variables: Indices, values: Vector) -> None:
        """`apply` for a shard with other `columns`: all their moves, and its own variables that made some."""
        self._assign(variables, values)
        self._follow(moves, variables)

    def unshrinking_cost(self) -> float:
        shapes = ((len(some), len(self._moves_since(snapshot)[0])) for some, snapshot in self._shrunk)
        return sum(self._kernel.product_cost(*shape) for shape in shapes)

    def unshrink(self) -> None:
        if self._shrunk:
            for variables, snapshot in self._shrunk:
                self._catch_up(variables, snapshot, self.dtype)
            self._shrunk = []
            self._activate(self._everyone)
            self._find_extremes()

    def check(self) -> float:
        # Only a variable whose gradient could be an extreme, given its error, needs computing again.
        self.unshrink()
        self._checked, doubtful = self.coef.copy(), np.empty(len(self.coef), np.intp)
        state = self._gradient, self._gradient_error, self._status
        doubtful = doubtful[: find_doubtful(*state, len(self.offsets), self._problem.tie_width, doubtful)]
        self._gradient[doubtful] = self._problem.linear[doubtful]
        self._gradient_error[doubtful] = self._linear_error[doubtful]
        self._catch_up(doubtful, self._zeros, np.float64)
        if not np.isfinite(self._gradient).all():
            raise ValueError(f"{OVERFLOW} Scale the data, or lower gamma, degree or C.")
        self._find_extremes()
        return gap_error(doubtful, *state, self.extremes)

    def _activate(self, variables: Indices) -> None:
        self._active, self.n_active = variables, len(variables)

    def _choose(self, size: int, favoured: Indices) -> Indices:
        state, variables = (self._ranks, self._counts, self._status, self._chosen), np.empty(size, np.intp)
        return variables[: selection.choose_working_set(self._active, state, favoured, variables)]

    def _rank_and_shrink(self) -> None:
        # A group that is nearly solved will be disturbed by as much as the other one still has to move.
        margin = (len(self.offsets) - 1) * self.gap / 2 if self._shrinking else np.inf
        state = self._gradient, self._status, self.extremes
        shrinkable = selection.rank_violations(self._active, state, margin, self._ranks, self._counts)
        if shrinkable > costs.SHRINK_SHARE * self.n_active:
            staying, leaving = np.empty(self.n_active - shrinkable, np.intp), np.empty(shrinkable, np.intp)
            selection.split_off_shrinkable(self._active, self._ranks, staying, leaving)
            self._shrink(leaving, staying)

    def _shrink(self, leaving: Indices, staying: Indices) -> None:
        self._shrunk.append(_Shrunk(leaving, self.columns.snapshot() if self.columns else self.coef.copy()))
        self._activate(staying)

    def _assign(self, variables: Indices, values: Vector) -> None:
        self.n_free += assign(variables, values, self.coef, self._problem.box, self._status)

    def _find_moves(self, variables: Indices, now: Vector, then: Vector) -> Moves:
        columns, changes = self._move_buffers
        length, weighted_l1 = _find_moves(variables, now, then, self._norms, columns, changes)
        return columns[:length], changes[:length], weighted_l1

    def _moves_since(self, snapshot: Vector) -> Moves:
        if self.columns:
            return self.columns.moves_since(snapshot)
        return self._find_moves(self._everyone, self.coef, snapshot)

    def _follow(self, moves: Moves, moved: Indices) -> None:
        self._add(self._active, moves, self.dtype)
        self._last_moved = moved
        self._find_extremes()

    def _catch_up(self, variables: Indices, snapshot: Vector, dtype: FloatType) -> None:
        self._add(variables, self._moves_since(snapshot), dtype)

    def _add(self, variables: Indices, moves: Moves, dtype: FloatType) -> None:
        kernel, (columns, changes, weighted_l1) = self._kernel, moves
        if len(variables) and len(columns):
            sums = kernel.product(variables, columns, changes, dtype)
            weighted_l1 += UNDERFLOW_L1 * len(columns) if dtype is np.float32 else 0
            summing = summing_error(kernel.long_sums(len(columns)))
            bounds = kernel.rounding(dtype), kernel.row_kernel_norms, summing, weighted_l1
            _add_product(variables, sums, bounds, self._gradient, self._gradient_error)
            self.spent += kernel.product_cost(len(variables), len(columns))

    def _find_extremes(self) -> None:
        state = self._gradient, self._status, self.extremes, self.offsets
        self.gap: float = find_extremes(self._active, *state)
