"""The quadratic programme that every kernel machine solves, and what comes of solving it."""

import enum
from collections.abc import Callable
from typing import NamedTuple

from widemargin.arrays import Array, Vector


class Products(NamedTuple):
    """K @ coef for some coefficients, each sum within its drift of the exact value."""

    coef: Vector
    sums: Vector
    drift: Vector

    def scaled(self, factor: float) -> "Products":
        return Products(self.coef * factor, self.sums * factor, self.drift * factor)


class DualProblem(NamedTuple):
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
    # Left by a related problem. The first gradient then costs only the coefficients that differ from these.
    known: Products | None = None
    # Whether the start comes from a related solution, and is not merely feasible.
    is_resumed: bool = False
    # Taken off each row's target before the linear term was formed, so that rounding spares their differences.
    origin: float = 0.0
    # The linear term has this multiple of K's diagonal in it, and so of that diagonal's rounding.
    diagonal_weight: float = 0.0
    # A part of the linear term that is there only to break ties, and the most that it is for any variable.
    tilt: Vector | None = None
    tie_width: float = 0.0


class Stop(enum.IntEnum):
    CONVERGED = enum.auto()
    MAX_ITER = enum.auto()
    MAX_TIME = enum.auto()
    # Float64 cannot resolve the tolerance at this scale of kernel values and coefficients.
    ROUNDING = enum.auto()
    STALLED = enum.auto()
    # The unit of the decision function, if there is one at all, is too small to find in reasonable time.
    NO_MARGIN = enum.auto()


class Solution(NamedTuple):
    coef: Vector
    # The gradient that each group's free variables share at the optimum.
    offsets: Vector
    kkt_gap: float
    # The gap to meet, if float64 says that it is met but cannot prove it. Otherwise None.
    unproven: float | None
    steps: int
    stop: Stop
    products: Products
