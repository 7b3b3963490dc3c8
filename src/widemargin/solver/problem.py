"""The quadratic programme that every kernel machine solves, and what comes of solving it."""

import enum
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from widemargin.arrays import Array, Vector
from widemargin.compiled import clock

# What the tolerance is measured in: the gradient's own unit, the margin between the two groups' offsets, or a unit
# that halves when the tube between them has no width.
ABSOLUTE, MARGIN, TUBE = range(3)
# Some variables' lower bounds, upper bounds and groups.
Box = tuple[Vector, Vector, Array]


class Products(NamedTuple):
    """K @ coef for some coefficients, each sum within its error of the exact value."""

    coef: Vector
    sums: Vector
    error: Vector


class DualProblem(NamedTuple):
    """Minimise coef' K coef / 2 + linear' coef over lower <= coef <= upper, with a given sum in each group.

    One of each variable's bounds is 0. Two groups have totals of the same magnitude.
    """

    linear: Vector
    lower: Vector
    upper: Vector
    # 0 or 1 for each variable, and the sum for each group. A problem without the constraint has no totals.
    groups: Array
    totals: Vector
    unit: int = ABSOLUTE
    # A factor on the tolerance.
    tol_scale: float = 1.0
    # Taken off each row's target before the linear term was formed, so that rounding spares their differences.
    origin: float = 0.0
    # The linear term has this multiple of K's diagonal in it, and so of that diagonal's rounding.
    diagonal_weight: float = 0.0
    # The most that any variable's linear term is raised only to break ties, and each one's own such tilt.
    tie_width: float = 0.0
    tilt: Vector | None = None
    # A feasible point that is better than an arbitrary one, and whether it comes from a related solution.
    start: Vector | None = None
    is_resumed: bool = False
    # Left by a related problem. The first gradient then costs only the coefficients that differ from these.
    known: Products | None = None

    @property
    def box(self) -> Box:
        return self.lower, self.upper, self.groups

    def restricted(self, variables: Array) -> "DualProblem":
        """The terms and bounds of some variables, with no start. The totals stay those of the whole."""
        linear, lower, upper, groups = (array[variables] for array in self[:4])
        return DualProblem(linear, lower, upper, groups, *self[4:10])


class Limits(NamedTuple):
    """When to stop, and whom to tell how near that is."""

    tol: float = 1e-3
    max_steps: int = 1 << 62
    # A time of `clock.now`.
    deadline: float = math.inf
    # Told the gap each round, in the units of `tol`.
    listener: Callable[[float], None] | None = None

    def has_time_for(self, cost: float) -> bool:
        """Whether work of this many nanoseconds on one core, by the cost model, could end before the deadline.

        It assumes a quick machine, so that a limit which is not reached changes nothing.
        """
        return clock.now() + cost / 4e9 < self.deadline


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
    """For a batch of problems, the gap and the fields after it are arrays with a last axis over the problems."""

    coef: Vector
    kkt_gap: Any
    steps: Any
    stop: Any
    # The gradient that each group's free variables share at the optimum, and the size of the problem's unit there.
    offsets: Vector
    unit: Any = 1.0
    products: Products | None = None
    # The gap to meet, if float64 says that it is met but cannot prove it.
    unproven: float | None = None
