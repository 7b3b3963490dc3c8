"""Linear problems, and what comes of solving one."""

from typing import NamedTuple

import numpy as np

from widemargin.arrays import Vector
from widemargin.linear.losses import Loss
from widemargin.solver.problem import Stop


class LinearProblem(NamedTuple):
    """As in `losses.py`. The last coefficient is the constant feature's."""

    targets: Vector
    weights: Vector
    C: float
    loss: Loss

    def curvature(self, squared_norms: Vector) -> float:
        """What a usual row adds along itself, beside the penalty's 1."""
        return self.C * float(self.weights @ squared_norms) / int(np.count_nonzero(self.weights))


class ProblemSet(NamedTuple):
    """Problems on the same rows. For a one-sided loss, the targets of `shared` are class labels.

    Each problem then sets one of the `classes` against the rest, and weighs that class by its factor.
    """

    shared: LinearProblem
    classes: Vector = np.zeros(1)
    factors: Vector = np.ones(1)
    # Whether the labels are -1 and +1, so that `shared` is the one problem as it stands.
    is_signed: bool = False

    def some(self, functions: slice) -> "ProblemSet":
        return self._replace(classes=self.classes[functions], factors=self.factors[functions])

    def problem(self, function: int) -> LinearProblem:
        shared, factor = self.shared, self.factors[function]
        if self.is_signed or not shared.loss.is_one_sided:
            return shared
        is_own = shared.targets == self.classes[function]
        weights = shared.weights if factor == 1 else np.where(is_own, factor, 1) * shared.weights
        return shared._replace(targets=2.0 * is_own - 1, weights=weights)


class LinearSolution(NamedTuple):
    w: Vector
    # Times C. None where they would take too much memory to keep.
    multipliers: Vector | None = None
    # The duality gap, over the primal objective.
    gap: float = 1.0
    iterations: int = 0
    stop: Stop = Stop.STALLED
