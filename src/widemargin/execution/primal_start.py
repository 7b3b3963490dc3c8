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

    def is_optimal(self, tol: float) -> bool:
        # A row violates by its multiplier's last move over sigma, and by what the gradient leaves between w and them.
        if np.linalg.norm(self.gradient) * self.largest_norm > tol / 8:
            return False
        return self.is_centred(tol)

    def is_centred(self, tol: float) -> bool:
        return bool(np.abs(self.multipliers - self.centres).max() <= self.sigma * tol / 3)

    def adapt(self, step: float, gain: float, tol: float) -> None:
        if not self.is_centred(tol):
            super().adapt(step, gain, 0.0)

    @property
    def largest_norm(self) -> float:
        return math.sqrt(self.design.squared_norms.max())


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
    primal = LinearProblem(targets, bounds[:count], 1.0, Loss(False, not is_regression, epsilon), True)
    if isinstance(X := encoding.reference.given, np.ndarray) and encoding.sparse:
        values, starts, features = encoding.reference.compressed
        X = scipy.sparse.csr_array((values, features, starts), X.shape)
    design, tol = Design(X, 1.0, threads, rows), limits.tol * problem.tol_scale
    with serial_blas(), np.errstate(all="ignore"):
        newton = _KKTNewton(design, primal, Hessian(design, has_free_intercept=True), None)
        solution = newton.run(Limits(tol, _MOST_STEPS, limits.deadline))
    # Between two smoothed problems, the multipliers are far from w.
    multipliers: Any = solution.multipliers if solution.stop is Stop.CONVERGED else newton.centres
    if (problem.is_resumed and solution.stop is Stop.MAX_TIME) or not np.isfinite(multipliers).all():
        return problem
    return warm_started(problem, multipliers * primal.weights, rescales=False)
