"""The state that a solve keeps for each variable: its coefficient, its gradient, and whether it is active."""

from typing import NamedTuple

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.jit import brief
from widemargin.compiled.vectors import at
from widemargin.kernels.operator import Operator
from widemargin.kernels.rounding import UNDERFLOW_LOAD, unit_rounding
from widemargin.solver import selection
from widemargin.solver.block import Block
from widemargin.solver.problem import DualProblem, Products
from widemargin.solver.selection import BINS, CAN_FALL, CAN_RISE, FREE, GROUP

# This many variables are solved as one block, to the end: a round's bookkeeping would cost more than it saved.
SMALL = 320
# Parking fewer than this share of the active variables is not worth a batch.
_WORTH_PARKING = 0.15
_UNIT = unit_rounding(True)
# Roundings of a weight outside the operator: as a difference, in a row's net sum, and on its way into the model.
WEIGHT_ROUNDINGS = 6


class _Parked(NamedTuple):
    """Variables whose gradient is no longer updated, and the coefficients that it was last right for."""

    variables: Indices
    coef: Vector


@brief
def _take_over(
    variables: Indices,
    values: Vector,
    coef: Vector,
    lower: Vector,
    upper: Vector,
    groups: Array,
    status: Array,
) -> int:
    """Set some coefficients and their status. Return the change in the number of free variables."""
    freed = 0
    for place in range(len(variables)):
        variable, value = np.uintp(variables[place]), values[place]
        bits = (value < upper[variable]) * CAN_RISE + (value > lower[variable]) * CAN_FALL
        freed += int(bits == FREE) - int(status[variable] & FREE == FREE)
        coef[variable], status[variable] = value, bits + groups[variable] * GROUP
    return freed


@brief
def _find_moves(
    variables: Indices, now: Vector, then: Vector, sizes: Vector, columns: Indices, moves: Vector
) -> tuple[int, float]:
    """List the variables whose value `now` differs from `then`. Return their number, and their rounding load."""
    length, load = 0, 0.0
    for place in range(len(variables)):
        variable = at(variables, place)
        move = at(now, place) - at(then, variable)
        columns[np.uintp(length)], moves[np.uintp(length)] = variable, move
        length += move != 0
        load += abs(move) * at(sizes, variable)
    return length, load


@brief
def _add_product(
    variables: Indices,
    sums: Vector,
    rounding: Vector,
    row_sizes: Vector,
    summing: float,
    load: float,
    gradient: Vector,
    drift: Vector,
) -> None:
    for place in range(len(variables)):
        variable = np.uintp(at(variables, place))
        gradient[variable] += at(sums, place)
        error = (at(rounding, variable) + summing * at(row_sizes, variable)) * load
        drift[variable] += error + _UNIT * abs(gradient[variable])


@brief
def _error_terms(
    coef: Vector,
    base: Vector,
    sizes: Vector,
    rounding: Vector,
    linear_error: Vector,
    status: Array,
    last_moved: Indices,
) -> tuple[float, float, float, float]:
    """Among the variables that set the gap: the worst rounding, two norms of what it multiplies, and the worst
    error in a linear term."""
    total = squares = worst = worst_linear = 0.0
    for variable in range(len(coef)):
        term = (at(coef, variable) - at(base, variable)) * at(sizes, variable)
        total += abs(term)
        squares += term * term
        free = at(status, variable) & FREE == FREE
        worst = max(worst, at(rounding, variable) if free else 0.0)
        worst_linear = max(worst_linear, at(linear_error, variable) if free else 0.0)
    for variable in last_moved:
        worst = max(worst, at(rounding, variable))
    return worst, np.sqrt(squares), total, worst_linear


def likely_error(rounding: float, euclidean: float, absolute: float, linear: float, precise: bool) -> float:
    """An estimate, and no bound. It says when to stop trying, and never that a fit has converged."""
    # A float64 sum over rows sorted by class grows to half of `absolute` before it cancels, and is rounded
    # there. Float32 sums are short.
    return rounding * (euclidean / 10 + (absolute / 20 if precise else 0)) + linear / 10


class Shard:
    """All the variables of one problem, in this process's memory."""

    # Nanoseconds that a round takes, however little it does.
    round_cost = 100e3

    def __init__(self, problem: DualProblem, kernel: Operator, shrinking: bool, precise: bool) -> None:
        self._problem, self._kernel, self._shrinking = problem, kernel, shrinking
        self.precise = precise
        count, n_groups = len(problem.linear), 1 if problem.groups is None else 2
        self._groups = np.zeros(count, np.int8) if problem.groups is None else problem.groups
        self._active = self._everyone = np.arange(count)
        self._parked: list[_Parked] = []
        self._last_moved: Indices = self._everyone[:0]
        self._checked = self._zeros = np.zeros(count)
        self._extremes, self.offsets = np.empty(2 * n_groups), np.empty(n_groups)
        self._ranks, self._counts = np.empty(count, np.int16), np.empty(4 * n_groups * BINS, np.int32)
        self._chosen, self._columns, self._moves = (
            np.zeros(count, bool),
            np.empty(count, np.intp),
            np.empty(count),
        )
        # Nanoseconds spent on products, by the cost model.
        self.spent = 0.0

        self.coef, self._status, self.n_free = np.empty(count), np.zeros(count, np.int8), 0
        self._set(self._everyone, problem.start)
        known = problem.known or Products(self._zeros, self._zeros, self._zeros)
        self._linear_error = 4 * _UNIT * np.abs(problem.linear)
        if problem.diagonal_weight:
            self._linear_error += problem.diagonal_weight * kernel.rounding(True) * kernel.sizes
        # The drift bounds how far rounding has moved each gradient from its exact value.
        self._gradient, self._drift = problem.linear + known.sums, known.drift + self._linear_error
        if problem.known:
            # They may have been scaled.
            load = float((np.abs(known.coef) * kernel.sizes).sum())
            self._drift += WEIGHT_ROUNDINGS * _UNIT * load * kernel.row_sizes
        self._catch_up(self._everyone, known.coef, precise)
        self._find_extremes()

    @property
    def n_active(self) -> int:
        return len(self._active)

    def products(self) -> Products:
        """What a related problem can start from. No variable may be parked."""
        return Products(
            self.coef, self._gradient - self._problem.linear, self._drift + _UNIT * abs(self._gradient)
        )

    def noise(self, precise: bool) -> float:
        """The likely error in the gap from rounding alone. Errors of separate terms mostly cancel.

        In float32 that is the error since the last check. In float64 no check can remove it.
        """
        return likely_error(*self.error_terms(precise), precise)

    def error_terms(self, precise: bool) -> tuple[float, float, float, float]:
        base, kernel = self._zeros if precise else self._checked, self._kernel
        state = kernel.sizes, kernel.rounding(precise), self._linear_error, self._status, self._last_moved
        return _error_terms(self.coef, base, *state)

    def worst_violators(self, size: int) -> Block:
        """Park the variables that are far from violating, and offer up to `size` of the others."""
        if len(self._active) > min(size, SMALL):
            self._rank_and_park()
        variables = self._choose(size, self._last_moved) if len(self._active) > size else self._active
        groups, problem = self._groups[variables], self._problem
        gradient = self._gradient[variables] - (
            self.offsets if problem.groups is None else self.offsets[groups]
        )
        bounds = problem.lower[variables], problem.upper[variables]
        return Block(variables, gradient, self.coef[variables], *bounds, groups)

    def narrow(self, size: int) -> bool:
        """Park all but `size` of the free variables and worst violators. Return whether that took any violators."""
        self._rank_and_park()
        if len(self._active) <= size:
            return False
        kept = self._choose(size, self._active)
        self._parked.append(_Parked(np.setdiff1d(self._active, kept, assume_unique=True), self._snapshot()))
        self._active = kept
        return True

    def _choose(self, size: int, favoured: Indices) -> Indices:
        state = self._ranks, self._counts, self._status, favoured, self._chosen
        variables = np.empty(size, np.intp)
        return variables[: selection.choose_block(self._active, *state, variables)]

    def _rank_and_park(self) -> None:
        # A group that is nearly solved will be disturbed by as much as the other one still has to move.
        margin = (len(self.offsets) - 1) * self.gap / 2 if self._shrinking else np.inf
        state = self._gradient, self._status, self._extremes
        parkable = selection.rank_violations(self._active, *state, margin, self._ranks, self._counts)
        if parkable > _WORTH_PARKING * len(self._active):
            staying, parked = np.empty(len(self._active) - parkable, np.intp), np.empty(parkable, np.intp)
            selection.split_off_parkable(self._active, self._ranks, staying, parked)
            self._parked.append(_Parked(parked, self._snapshot()))
            self._active = staying

    def apply(self, block: Block) -> int:
        """Take over a block's coefficients, and return how many moved."""
        moved, moves, load = self._find_moves(block.variables, block.coef, self.coef)
        self._set(block.variables, block.coef)
        self._add(self._active, moved, moves, load, self.precise)
        self._last_moved = moved.copy()
        self._find_extremes()
        return len(moved)

    def waking_cost(self) -> float:
        changed = (len(self._moves_since(batch.coef)[0]) for batch in self._parked)
        return sum(map(self._kernel.product_cost, (len(batch.variables) for batch in self._parked), changed))

    def wake(self) -> None:
        """Bring the parked variables up to date, and make them active."""
        if self._parked:
            for batch in self._parked:
                self._catch_up(*batch, self.precise)
            self._parked, self._active = [], self._everyone
            self._find_extremes()

    def check(self) -> float:
        """Make the gap and the offsets those that float64 arithmetic gives, over all variables.

        Return the most by which the exact gap can be larger.
        Only a variable whose gradient could be an extreme, given its drift, needs computing again.
        """
        self.wake()
        self._checked, doubtful = self.coef.copy(), np.empty(len(self.coef), np.intp)
        state = self._gradient, self._drift, self._status, len(self.offsets), self._problem.tie_width
        doubtful = doubtful[: selection.find_doubtful(*state, doubtful)]
        self._gradient[doubtful] = self._problem.linear[doubtful]
        self._drift[doubtful] = self._linear_error[doubtful]
        self._catch_up(doubtful, self._zeros, True)
        if not np.isfinite(self._gradient).all():
            raise ValueError(
                "The kernel values overflow float64. Scale the data, or lower gamma, degree or C."
            )
        self._find_extremes()
        return 2 * selection.find_overshoot(doubtful, *state[:3], self._extremes)

    def _set(self, variables: Indices, values: Vector) -> None:
        bounds = self._problem.lower, self._problem.upper
        self.n_free += _take_over(variables, values, self.coef, *bounds, self._groups, self._status)

    def _find_moves(self, variables: Indices, now: Vector, then: Vector) -> tuple[Indices, Vector, float]:
        length, load = _find_moves(variables, now, then, self._kernel.sizes, self._columns, self._moves)
        return self._columns[:length], self._moves[:length], load

    # A shard that holds only some of the variables replaces these two, to take in the others' moves as well.

    def _snapshot(self) -> Vector:
        return self.coef.copy()

    def _moves_since(self, then: Vector) -> tuple[Indices, Vector, float]:
        return self._find_moves(self._everyone, self.coef, then)

    def _catch_up(self, variables: Indices, then: Vector, precise: bool) -> None:
        self._add(variables, *self._moves_since(then), precise)

    def _add(self, variables: Indices, columns: Indices, moves: Vector, load: float, precise: bool) -> None:
        if len(variables) and len(columns):
            kernel = self._kernel
            sums = kernel.product(variables, columns, moves, precise)
            summing = (kernel.long_sums(len(columns)) + WEIGHT_ROUNDINGS) * _UNIT
            load += 0 if precise else UNDERFLOW_LOAD * len(columns)
            bounds = kernel.rounding(precise), kernel.row_sizes, summing, load
            _add_product(variables, sums, *bounds, self._gradient, self._drift)
            self.spent += kernel.product_cost(len(variables), len(columns))

    def _find_extremes(self) -> None:
        state = self._gradient, self._status, self._extremes, self.offsets
        self.gap: float = selection.find_extremes(self._active, *state)
