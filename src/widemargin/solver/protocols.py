"""What the working-set loop needs of a problem's state, wherever that is held, and what a solver is."""

from collections.abc import Callable
from typing import Protocol

from widemargin.arrays import Array, FloatType, Indices, Vector
from widemargin.operators.base import Operator
from widemargin.planning.fit import ProblemPlan
from widemargin.solver.problem import DualProblem, Limits, Products, Solution
from widemargin.solver.subproblem import WorkingSet

# `loop.solve` is the one for problems with a sum constraint. The operator has a row for each variable.
Solver = Callable[[DualProblem, Operator, ProblemPlan, Limits], Solution]


class Shard(Protocol):
    """Each variable's coefficient and gradient: `LocalShard` in this process, or `DistributedShard` on a cluster."""

    # What products are computed in. The loop may raise it to float64.
    dtype: FloatType
    coef: Vector
    # These are over the active variables.
    gap: float
    offsets: Vector
    n_active: int
    n_free: int
    # Nanoseconds by the cost model: spent on products so far, for any round, and for a value in a working set.
    spent: float
    round_cost: float
    value_cost: float

    def select_working_set(self, size: int) -> WorkingSet:
        """Shrink the variables that are far from violating, and offer up to `size` of the others."""

    def square(self, variables: Indices, dtype: FloatType, buffer: Array) -> Array:
        """`Operator.square`, for the latest working set."""

    def apply(self, chosen: WorkingSet) -> int:
        """Take over a working set's coefficients, and return how many moved."""

    def shrink_to(self, size: int) -> bool:
        """Shrink all but `size` of the free variables and worst violators. Return whether that took any violators."""

    def unshrinking_cost(self) -> float: ...

    def unshrink(self) -> None:
        """Bring the shrunk variables' gradients up to date, and make them active."""

    def likely_error(self, dtype: FloatType) -> float:
        """An estimate of the gap's rounding error. In float32 that is the error since the last check."""

    def check(self) -> float:
        """Make the gap and the offsets those of float64, over all variables. Return a bound on the gap's error."""

    def products(self) -> Products:
        """What a related problem can start from. No variable may be shrunk."""
