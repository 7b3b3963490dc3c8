"""One of a model's problems, as it is handed to a trainer and as it comes back."""

from typing import NamedTuple

from widemargin.arrays import Indices, Vector
from widemargin.solver.problem import Products, Stop


class Result(NamedTuple):
    """One decision function, over the caller's rows."""

    support: Indices
    coef: Vector
    intercept: float
    kkt_gap: float
    steps: int
    stop: Stop
    # No coefficient is held back by C, so a larger C has the same optimum and gap.
    unbound: bool = False
    # For a related problem to go on from: the distinct rows, and their products.
    state: tuple[Indices, Products] | None = None


class Task(NamedTuple):
    """One problem: some distinct rows, their targets, and perhaps an earlier result to start from."""

    rows: Indices
    targets: Vector
    earlier: Result | None = None

    @property
    def is_cold(self) -> bool:
        return self.earlier is None or not len(self.earlier.support)
