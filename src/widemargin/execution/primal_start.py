"""A start for SMO under the linear kernel on tall data: the primal problem's solution, by Newton's method.

SMO needs a round for every few hundred support vectors, and each round passes over the rows. Newton's method needs
some dozens of passes in all. SMO then only mends what is left, and checks the result as it checks any other.
"""

import math
from typing import Any

import numpy as np
import scipy.sparse

from widemargin.arrays import Indices
from widemargin.compiled.threads import serial_blas
from widemargin.kernels.encoding import Encoding
from widemargin.linear.design import Design
from widemargin.linear.hessian import Hessian
from widemargin.linear.losses import Loss
from widemargin.linear.newton import Newton
from widemargin.linear.problem import LinearProblem
from widemargin.solver.problem import DualProblem, Limits, Stop
from widemargin.solver.start import warm_started

_MOST_STEPS = 300


class _KKTNewton(Newton):
    """It stops on the KKT gap, which bounds each row's violation, where the duality gap bounds only their sum."""

    # The lowest bound on the KKT gap so far, and its multipliers. On large columns rounding keeps it above any tol.
    closest: tuple[float, Any]

    def is_optimal(self, tol: float) -> bool:
        # A row violates by its multiplier's last move over sigma, and by what the gradient leaves between w and them.
        left = float(np.linalg.norm(self.gradient)) * math.sqrt(self.design.largest_squared_norm)
        if 4 * left < self.closest[0] and (gap := 3 * self.last_move() + 4 * left) < self.closest[0]:
            self.closest = gap, self.multipliers.copy()
        return self.closest[0] <= tol

    def verify(self) -> None:
        """SMO does that."""

    def last_move(self) -> float:
        return float(np.abs(self.multipliers - self.centres).max()) / self.sigma

    def adapt(self, step: float, gain: float, tol: float) -> None:
        if self.last_move() > tol / 4:
            super().adapt(step, gain, 0.0)


def with_primal_start(
    problem: DualProblem, encoding: Encoding, rows: Indices, limits: Limits, threads: int
) -> DualProblem:
    """The problem is C-classification or epsilon-regression on these rows, with finite bounds."""
    count, linear, bounds = len(rows), problem.linear, problem.upper - problem.lower
    is_regression = len(linear) > count
    targets = -(linear[:count] + linear[count:]) / 2 if is_regression else -linear
    epsilon = max(float(np.median(linear[:count] - linear[count:])) / 2, 0.0) if is_regression else 0.0
    # The intercept is free, so a shift of the targets changes nothing but the size of the first residuals.
    targets = targets - np.median(targets) if is_regression else targets
    primal = LinearProblem(targets, bounds[:count], 1.0, Loss(False, not is_regression, epsilon))
    if isinstance(X := encoding.reference.given, np.ndarray) and encoding.sparse:
        values, starts, features = encoding.reference.compressed
        X = scipy.sparse.csr_array((values, features, starts), X.shape)
    design, tol = Design(X, 1.0, threads, rows), limits.tol * problem.tol_scale
    with serial_blas(), np.errstate(all="ignore"):
        newton = _KKTNewton(design, primal, Hessian(design, has_free_intercept=True), None)
        # Anything further off than this is worse than a start at zero.
        newton.closest = 3 * float(np.ptp(targets)), None
        solution = newton.run(Limits(tol, _MOST_STEPS, limits.deadline))
    if (multipliers := newton.closest[1]) is None or (problem.is_resumed and solution.stop is Stop.MAX_TIME):
        return problem
    return warm_started(problem, multipliers * primal.weights, rescales=False)
