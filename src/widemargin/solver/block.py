"""Solving the problem restricted to one block of variables."""

from typing import NamedTuple, Protocol

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.vectors import aligned_empty, padded
from widemargin.kernels.operator import float_type
from widemargin.solver.newton import MAX_FREE, newton_cost, take_newton_step
from widemargin.solver.pair_steps import WORK_ROWS, take_pair_steps, usual_steps

# Nanoseconds of pair steps after which the caller gets its turn, to look at the clock or raise Ctrl-C.
_LONGEST_RUN = 100e6


class Block(NamedTuple):
    """A copy of some variables' state. The gradient is less its group's offset."""

    variables: Indices
    gradient: Vector
    coef: Vector
    lower: Vector
    upper: Vector
    groups: Array


class BlockSource(Protocol):
    """The part of an `Operator` that the loop uses. All else goes through the shard."""

    has_fast_form: bool
    value_cost: float

    def square(self, rows: Indices, precise: bool, buffer: Array | None = None) -> Array: ...


class BlockSolver:
    def __init__(self, kernel: BlockSource, largest: int) -> None:
        self._kernel = kernel
        self._most_values = (largest + WORK_ROWS) * padded(largest)
        self._buffer: Array = np.empty(0)
        self._resident: tuple[bytes, bool] | None = None
        self._values: Array = self._buffer
        self._work: Array = self._buffer
        # Time spent on pair steps since the last Newton step, by the cost model: a clock would not repeat.
        self._crawled = 0.0
        self.spent = 0.0

    def solve(self, block: Block, target: float, max_steps: int, precise: bool) -> int:
        """Move the block's coefficients towards a gap of `target`, in place, and return the steps taken."""
        self._load(block.variables, precise)
        step_cost = 50 + 0.12 * self._values.shape[1] * self._values.itemsize
        usual = usual_steps(len(block.variables))
        steps, allowed = 0, usual
        max_steps = min(max_steps, int(_LONGEST_RUN / step_cost))
        while True:
            allowed = min(allowed, max_steps - steps)
            taken, solved = take_pair_steps(
                self._values.ravel(), self._values.shape[1], *block[1:], target, allowed, self._work, None
            )
            self._crawled += taken * step_cost if steps else 0
            self.spent += taken * step_cost
            steps += taken
            if solved or steps == max_steps:
                return steps
            # Each method gets the same time, so the mixture takes at most twice as long as the better one.
            free = np.flatnonzero((block.lower < block.coef) & (block.coef < block.upper))
            cost = newton_cost(len(free)) if 2 < len(free) <= MAX_FREE else np.inf
            if self._crawled >= cost:
                take_newton_step(self._values, *block[1:], free)
                self._crawled = 0.0
                self.spent += cost
                max_steps = min(max_steps, steps + usual)
            allowed = int(min((cost - self._crawled) / step_cost, max_steps)) + 1

    def spread(self) -> float:
        """Half the usual squared distance, in the kernel's space, between two rows of the last block."""
        count = len(self._values)
        own, between = self._values.diagonal()[:count], self._values.diagonal(1)[: count - 1]
        return float(np.median(np.abs((own[:-1] + own[1:]) / 2 - between))) if count > 1 else 0.0

    def _load(self, variables: Indices, precise: bool) -> None:
        if self._resident == (variables.tobytes(), precise):
            return
        self._resident = variables.tobytes(), precise
        count, size = len(variables), padded(len(variables))
        needed = (count + WORK_ROWS) * size
        if len(self._buffer) < needed or self._buffer.dtype != float_type(precise):
            # Fresh memory is slow to touch, so leave room for the block to grow. The old buffer goes first.
            self._buffer = self._values = self._work = np.empty(0)
            self._buffer = aligned_empty(max(needed, min(4 * needed, self._most_values)), float_type(precise))
        self._work = self._buffer[: WORK_ROWS * size]
        self._values = self._kernel.square(variables, precise, self._buffer[WORK_ROWS * size :])
