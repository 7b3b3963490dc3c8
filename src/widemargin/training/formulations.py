"""Each kind of kernel machine as data for the one solver, and the way back to a decision function.

`weights` are positive. A problem has one variable for each row, or two: all the first, then all the second.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Array, Vector
from widemargin.solver.problem import DualProblem, Solution
from widemargin.training import boundary


class Reading(NamedTuple):
    """How a solution becomes a model: decision = scale * K @ coef + intercept."""

    intercept: float
    kkt_gap: float
    scale: float = 1.0


def _middle(offsets: Vector) -> float:
    return float(offsets[0] + offsets[-1]) / 2


class Formulation(ABC):
    # No coefficient is larger than this times its row's weight.
    C: float

    @abstractmethod
    def problem(self, targets: Vector, weights: Vector) -> DualProblem: ...

    def read(self, problem: DualProblem, solution: Solution) -> Reading:
        return Reading(problem.origin - _middle(solution.offsets), solution.kkt_gap)


def scrambled(count: int) -> Array:
    """A 32-bit number for each row. The rows below any limit are spread evenly over all: rows often come sorted."""
    return np.arange(count, dtype=np.uint32) * np.uint32(2654435769)


def fill_in_order(total: float, room: Vector) -> Vector:
    """Amounts within `room` that add up to `total`, each full before the next begins."""
    room = np.minimum(room, total)
    left, slack = total - room.cumsum(), 1e-13 * total
    # A row that is full or empty but for rounding must be exactly so, or it would count as free.
    return np.where(left >= -slack, room, np.where(left + room > slack, left + room, 0))


def fill(total: float, room: Vector) -> Vector:
    """`fill_in_order`, in a scattered order."""
    order, amounts = scrambled(len(room)).argsort(), np.empty(len(room))
    amounts[order] = fill_in_order(total, room[order])
    return amounts


def _signed_box(bound: Vector, linear: Vector, start: Vector, **rest: Any) -> DualProblem:
    return DualProblem(linear, np.minimum(bound, 0), np.maximum(bound, 0), start, **rest)


@dataclass(frozen=True)
class CSVC(Formulation):
    """Soft-margin classification. Targets are -1 and +1."""

    C: float

    def problem(self, targets: Vector, weights: Vector) -> DualProblem:
        return _signed_box(targets * (self.C * weights), -targets, np.zeros(len(targets)))


def _margin(offsets: Vector) -> float:
    return max(float(offsets[0] - offsets[1]) / 2, 0.0)


@dataclass(frozen=True)
class NuSVC(Formulation):
    """Classification in which each class holds nu / 2 of the weight. The margin is part of the solution."""

    nu: float
    C = 1.0

    def half(self, first: Any, second: Any) -> Any:
        """What each class's coefficients add up to, given the two classes' weights."""
        # A fold may be a row or two short of a nu that the whole data allows.
        return np.minimum(self.nu * (first + second) / 2, np.minimum(first, second))

    def problem(self, targets: Vector, weights: Vector) -> DualProblem:
        start, negative = np.empty(len(targets)), targets < 0
        half = self.half(weights[negative].sum(), weights[~negative].sum())
        for side in negative, ~negative:
            start[side] = fill(half, weights[side])
        groups = negative.astype(np.int8)
        return _signed_box(
            targets * weights, np.zeros(len(targets)), targets * start, groups=groups, unit=_margin
        )

    def read(self, problem: DualProblem, solution: Solution) -> Reading:
        # A fit that was cut short may have no margin yet. Its signs still mean something.
        margin = _margin(solution.offsets)
        scale, gap = (1 / margin, solution.kkt_gap / margin) if margin > 0 else (1.0, np.inf)
        return Reading(-_middle(solution.offsets) * scale, gap, scale)


def _origin(targets: Vector) -> float:
    """For targets that are far from zero. So close together, subtracting one from another is exact."""
    low, high = float(targets.min()), float(targets.max())
    return low if high - low < abs(low) / 64 else 0.0


@dataclass(frozen=True)
class EpsilonSVR(Formulation):
    """Regression that ignores errors up to epsilon."""

    C: float
    epsilon: float

    def problem(self, targets: Vector, weights: Vector) -> DualProblem:
        targets = targets - (origin := _origin(targets))
        linear = np.concatenate([self.epsilon - targets, -self.epsilon - targets])
        return _signed_box(
            self.C * np.concatenate([weights, -weights]), linear, np.zeros(len(linear)), origin=origin
        )


def _tube_unit(offsets: Vector) -> float:
    # In a tube of no width both of a row's variables may be in use. The model keeps only their difference,
    # whose gap is up to twice theirs. The threshold is any width above the usual tolerances.
    return 0.5 if offsets[1] - offsets[0] < 0.1 else 1.0


@dataclass(frozen=True)
class NuSVR(Formulation):
    """Regression in which epsilon is part of the solution."""

    C: float
    nu: float

    def problem(self, targets: Vector, weights: Vector) -> DualProblem:
        start = fill(self.C * self.nu * weights.sum() / 2, self.C * weights)
        bound, groups = (
            self.C * np.concatenate([weights, -weights]),
            np.arange(2, dtype=np.int8).repeat(len(targets)),
        )
        start, origin = np.concatenate([start, -start]), _origin(targets)
        return _signed_box(
            bound, np.tile(origin - targets, 2), start, groups=groups, unit=_tube_unit, origin=origin
        )

    def read(self, problem: DualProblem, solution: Solution) -> Reading:
        reading = super().read(problem, solution)
        if _tube_unit(solution.offsets) == 1 or not solution.coef.reshape(2, -1).all(axis=0).any():
            return reading
        return reading._replace(kkt_gap=reading.kkt_gap + float(np.ptp(solution.offsets)))


@dataclass(frozen=True)
class OneClass(Formulation):
    """A plane that parts all but the share nu of the rows from the origin. Targets are K's diagonal."""

    nu: float
    C = 1.0

    def problem(self, targets: Vector, weights: Vector) -> DualProblem:
        return _signed_box(weights, np.zeros(len(targets)), fill(self.nu * float(weights.sum()), weights))

    def tilted(
        self, problem: DualProblem, diagonal: Vector, sums: boundary.KernelSums, tol: float
    ) -> DualProblem:
        """The problem with its unit, and with ties on the boundary broken against isolated rows."""
        weights, total = problem.upper, self.nu * float(problem.upper.sum())
        landmarks = (scrambled(len(weights)) <= 2.0**32 * boundary.LANDMARKS / len(weights)).nonzero()[0]
        others, own = boundary.neighbours(sums, landmarks, diagonal, weights)
        # The gradient if all rows shared the total, as they do at nu = 1, less the row's own part.
        typicality = self.nu * others + problem.linear
        # With a small nu all decision values are tiny, and an absolute tolerance would fix none of their signs.
        # The floor is for values of zero, as the linear kernel has on centred data.
        floor = 1e-6 * total * (float(np.abs(diagonal).sum()) / len(diagonal) or 1.0)
        usual = float((typicality + self.nu * own).mean() - problem.linear.min())
        scale = min(1.0, total / 2, max(usual, floor))
        width = boundary.TILT_SHARE * tol * scale
        tilt = width * boundary.tilt(typicality, others, own)
        return problem._replace(
            linear=problem.linear + tilt,
            unit=lambda _: boundary.GAP_SHARE * scale,
            tilt=tilt,
            tie_width=width,
        )

    def read(self, problem: DualProblem, solution: Solution) -> Reading:
        assert problem.tilt is not None
        (coef, sums, drift), weights = solution.products, problem.upper
        scores = sums + (problem.linear - problem.tilt)
        gap = max(
            0.0, float(scores[coef > 0].max(initial=-np.inf) - scores[coef < weights].min(initial=np.inf))
        )
        # Prediction rounds the scores again, in float64. A larger drift is float32's, and has room for that.
        errors = drift + np.minimum(drift, problem.tie_width / 10) + 1e-12 * np.abs(scores)
        total = self.nu * float(weights.sum())
        offset = boundary.quantile_offset(
            scores, errors, coef, weights, total, solution.offsets[0], problem.tie_width
        )
        return Reading(-offset, gap)


@dataclass(frozen=True)
class Sphere(OneClass):
    """The smallest sphere around all but the share nu of the rows. A constant diagonal makes it `OneClass`.

    Its coefficients are the centre's, and decision = 2 K @ coef - K(x, x) + intercept.
    """

    def problem(self, targets: Vector, weights: Vector) -> DualProblem:
        half, origin = self.nu * float(weights.sum()) / 2, float(targets.min())
        plane = super().problem(targets, weights)
        return plane._replace(linear=half * (origin - targets), origin=origin, diagonal_weight=half)

    def read(self, problem: DualProblem, solution: Solution) -> Reading:
        plane, scale = super().read(problem, solution), 1 / (2 * problem.diagonal_weight)
        return Reading(2 * scale * plane.intercept + problem.origin, 2 * scale * plane.kkt_gap, scale)
