"""Each kind of kernel machine as data for a solver, and the way back to a decision function.

`weights` are positive. A problem has one variable for each row, or two: all the first, then all the second.
The nu forms are those of Schölkopf et al. (2000), scaled as in Chang and Lin (2011).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from widemargin.arrays import Array, Vector
from widemargin.kernels.functions import Kernel
from widemargin.solver import loop
from widemargin.solver.problem import MARGIN, TUBE, DualProblem, Solution
from widemargin.solver.protocols import Solver


class Readout(NamedTuple):
    """How a solution becomes a model: decision = scale * K @ coef + intercept. For a batch, these are arrays."""

    intercept: Any
    kkt_gap: Any
    scale: Any = 1.0


class Formulation(ABC):
    """A subclass is a dataclass of its parameters."""

    # No coefficient is larger than this times its row's weight.
    C: float
    solver: ClassVar[Solver] = staticmethod(loop.solve)
    variables_per_row: ClassVar[int] = 1
    # Whether zero is feasible, and the gap there if that does not depend on the data.
    starts_at_zero: ClassVar[bool] = True
    gap_at_zero: ClassVar[float | None] = None

    @classmethod
    def of(cls, source: Any) -> Self:
        """With the parameters that `source` has as attributes."""
        return cls(*(float(getattr(source, name)) for name in cls.__match_args__))  # type: ignore[attr-defined]

    def targets(self, kernel: Kernel, X: Any, y: Any) -> Array:
        """What the problems are given for each row."""
        return y

    @abstractmethod
    def problem(self, targets: Vector, weights: Vector) -> DualProblem: ...

    def read(self, problem: DualProblem, solution: Solution) -> Readout:
        return Readout(problem.origin - _middle(solution.offsets), solution.kkt_gap)


def _middle(offsets: Vector) -> Any:
    return (offsets[0] + offsets[-1]) / 2


def signed_box(bound: Vector, linear: Vector, totals: Any, **rest: Any) -> DualProblem:
    """Each variable lies between 0 and its bound. With two totals, the negative ones are the second group."""
    groups = np.signbit(bound).view(np.int8) if len(totals) == 2 else np.zeros(len(bound), np.int8)
    return DualProblem(linear, np.minimum(bound, 0), np.maximum(bound, 0), groups, np.asarray(totals), **rest)


class Classification(Formulation):
    """Targets are -1 and +1."""

    @abstractmethod
    def totals(self, first: Any, second: Any) -> Vector:
        """The problem's, along a last axis, given the two classes' weights. Those may be arrays, for a batch."""


@dataclass(frozen=True)
class CClassification(Classification):
    """Soft-margin classification (Cortes and Vapnik, 1995)."""

    C: float
    # Each gradient is minus its target there.
    gap_at_zero = 2.0

    def totals(self, first: Any, second: Any) -> Vector:
        return np.zeros((*np.shape(first), 1))

    def problem(self, targets: Vector, weights: Vector) -> DualProblem:
        return signed_box(targets * (self.C * weights), -targets, [0.0])


@dataclass(frozen=True)
class NuClassification(Classification):
    """Classification in which each class holds nu / 2 of the weight. The margin is part of the solution."""

    nu: float
    C = 1.0
    starts_at_zero = False

    def totals(self, first: Any, second: Any) -> Vector:
        # A fold may be a row or two short of a nu that the whole data allows.
        return np.minimum(self.nu * (first + second) / 2, np.minimum(first, second))[..., None] * (1, -1)

    def problem(self, targets: Vector, weights: Vector) -> DualProblem:
        totals = self.totals(weights[targets < 0].sum(), weights[targets > 0].sum())
        return signed_box(targets * weights, np.zeros(len(targets)), totals, unit=MARGIN)

    def read(self, problem: DualProblem, solution: Solution) -> Readout:
        # A fit that was cut short may have no margin yet. Its signs still mean something.
        has_none = solution.unit == 0
        margin = solution.unit + has_none
        gap = np.where(has_none, np.inf, solution.kkt_gap / margin)
        return Readout(-_middle(solution.offsets) / margin, gap, 1 / margin)


def _origin(targets: Vector) -> float:
    """For targets that are far from zero. So close together, subtracting one from another is exact."""
    low, high = float(targets.min()), float(targets.max())
    return low if high - low < abs(low) / 64 else 0.0


@dataclass(frozen=True)
class EpsilonRegression(Formulation):
    """Regression that ignores errors up to epsilon."""

    C: float
    epsilon: float
    variables_per_row = 2

    def problem(self, targets: Vector, weights: Vector) -> DualProblem:
        targets = targets - (origin := _origin(targets))
        linear = np.concatenate([self.epsilon - targets, -self.epsilon - targets])
        return signed_box(self.C * np.concatenate([weights, -weights]), linear, [0.0], origin=origin)


@dataclass(frozen=True)
class NuRegression(Formulation):
    """Regression in which epsilon is part of the solution."""

    C: float
    nu: float
    variables_per_row, starts_at_zero = 2, False

    def problem(self, targets: Vector, weights: Vector) -> DualProblem:
        half, origin = self.C * self.nu * weights.sum() / 2, _origin(targets)
        bound, linear = self.C * np.concatenate([weights, -weights]), np.concatenate([origin - targets] * 2)
        return signed_box(bound, linear, [half, -half], unit=TUBE, origin=origin)

    def read(self, problem: DualProblem, solution: Solution) -> Readout:
        readout = super().read(problem, solution)
        if solution.unit == 1 or not solution.coef.reshape(2, -1).all(axis=0).any():
            return readout
        return readout._replace(kkt_gap=readout.kkt_gap + float(np.ptp(solution.offsets)))
