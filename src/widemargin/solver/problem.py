"""The quadratic programme that every kernel machine solves, and what comes of solving it."""

import enum
from collections.abc import Callable
from dataclasses import dataclass

from widemargin.arrays import Array, Vector


@dataclass(frozen=True)
class DualProblem:
    """Minimise coef' K coef / 2 + linear' coef over lower <= coef <= upper.

    The sum of coef over each group stays what it is at `start`, which is feasible.
    """

    linear: Vector
    lower: Vector
    upper: Vector
    start: Vector
    # 0 or 1 for each variable. None is a single group.
    groups: Array | None = None
    # The size of one unit of the decision function, given each group's offset. Gaps are measured in it.
    unit: Callable[[Vector], float] | None = None


class Stop(enum.Enum):
    CONVERGED = enum.auto()
    MAX_ITER = enum.auto()
    MAX_TIME = enum.auto()
    # Float64 cannot resolve the tolerance at this scale of kernel values and coefficients.
    ROUNDING = enum.auto()
    STALLED = enum.auto()


@dataclass(frozen=True)
class Solution:
    coef: Vector
    # The gradient that each group's free variables share at the optimum.
    offsets: Vector
    kkt_gap: float
    # The likely rounding error of a float64 gradient.
    noise: float
    steps: int
    stop: Stop
