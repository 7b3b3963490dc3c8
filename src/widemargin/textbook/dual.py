"""The problem that SMO solves, and a point on the way to its optimum.

    maximise    W(alpha) = sum_i alpha_i - 1/2 sum_ij alpha_i alpha_j y_i y_j K_ij
    subject to  0 <= alpha_i <= C  and  sum_i alpha_i y_i = 0

The classifier is the sign of f(x) = sum_i alpha_i y_i K(x_i, x) + b.
"""

from dataclasses import dataclass

import numpy as np

from widemargin.arrays import Indices, Vector
from widemargin.kernels.functions import Kernel


@dataclass
class Dual:
    """The data, its kernel matrix K, and the current alphas and b."""

    X: Vector
    y: Vector
    C: float
    kernel: Kernel
    K: Vector
    alphas: Vector
    b: float = 0.0

    def error(self, i: int) -> float:
        """E_i = f(x_i) - y_i."""
        return float(self.K[i] @ (self.alphas * self.y) + self.b - self.y[i])

    def errors(self) -> Vector:
        """E_i for every row."""
        return self.K @ (self.alphas * self.y) + self.b - self.y

    def violates(self, i: int, error: float, tol: float) -> bool:
        """Whether row i breaks its KKT condition by more than tol.

        It does if it is short of its margin while alpha_i is below C, or past it while alpha_i is above 0.
        """
        past_margin = self.y[i] * error
        return (past_margin < -tol and self.alphas[i] < self.C) or (past_margin > tol and self.alphas[i] > 0)

    def unbound(self) -> Indices:
        """The rows with 0 < alpha < C. At the optimum they lie exactly on a margin."""
        return np.flatnonzero((self.alphas > 0) & (self.alphas < self.C))

    def objective(self) -> float:
        """W(alpha)."""
        signed = self.alphas * self.y
        return float(self.alphas.sum() - signed @ self.K @ signed / 2)

    def b_range(self) -> tuple[float, float]:
        """The lower and upper limits that the KKT conditions set on b. Before the optimum, lower exceeds upper."""
        b_on_margin = self.b - self.errors()
        # A row whose alpha_i y_i can still rise limits b from below, and one where it can fall, from above.
        can_rise = np.where(self.y > 0, self.alphas < self.C, self.alphas > 0)
        can_fall = np.where(self.y > 0, self.alphas > 0, self.alphas < self.C)
        return float(b_on_margin[can_rise].max()), float(b_on_margin[can_fall].min())

    def gap(self) -> float:
        """The KKT gap: by how much the two limits on b contradict each other. Zero at the optimum."""
        least, most = self.b_range()
        return max(least - most, 0.0)
