"""Three ways to solve with a Hessian: the penalty's diagonal, plus scale * X.T @ diag(weights) @ X over the free rows.

It is factorised over the columns or over the rows, whichever are fewer, or left to conjugate gradients.
"""

import copy
import math
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np

from widemargin import costs
from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.jit import compiled, summing
from widemargin.compiled.threads import slices
from widemargin.compiled.vectors import at
from widemargin.linear.design import Design, Layout, add_row, row_dot, span
from widemargin.linear.gram import add_squares, row_products, square_cost
from widemargin.operators.kernel_rows import gather

# A matrix of this size takes 128 MB, and its factorisation keeps Ctrl-C waiting for a third of a second.
_LARGEST_MATRIX = 4097
# Jacobi's preconditioner does better when mixed with the identity (Hsia, Chiang and Lin, 2018).
_DIAGONAL_SHARE = 0.01
_CG_ACCURACY, _MOST_CG_STEPS = 0.1, 1000
# After this many, rough directions are probably zigzagging, and conjugate gradients go further.
_MANY_DIRECTIONS = 100
# Up to this curvature, beside the penalty's 1, rounding cannot spoil a direction.
_SAFE_CURVATURE = 1e10
# Beyond this one, the columns' Gram matrix cannot tell two large columns apart, such as two nearby timestamps.
_RESOLVED_CURVATURE, _REFINED_ACCURACY, _MOST_REFINEMENTS = 1e14, 1e-5, 20


def factorising_cost(design: Design, rows: float, by_columns: bool = False) -> float:
    """Nanoseconds, if this many rows have changed. Infinite if the matrix would be too large."""
    size = design.width if by_columns else min(design.count, design.width)
    building = rows * (square_cost(design) if size == design.width else size * design.row_cost / 8)
    return building + size**2 * (costs.CHOLESKY * size + 3) if size <= _LARGEST_MATRIX else math.inf


def _solver(build: Callable[[], Vector], diagonal: Vector, magnitudes: Vector) -> Callable[[Vector], Vector]:
    """For a lower triangle plus a diagonal. Rounding may have left it indefinite, by a share of the `magnitudes`."""
    from scipy.linalg import lapack

    for ridge in 1e-15, 1e-13, 1e-11, 1e-8, 1e-4:
        matrix = build()
        matrix.ravel()[:: len(matrix) + 1] += diagonal + ridge * magnitudes
        factor, is_indefinite = lapack.dpotrf(matrix.T, clean=False, overwrite_a=True)
        if not is_indefinite:
            return lambda vector: lapack.dpotrs(factor, vector)[0]
    return lambda vector: vector / (diagonal + magnitudes)


@summing
def _add_products(X: Layout, rows: Indices, weights: Vector, v: Vector, out: Vector) -> None:
    for row in rows:
        add_row(X, row, at(weights, row) * row_dot(X, row, v), out)


@compiled
def _add_diagonal(X: Layout, rows: Indices, weights: Vector, out: Vector) -> None:
    values, starts, features, _, width, constant = X
    for row in rows:
        first, stop = span(X, row)
        for entry in range(first, stop):
            feature = at(features, entry) if len(starts) else entry - first
            out[np.uintp(feature)] += at(weights, row) * np.float64(at(values, entry)) ** 2
        out[width] += at(weights, row) * constant**2


class Hessian:
    """Keeps what one Newton step can hand on to the next, or one class to another.

    With `has_free_intercept` the last coefficient is left out of the penalty, as a kernel machine's intercept is.
    """

    def __init__(self, design: Design, has_free_intercept: bool = False) -> None:
        self._design, self.penalties = design, np.ones(design.width)
        # Not quite 0, so that there is a direction even when no row is free.
        self.penalties[-1] = 1e-12 if has_free_intercept else 1
        self._choose(design.width > design.count and not has_free_intercept)
        # The columns' Gram matrix with the weights and rows that are in it, and its diagonal at its largest.
        self._gram: Array = np.zeros(0)
        self._held: Array = self._gram
        self._weights = self._peak = self._gram
        self._row_products: list[Vector] = []
        self._directions = 0

    def _choose(self, is_over_rows: bool) -> None:
        self.is_over_rows = is_over_rows
        self.is_factorised = self._cg_steps_affordable(self._design.count) < costs.FEWEST_CG_STEPS

    def copy(self) -> Self:
        twin: Self = copy.copy(self)
        twin._gram = self._gram.copy()
        return twin

    def direction(self, weights: Vector, free: Array, scale: float, gradient: Vector) -> Vector:
        """Conjugate gradients give way to factorising, for good, as soon as they take as long."""
        self._directions += 1
        if not self.is_factorised:
            limit = self._cg_steps_affordable(np.count_nonzero(free))
            direction, is_done = self._iterate(weights, free, scale, gradient, min(limit, _MOST_CG_STEPS))
            if is_done or limit == math.inf:
                return direction
            self.is_factorised = True
        if self.is_over_rows:
            curvatures, rows = scale * weights[free], free.nonzero()[0]
            if self._is_sound(
                direction := self._over_rows(curvatures, rows, gradient), curvatures, rows, gradient
            ):
                return direction
            self._choose(is_over_rows=False)
            return self.direction(weights, free, scale, gradient)
        self.hold(weights, free, scale)
        solve = _solver(lambda: scale * self._gram, self.penalties, scale * self._peak)
        if scale * self._peak.max() < _RESOLVED_CURVATURE:
            return solve(-gradient)
        return self._iterate(weights, free, scale, gradient, _MOST_REFINEMENTS, solve)[0]

    def hold(self, weights: Vector, free: Array, scale: float = 0.0) -> None:
        """Make the columns' Gram matrix that of these rows, through those that have entered or left it."""
        design, wanted = self._design, free.view(np.int8).copy()
        signs = wanted - self._held if weights is self._weights else wanted
        if is_update := np.count_nonzero(signs) < np.count_nonzero(wanted) and weights is self._weights:
            add_squares(design, weights, signs, self._gram)
            self._peak = np.maximum(self._peak, self._gram.diagonal())
        # Each subtraction leaves its rounding behind, which must stay far below what is left.
        if not is_update or scale * (1e-10 * self._peak - self._gram.diagonal()).max() > 1:
            self._gram = np.zeros((design.width, design.width))
            add_squares(design, weights, wanted, self._gram)
            self._peak = self._gram.diagonal().copy()
        self._weights, self._held = weights, wanted

    def _over_rows(self, curvatures: Vector, rows: Indices, gradient: Vector) -> Vector:
        """By the Woodbury identity."""
        design, factors = self._design, np.zeros(self._design.count)
        if not self._row_products:
            self._row_products.append(row_products(design))
        products = self._row_products[0]

        def build() -> Vector:
            gather(products, rows, rows, matrix := np.empty((len(rows), len(rows))))
            return matrix

        if not len(rows):
            return -gradient
        norms, direction, total = products.diagonal()[rows], -gradient, np.zeros(len(rows))
        solve = _solver(build, 1 / curvatures, norms)
        # Under a large curvature the direction is a small difference of large vectors, and needs refining.
        for _ in range(1 if curvatures @ norms < _SAFE_CURVATURE else 3):
            factors[rows] = -solve(design.times(direction, np.empty(design.count))[rows] + total / curvatures)
            direction, total = design.add_rows(factors, direction, len(rows)), total + factors[rows]
        return direction

    def _is_sound(self, direction: Vector, curvatures: Vector, rows: Indices, gradient: Vector) -> bool:
        """Whether the quadratic model is lowest at a step of about 1.

        In the rows' products, a column in large units can round all the others away. The columns' own do not.
        """
        design = self._design
        if curvatures @ design.squared_norms[rows] < _SAFE_CURVATURE:
            return True
        bend = direction @ direction + curvatures @ design.times(direction, np.empty(design.count))[rows] ** 2
        return bool(abs(bend + gradient @ direction) <= bend / 4)

    def _cg_steps_affordable(self, n_free: Any) -> float:
        step_cost = 1.5 * n_free * self._design.row_cost + 4 * self._design.width + 10e3
        return factorising_cost(self._design, n_free / 3, not self.is_over_rows) / step_cost

    def _iterate(
        self, weights: Vector, free: Array, scale: float, gradient: Vector, limit: float, solve: Any = None
    ) -> tuple[Vector, bool]:
        """Preconditioned conjugate gradients. Return the direction, and whether it is accurate enough.

        Given a way to `solve` that is nearly right, they refine its answer.
        """
        design, X = self._design, self._design.layout
        parts = design.parts(1.5 * np.count_nonzero(free) * design.row_cost, 2 * design.width)
        rows = {part.start: free[part].nonzero()[0] + part.start for part in parts}

        def summed(loop: Callable[..., None], *arguments: Vector) -> Vector:
            def add(part: slice, out: Vector) -> None:
                loop(X, rows[part.start], weights, *arguments, out)

            return scale * design.add_up(add, parts, np.zeros(design.width))

        accuracy, diagonal = (
            (_REFINED_ACCURACY, np.zeros(1)) if solve else (_CG_ACCURACY, summed(_add_diagonal))
        )
        accuracy *= 0.1 if self._directions > _MANY_DIRECTIONS else 1
        solve = solve or partial(np.multiply, 1 / (1 + _DIAGONAL_SHARE * diagonal))
        direction, residual, path = np.zeros(design.width), -gradient, solve(-gradient)
        size = first_size = residual @ path
        for _ in slices(int(limit), 1):
            if not size > accuracy**2 * first_size:
                break
            product = summed(_add_products, path) + self.penalties * path
            step = size / (path @ product)
            direction += step * path
            residual -= step * product
            before, size = size, residual @ (scaled := solve(residual))
            path = scaled + size / before * path
        # What is left along a column in large units hardly counts in that size, but would swamp the duality gap.
        if diagonal[stiffest := diagonal.argmax()] > _SAFE_CURVATURE:
            direction[stiffest] += residual[stiffest] / diagonal[stiffest]
        return direction, not size > accuracy**2 * first_size
