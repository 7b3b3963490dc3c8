"""The formulations for outlier detection. Their targets are K's diagonal."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from widemargin.arrays import Array, Vector
from widemargin.kernels.functions import Kernel
from widemargin.kernels.samples import for_each_sample, kernel_diagonal
from widemargin.solver.gap import measure_gap, statuses
from widemargin.solver.problem import DualProblem, Solution
from widemargin.solver.start import scrambled
from widemargin.training import boundary
from widemargin.training.formulations import Formulation, Readout, signed_box


@dataclass(frozen=True)
class OneClass(Formulation):
    """A plane that parts all but the share nu of the rows from the origin (Schölkopf et al., 2001)."""

    nu: float
    C = 1.0
    starts_at_zero = False

    def targets(self, kernel: Kernel, X: Any, y: Any) -> Array:
        return for_each_sample(partial(kernel_diagonal, kernel), X)

    def problem(self, targets: Vector, weights: Vector) -> DualProblem:
        return signed_box(weights, np.zeros(len(targets)), [self.nu * float(weights.sum())])

    def tilted(
        self, problem: DualProblem, diagonal: Vector, sums: boundary.KernelSums, tol: float
    ) -> DualProblem:
        """The problem with its tolerance, and with ties on the boundary broken against isolated rows."""
        weights, total = problem.upper, float(problem.totals[0])
        others, own = boundary.neighbours(sums, scrambled(len(weights)), diagonal, weights, self.nu)
        # The gradient if all rows shared the total, as they do at nu = 1, less the row's own part.
        typicality = self.nu * others + problem.linear
        # With a small nu all decision values are tiny, and an absolute tolerance would fix none of their signs.
        # The floor is for values of zero, as the linear kernel has on centred data.
        floor = 1e-6 * total * (float(np.abs(diagonal).sum()) / len(diagonal) or 1.0)
        usual = float((typicality + self.nu * own).mean() - problem.linear.min())
        scale = min(1.0, total / 2, max(usual, floor))
        width = boundary.TILT_SHARE * tol * scale
        tilt = width * boundary.tilt(typicality, others, own)
        # With the origin among the rows, the best plane may be none at all. The tilt would then be the whole problem.
        if not problem.diagonal_weight and boundary.has_both_signs(others, own):
            tilt[:] = 0
        tol_scale = boundary.GAP_SHARE * scale
        return problem._replace(linear=problem.linear + tilt, tol_scale=tol_scale, tilt=tilt, tie_width=width)

    def read(self, problem: DualProblem, solution: Solution) -> Readout:
        assert problem.tilt is not None
        assert solution.products is not None
        (coef, sums, error), weights = solution.products, problem.upper
        scores = sums + (problem.linear - problem.tilt)
        gap = measure_gap(scores, statuses(problem, coef), 1)[0]
        # Prediction rounds the scores again, in float64. A larger error is from float32, whose bound covers it.
        errors = error + np.minimum(error, problem.tie_width / 10) + 1e-12 * np.abs(scores)
        total, own_offset = problem.totals[0], solution.offsets[0]
        offset = boundary.quantile_offset(scores, errors, coef, weights, total, own_offset, problem.tie_width)
        return Readout(-offset, gap)


@dataclass(frozen=True)
class Sphere(OneClass):
    """The smallest sphere around all but the share nu of the rows (Tax and Duin, 2004).

    A constant diagonal makes it `OneClass`.
    Its coefficients are the centre's, and decision = 2 K @ coef - K(x, x) + intercept.
    """

    def targets(self, kernel: Kernel, X: Any, y: Any) -> Array:
        if kernel.is_precomputed:
            raise ValueError(
                "SVDD cannot use a precomputed kernel: a distance to the centre needs K(x, x) for each new row. "
                "Pass the kernel as a function."
            )
        return super().targets(kernel, X, y)

    def problem(self, targets: Vector, weights: Vector) -> DualProblem:
        half, origin = self.nu * float(weights.sum()) / 2, float(targets.min())
        plane = super().problem(targets, weights)
        return plane._replace(linear=half * (origin - targets), origin=origin, diagonal_weight=half)

    def read(self, problem: DualProblem, solution: Solution) -> Readout:
        plane, scale = super().read(problem, solution), 1 / (2 * problem.diagonal_weight)
        return Readout(2 * scale * plane.intercept + problem.origin, 2 * scale * plane.kkt_gap, scale)
