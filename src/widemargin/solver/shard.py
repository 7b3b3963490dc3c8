"""The state that a solve keeps for each variable: its coefficient, its gradient, and whether it is active."""

from typing import NamedTuple

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.jit import compiled
from widemargin.compiled.vectors import at
from widemargin.kernels.operator import Operator
from widemargin.solver import selection
from widemargin.solver.block import Block
from widemargin.solver.problem import DualProblem
from widemargin.solver.selection import BINS, CAN_FALL, FREE, GROUP

# This many variables are solved as one block, to the end: a round's bookkeeping would cost more than it saved.
SMALL = 320
# Parking fewer than this share of the active variables is not worth a batch.
_WORTH_PARKING = 0.15


class _Parked(NamedTuple):
    """Variables whose gradient is no longer updated, and the coefficients that it was last right for."""

    variables: Indices
    coef: Vector


@compiled
def _add_product(
    variables: Indices, sums: Vector, rounding: Vector, load: float, gradient: Vector, drift: Vector
) -> None:
    for place in range(len(variables)):
        variable = np.uintp(at(variables, place))
        gradient[variable] += at(sums, place)
        drift[variable] += at(rounding, variable) * load


class Shard:
    """All the variables of one problem, in this process's memory."""

    def __init__(self, problem: DualProblem, kernel: Operator, shrinking: bool, precise: bool) -> None:
        self._problem, self._kernel, self._shrinking = problem, kernel, shrinking
        self.precise = precise
        count = len(problem.linear)
        self._groups = np.zeros(count, np.int8) if problem.groups is None else problem.groups
        self.coef, self._gradient = problem.start.copy(), problem.linear.copy()
        # A bound on how far rounding has moved each gradient from its float64 value.
        self._drift = np.zeros(count)
        self._status = _status(self.coef, problem.lower, problem.upper, self._groups)
        self._active = self._everyone = np.arange(count)
        self._parked: list[_Parked] = []
        self._extremes = np.empty((1 if problem.groups is None else 2, 2))
        self._ranks, self._chosen = np.empty(count, np.int16), np.zeros(count, bool)
        self._last_moved: Indices = self._everyone[:0]
        # Nanoseconds spent on products, by the cost model.
        self.spent = 0.0
        self._checked = np.zeros(count)
        self._catch_up(self._everyone, self._checked)
        self._find_extremes()

    @property
    def n_active(self) -> int:
        return len(self._active)

    def n_free(self) -> int:
        return int(np.count_nonzero(self._status & FREE == FREE))

    def noise(self, precise: bool) -> float:
        """The likely error in the gap from rounding alone. Errors of separate terms mostly cancel.

        In float32 that is the error since the last check. In float64 no check can remove it.
        """
        deciding = self._status & FREE == FREE
        deciding[self._last_moved] = True
        terms = self._kernel.sizes * (self.coef if precise else self.coef - self._checked)
        rounding = float(self._kernel.rounding(precise)[deciding].max(initial=0))
        return rounding * float(np.einsum("i,i", terms, terms)) ** 0.5 / 10

    def worst_violators(self, size: int) -> Block:
        """Park the variables that are far from violating, and offer up to `size` of the others."""
        if self.n_active > min(size, SMALL):
            counts = np.zeros(4 * len(self._extremes) * BINS, np.intp)
            margin = self._margin()
            state = self._gradient, self._status, self._extremes
            parkable = selection.rank_violations(self._active, *state, margin, self._ranks, counts)
            ranked = self._active
            if parkable > _WORTH_PARKING * self.n_active:
                stays = self._ranks[: self.n_active] & BINS - 1 != BINS - 1
                self._parked.append(_Parked(ranked[~stays], self.coef.copy()))
                self._active = ranked[stays]
        variables = self._active
        if self.n_active > size:
            # Free variables that just moved will move again when their neighbours do.
            kept = self._last_moved[self._status[self._last_moved] & FREE == FREE]
            if len(kept) > size // 2:
                kept = kept[np.linspace(0, len(kept) - 1, size // 2).astype(np.intp)]
            self._chosen[kept] = True
            variables = np.empty(size, np.intp)
            room = size - len(kept)
            variables = variables[
                : selection.choose_block(ranked, self._ranks, counts, room, self._chosen, variables)
            ]
        groups, problem = self._groups[variables], self._problem
        gradient = self._gradient[variables] - self.offsets[groups]
        return Block(
            variables,
            gradient,
            self.coef[variables],
            problem.lower[variables],
            problem.upper[variables],
            groups,
        )

    def _margin(self) -> float:
        # A group that is nearly solved will be disturbed by as much as the other one still has to move.
        if not self._shrinking:
            return np.inf
        return self.gap / 2 if len(self._extremes) > 1 else 0.0

    def apply(self, block: Block) -> int:
        """Take over a block's coefficients, and return how many moved."""
        moves = block.coef - self.coef[block.variables]
        moved = moves.nonzero()[0]
        self._last_moved = block.variables[moved]
        self.coef[block.variables] = block.coef
        self._status[block.variables] = _status(block.coef, block.lower, block.upper, block.groups)
        self._add(self._active, self._last_moved, moves[moved], self.precise)
        self._find_extremes()
        return len(moved)

    def waking_cost(self) -> float:
        shapes = (
            (len(batch.variables), int(np.count_nonzero(batch.coef != self.coef))) for batch in self._parked
        )
        return sum(self._kernel.product_cost(*shape) for shape in shapes)

    def wake(self) -> None:
        """Bring the parked variables up to date, and make them active."""
        if self._parked:
            for batch in self._parked:
                self._catch_up(*batch)
            self._parked, self._active = [], self._everyone
            self._find_extremes()

    def check(self) -> None:
        """Make the gap and the offsets those that float64 arithmetic gives, over all variables.

        Only a variable whose gradient could be an extreme, given its drift, needs computing again.
        """
        self.wake()
        self._checked = self.coef.copy()
        state = self._gradient, self._drift, self._status, len(self._extremes)
        doubtful = np.empty(len(self.coef), np.intp)
        self._recompute(doubtful[: selection.find_doubtful(*state, doubtful)])
        if not np.isfinite(self._gradient).all():
            raise ValueError(
                "The kernel values overflow float64. Scale the data, or lower gamma, degree or C."
            )

    def _recompute(self, variables: Indices) -> None:
        support = self.coef.nonzero()[0]
        self._gradient[variables] = self._problem.linear[variables]
        self._add(variables, support, self.coef[support], True)
        self._drift[variables] = 0
        self._find_extremes()

    def _catch_up(self, variables: Indices, then: Vector) -> None:
        changed = (self.coef != then).nonzero()[0]
        self._add(variables, changed, self.coef[changed] - then[changed], self.precise)

    def _add(self, variables: Indices, columns: Indices, weights: Vector, precise: bool) -> None:
        if len(variables) and len(columns):
            kernel = self._kernel
            load = float(np.abs(kernel.sizes[columns] * weights).sum())
            sums = kernel.product(variables, columns, weights, precise)
            _add_product(variables, sums, kernel.rounding(precise), load, self._gradient, self._drift)
            self.spent += kernel.product_cost(len(variables), len(columns))

    def _find_extremes(self) -> None:
        selection.find_extremes(self._active, self._gradient, self._status, self._extremes)
        extremes = self._extremes.tolist()
        self.gap: float = max(0.0, *(highest - lowest for lowest, highest in extremes))
        self.offsets = np.array([_middle(*pair) for pair in extremes])


def _status(coef: Vector, lower: Vector, upper: Vector, groups: Array) -> Array:
    return (coef < upper).view(np.int8) + (coef > lower).view(np.int8) * CAN_FALL + groups * GROUP


def _middle(lowest: float, highest: float) -> float:
    finite = [extreme for extreme in (lowest, highest) if abs(extreme) != np.inf]
    return sum(finite) / max(1, len(finite))
