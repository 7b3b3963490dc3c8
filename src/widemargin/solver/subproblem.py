"""Solving the problem restricted to one working set."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from widemargin import costs
from widemargin.arrays import Array, FloatType, Indices, Vector
from widemargin.compiled.vectors import aligned_empty, padded
from widemargin.solver.newton import MAX_FREE, newton_cost, take_newton_step
from widemargin.solver.pair_steps import WORK_ROWS, take_pair_steps, usual_steps

# Nanoseconds of pair steps after which the caller gets its turn, to look at the clock or raise Ctrl-C.
_LONGEST_RUN = 100e6


class WorkingSet(NamedTuple):
    """A copy of some variables' state. The gradient is less its group's offset."""

    variables: Indices
    gradient: Vector
    coef: Vector
    lower: Vector
    upper: Vector
    groups: Array


class SubproblemSolver:
    """`square` is as `Operator.square`, for the variables of a working set of at most `largest`."""

    def __init__(self, square: Callable[[Indices, FloatType, Array], Array], largest: int) -> None:
        self._square = square
        self._most_values = (largest + WORK_ROWS) * padded(largest)
        self._buffer: Array = np.empty(0)
        self._values: Array = self._buffer
        self._work: Array = self._buffer
        self._loaded: tuple[bytes, FloatType] | None = None
        # Time spent on pair steps since the last Newton step, by the cost model: a clock would not repeat.
        self._since_newton = self.spent = 0.0

    def solve(self, chosen: WorkingSet, target: float, max_steps: int, dtype: FloatType) -> int:
        """Move the working set's coefficients towards a gap of `target`, in place, and return the steps taken."""
        self._load(chosen.variables, dtype)
        values, size, usual = self._values.ravel(), self._values.shape[1], usual_steps(len(chosen.variables))
        step_cost = costs.STEP + costs.STEP_BYTE * size * values.itemsize
        steps, allowed = 0, usual
        max_steps = min(max_steps, int(_LONGEST_RUN / step_cost))
        while True:
            allowed = min(allowed, max_steps - steps)
            taken, solved = take_pair_steps(values, size, chosen[1:], target, allowed, self._work, None)
            self._since_newton += taken * step_cost if steps else 0
            self.spent += taken * step_cost
            steps += taken
            if solved or steps == max_steps:
                return steps
            # Each method gets the same time, so the mixture takes at most twice as long as the better one.
            free = np.flatnonzero((chosen.lower < chosen.coef) & (chosen.coef < chosen.upper))
            cost = newton_cost(len(free)) if 2 < len(free) <= MAX_FREE else np.inf
            if self._since_newton >= cost:
                take_newton_step(self._values, *chosen[1:], free)
                self._since_newton = 0.0
                self.spent += cost
                max_steps = min(max_steps, steps + usual)
            allowed = int(min((cost - self._since_newton) / step_cost, max_steps)) + 1

    def spread(self) -> float:
        """Half the usual squared distance, in the kernel's space, between two rows of the last working set."""
        count = len(self._values)
        own, between = self._values.diagonal()[:count], self._values.diagonal(1)[: count - 1]
        return float(np.median(np.abs((own[:-1] + own[1:]) / 2 - between))) if count > 1 else 0.0

    def _load(self, variables: Indices, dtype: FloatType) -> None:
        if self._loaded == (variables.tobytes(), dtype):
            return
        self._loaded = variables.tobytes(), dtype
        count, size = len(variables), padded(len(variables))
        needed = (count + WORK_ROWS) * size
        if len(self._buffer) < needed or self._buffer.dtype != dtype:
            # Fresh memory is slow to touch, so leave room for the working set to grow. The old buffer goes first.
            self._buffer = self._values = self._work = np.empty(0)
            self._buffer = aligned_empty(max(needed, min(4 * needed, self._most_values)), dtype)
        self._work = self._buffer[: WORK_ROWS * size]
        self._values = self._square(variables, dtype, self._buffer[WORK_ROWS * size :])
