"""Newton's method on the primal, with a line search (Keerthi and DeCoste, 2005), inside an augmented Lagrangian.

That is a sequence of smoothed problems, each centred on the multipliers of the last, and each sharper (Yan and Li,
2020). It gives a loss that is not squared some curvature. A squared loss needs it only when the classes are nearly
separable, where plain Newton steps would find the free rows a few at a time.
"""

import math

import numpy as np

from widemargin.arrays import Array, Arrays, Vector
from widemargin.compiled import clock
from widemargin.compiled.jit import summing
from widemargin.compiled.threads import raise_if_abandoned
from widemargin.compiled.vectors import at
from widemargin.linear.design import Design
from widemargin.linear.hessian import Hessian
from widemargin.linear.losses import Loss, best_multiplier, is_free, loss_and_gap
from widemargin.linear.problem import LinearProblem, LinearSolution
from widemargin.solver.problem import Limits, Stop

# In the first smoothed problem, a usual row adds this much curvature along itself, beside the penalty's 1.
_FIRST_CURVATURE = 10.0
# Sigma grows by this factor after a smoothed problem that took fewer than this many steps.
_GROWTH, _FEW_STEPS = 3.0, 4
# Its first value is this many times larger for a start that has multipliers.
_WARM = 27.0
# A line search ends when the slope has fallen to this share. A step below the second figure is a short one.
_FLAT, _SHORT = 0.05, 0.2
# It grows faster while the multipliers are so small that their gain is less than this share of the gap.
_FAST_GROWTH, _FAINT = 30.0, 1e-7
# Why a solve always ends: it stops after this many steps in a row that moved neither bound on the optimum by this
# share, or sooner if this many of them were idle.
_PATIENCE, _PROGRESS, _MOST_IDLE = 300, 1e-3, 30
# An idle step gains less than this share of the smoothed objective.
_IDLE = 1e-12
# Once the gradient has fallen to this share, much of it may be the rounding that its updates have gathered.
_WORN = 1e-10


@summing
def _line_search(rows: Arrays, moves: Vector, loss: Loss, sigma: float, line: tuple[float, ...]) -> float:
    """The step that minimises the smoothed objective, when the residuals fall by the step times the `moves`.

    `line` is that objective's slope at 0, and the penalty's slope and curvature, all over C.
    """
    (targets, weights, residuals, centres), (first_slope, penalty_slope, penalty_bend) = rows, line
    low, high, low_slope, high_slope, step = 0.0, np.inf, first_slope, 0.0, 1.0
    shift, sharpness = 1 / sigma, 1 / (1 / sigma + 0.5 * loss[0])
    for attempt in range(60):
        slope = bend = 0.0
        for row in range(len(targets)):
            move, target, weight = at(moves, row), at(targets, row), at(weights, row)
            shifted = at(residuals, row) - step * move + shift * at(centres, row)
            multiplier = best_multiplier(shifted, sharpness, target, loss)
            slope += weight * multiplier * move
            bend += weight * move * move * is_free(multiplier, target, loss)
        slope, bend = penalty_slope + step * penalty_bend - slope, penalty_bend + sharpness * bend
        if abs(slope) <= -_FLAT * first_slope:
            return step
        if slope < 0:
            low, low_slope = step, slope
        else:
            high, high_slope = step, slope
        step -= slope / bend
        if low < step < high:
            continue
        if high == np.inf:
            step = 16 * low
        elif attempt % 2:
            step = max(math.sqrt(low * high), high / 64)
        else:
            step = low - low_slope * (high - low) / (high_slope - low_slope)
    return low


@summing
def _take_step(
    rows: Arrays, moves: Vector, step: float, loss: Loss, sigma: float, multipliers: Vector
) -> tuple[float, float, float, float]:
    """Update the residuals and multipliers. `moves` becomes the change in each row's weighted multiplier.

    Return the weighted sums of the losses, of the gap's terms and of the squared distances from the centres, and
    the number of changes.
    """
    (targets, weights, residuals, centres), shift = rows, 1 / sigma
    sharpness, losses, gaps, distances, changed = 1 / (shift + 0.5 * loss[0]), 0.0, 0.0, 0.0, 0.0
    for row in range(len(targets)):
        target, weight, centre = at(targets, row), at(weights, row), at(centres, row)
        residual = at(residuals, row) - step * at(moves, row)
        multiplier = best_multiplier(residual + shift * centre, sharpness, target, loss)
        value, gap = loss_and_gap(residual, multiplier, target, loss)
        change, place = weight * (multiplier - at(multipliers, row)), np.uintp(row)
        residuals[place], multipliers[place], moves[place] = residual, multiplier, change
        losses, gaps = losses + weight * value, gaps + weight * gap
        distances, changed = distances + weight * (multiplier - centre) ** 2, changed + (change != 0)
    return losses, gaps, distances, changed


@summing
def _measure(rows: Arrays, values: Vector, loss: Loss, multipliers: Vector) -> tuple[float, float]:
    """The weighted sums of the losses and of the gap's terms."""
    losses = gaps = 0.0
    for row in range(len(values)):
        target, weight, multiplier = at(rows[0], row), at(rows[1], row), at(multipliers, row)
        value, gap = loss_and_gap(target - at(values, row), multiplier, target, loss)
        losses, gaps = losses + weight * value, gaps + weight * gap
    return losses, gaps


@summing
def _find_free(rows: Arrays, multipliers: Vector, loss: Loss, free: Array) -> None:
    for row in range(len(free)):
        free[np.uintp(row)] = is_free(at(multipliers, row), at(rows[0], row), loss) & (at(rows[1], row) > 0)


class Newton:
    """`sigma` is the augmented Lagrangian's penalty parameter: the larger, the less the loss is smoothed."""

    w: Vector

    def __init__(
        self, design: Design, problem: LinearProblem, hessian: Hessian, start: LinearSolution | None
    ) -> None:
        self.design, self.problem, self.hessian, self.loss = design, problem, hessian, tuple(problem.loss)
        self.residuals, self.multipliers, self.moves, self.centres = (
            np.zeros(design.count) for _ in range(4)
        )
        self.rows, self.free = (*problem[:2], self.residuals, self.centres), np.empty(design.count, bool)
        self.w, self.iterations = (
            (np.ascontiguousarray(start.w), start.iterations) if start else (np.zeros(design.width), 0)
        )
        self.sigma = math.inf if problem.loss.is_squared else self.first_sigma()
        if start and start.multipliers is not None and not problem.loss.is_squared:
            # When most of the rows that count sat on their bound, most will sit on the new one.
            largest = (sizes := np.abs(start.multipliers, out=self.moves)).max()
            was_bound = np.count_nonzero(sizes == largest) > np.count_nonzero(sizes) / 2 > 0
            np.clip(start.multipliers / (largest if was_bound else problem.C), -1, 1, out=self.centres)
            self.sigma *= _WARM
        # The w with the lowest primal objective so far, that objective, and the highest dual one.
        self.best, self.upper_bound, self.lower_bound = self.w, math.inf, 0.0
        # Those bounds when they last made progress, and the largest squared gradient since it was computed afresh.
        self.marks, self.peak = (0.0, math.inf), 0.0
        self.idle_steps, self.idle_gap = 0, math.inf
        self.recompute()

    def first_sigma(self) -> float:
        """For a loss that is not squared, it also leaves every row free at w = 0."""
        targets, loss = self.problem.targets, self.problem.loss
        curvature = self.problem.curvature(self.design.squared_norms)
        most = 2.0 if loss.is_squared else 0.5 / (max(targets.max(), -targets.min()) or 1.0)
        return min(most, _FIRST_CURVATURE / max(curvature, 1e-300))

    def run(self, limits: Limits) -> LinearSolution:
        self.centred_at = self.improved_at = first = self.iterations
        self.short_steps, stop = 0, None
        while not stop:
            raise_if_abandoned()
            if self.is_optimal(limits.tol):
                self.verify()
                if self.is_optimal(limits.tol):
                    return self.solution(self.w, self.gap / (self.objective or 1.0), Stop.CONVERGED)
                if self.row_gap > limits.tol * self.objective:
                    self.recompute()
            if self.iterations >= limits.max_steps:
                stop = Stop.MAX_ITER
            elif self.iterations > first and clock.now() >= limits.deadline:
                stop = Stop.MAX_TIME
            elif self.iterations > self.improved_at + _PATIENCE or self.idle_steps > _MOST_IDLE:
                stop = Stop.ROUNDING
            else:
                self.adapt(*self.descend(), limits.tol)
                if limits.listener:
                    limits.listener(1 - self.lower_bound / (self.upper_bound or 1.0))
        self.w, bracket = self.best, 1 - self.lower_bound / (self.upper_bound or 1.0)
        self.verify()
        if stop is Stop.ROUNDING and self.problem.loss.is_one_sided:
            # With hardly any loss left, rows that rounding leaves a hair inside the margin may be most of the gap.
            self.w = self.w * (1 + limits.tol / 8)
            self.verify()
        # An earlier step may have given a better bound, but only one that was computed afresh can prove convergence.
        gap = min(1.0, self.gap / (self.objective or 1.0), bracket if bracket > limits.tol else 1.0)
        return self.solution(self.w, gap, Stop.CONVERGED if self.is_optimal(limits.tol) else stop)

    def is_optimal(self, tol: float) -> bool:
        return self.gap <= tol * self.objective

    def solution(self, w: Vector, gap: float, stop: Stop) -> LinearSolution:
        self.multipliers *= self.problem.C
        return LinearSolution(w, self.multipliers, max(gap, 0.0), self.iterations, stop)

    def descend(self) -> tuple[float, float]:
        """Take a step. Return its length, and what the quadratic model expected it to gain."""
        (_, weights, C, loss), penalties = self.problem, self.hessian.penalties
        _find_free(self.rows, self.multipliers, self.loss, self.free)
        scale = C / (1 / self.sigma + 0.5 * loss.is_squared)
        direction = self.hessian.direction(weights, self.free, scale, self.gradient)
        slope, penalised, step = float(self.gradient @ direction), penalties * direction, 0.0
        is_idle = not -slope > _IDLE * (self.objective - self.row_gap)
        # Such a step is of use all the same if the gap, which is then mostly the gradient, keeps falling.
        if is_idle and self.gap < self.idle_gap / 2:
            self.idle_gap, self.idle_steps = self.gap, 0
        self.idle_steps += is_idle
        if -math.inf < slope < 0:
            line = slope / C, penalised @ self.w / C, penalised @ direction / C
            step = _line_search(
                self.rows, self.design.times(direction, self.moves), self.loss, self.sigma, line
            )
            # Rounding misleads the search on so flat a line, but the step may still take much off the gradient.
            step = 1.0 if (is_idle and step < _SHORT) or not step else step
            self.w = self.w + step * direction
            self.move(step)
            if self.gradient @ self.gradient < _WORN**2 * self.peak and self.gap > _WORN * self.objective:
                self.recombine()
        self.iterations += 1
        return step, -slope * max(step, 1) / 2

    def adapt(self, step: float, gain: float, tol: float) -> None:
        """Go on to the next smoothed problem, if this one is solved closely enough (Rockafellar, 1976)."""
        if self.sigma == math.inf:
            is_short = step < _SHORT and gain > tol * self.objective
            self.short_steps += is_short and np.count_nonzero(self.free) < 3 * self.design.width
            if self.short_steps == 2:
                self.sigma, self.centred_at = self.first_sigma(), self.iterations
                self.recompute()
        elif min(gain, self.gap - self.row_gap) < self.dual_gain and self.row_gap > tol * self.objective / 2:
            steps = self.iterations - self.centred_at
            is_faint = steps == 1 and self.dual_gain < _FAINT * self.row_gap
            self.sigma *= _FAST_GROWTH if is_faint else _GROWTH if steps < _FEW_STEPS else 1
            self.centres[:], self.centred_at = self.multipliers, self.iterations
            self.move(0.0)

    def verify(self) -> None:
        """Compute the gap afresh from w and the multipliers.

        The multipliers stay as they are. Beside a column such as a timestamp, the steps refine them further than
        residuals that are computed from w could.
        """
        self.sums = _measure(self.rows, self.design.times(self.w, self.moves), self.loss, self.multipliers)
        self.recombine()

    def recombine(self) -> None:
        np.multiply(self.problem.weights, self.multipliers, out=self.moves)
        self.combined, self.peak = self.design.add_rows(self.moves, np.zeros(len(self.w))), 0.0
        self.assess()

    def recompute(self) -> None:
        """From w and the centres alone, without the rounding that the steps have gathered."""
        self.residuals[:], self.multipliers[:], self.combined = self.problem.targets, 0, np.zeros(len(self.w))
        self.peak = 0.0
        if is_moved := self.w.any():
            self.design.times(self.w, self.moves)
        self.move(float(is_moved))

    def move(self, step: float) -> None:
        losses, gaps, distances, changed = _take_step(
            self.rows, self.moves, step, self.loss, self.sigma, self.multipliers
        )
        self.design.add_rows(self.moves, self.combined, changed)
        self.sums, self.dual_gain = (losses, gaps), self.problem.C * distances / (2 * self.sigma)
        self.assess()

    def assess(self) -> None:
        (losses, gaps), C, penalised = self.sums, self.problem.C, self.hessian.penalties * self.w
        self.gradient, self.objective = (
            penalised - C * self.combined,
            float(penalised @ self.w) / 2 + C * losses,
        )
        # The duality gap is the rows' terms, and half the squared distance between w and the multipliers' own.
        self.row_gap, square = C * gaps, float(self.gradient @ self.gradient)
        self.gap, self.peak = self.row_gap + square / 2, max(self.peak, square)
        # Far from the optimum, this difference may be all rounding.
        self.lower_bound = max(self.lower_bound, self.objective - (1 + 1e-12) * self.gap)
        if self.objective < self.upper_bound:
            self.best, self.upper_bound = self.w, self.objective
        (lower, upper), least = self.marks, _PROGRESS * abs(self.upper_bound - self.lower_bound)
        if self.upper_bound < upper - least or self.lower_bound > lower + min(least, lower):
            self.improved_at, self.idle_steps, self.idle_gap = self.iterations, 0, math.inf
            self.marks = self.lower_bound, self.upper_bound
