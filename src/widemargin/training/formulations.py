"""Each kind of kernel machine as data for the one solver, and the way back to a decision function.

`weights` are positive. A problem has one variable for each row, or two: all the first, then all the second.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Array, Vector
from widemargin.solver.problem import DualProblem, Solution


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
        return Reading(-_middle(solution.offsets), solution.kkt_gap)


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


@dataclass(frozen=True)
class EpsilonSVR(Formulation):
    """Regression that ignores errors up to epsilon."""

    C: float
    epsilon: float

    def problem(self, targets: Vector, weights: Vector) -> DualProblem:
        linear = np.concatenate([self.epsilon - targets, -self.epsilon - targets])
        return _signed_box(self.C * np.concatenate([weights, -weights]), linear, np.zeros(len(linear)))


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
        start = np.concatenate([start, -start])
        return _signed_box(bound, -np.tile(targets, 2), start, groups=groups, unit=_tube_unit)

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
        total = self.nu * float(weights.sum())
        # With a small nu all decision values are tiny, and an absolute tolerance would fix none of their signs.
        # The floor is for an offset of zero, as the linear kernel has on centred data.
        floor = 1e-6 * total * (float(np.abs(targets).sum()) / len(targets) or 1.0)

        def unit(offsets: Vector) -> float:
            return min(1.0, total / 2, max(abs(offsets[0]), floor))

        return _signed_box(weights, self._linear(targets, total), fill(total, weights), unit=unit)

    def _linear(self, diagonal: Vector, total: float) -> Vector:
        return np.zeros(len(diagonal))

    def read(self, problem: DualProblem, solution: Solution) -> Reading:
        # Rows on the boundary lie within half the gap of the offset. Lowering it by that, and by more than
        # their rounding, leaves outside only rows at their bound, whose share is at most nu.
        offset = float(solution.offsets[0])
        allowance = solution.kkt_gap / 2 + 1e-12 * abs(offset) + 20 * solution.noise
        return Reading(allowance - offset, solution.kkt_gap)


@dataclass(frozen=True)
class Sphere(OneClass):
    """The smallest sphere around all but the share nu of the rows. A constant diagonal makes it `OneClass`.

    Its coefficients are the centre's, and decision = 2 K @ coef - K(x, x) + intercept.
    """

    largest_diagonal: float

    def _linear(self, diagonal: Vector, total: float) -> Vector:
        return total / 2 * (self.largest_diagonal - diagonal)

    def read(self, problem: DualProblem, solution: Solution) -> Reading:
        plane, scale = super().read(problem, solution), 1 / float(problem.start.sum())
        return Reading(2 * scale * plane.intercept + self.largest_diagonal, 2 * scale * plane.kkt_gap, scale)
